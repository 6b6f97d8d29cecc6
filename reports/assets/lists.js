// The searchable lists of messages, logs and operations. Each opens at the violation.

const lists = {};

function highlight(words, query) {
  if (!query) return words;
  return words.split(query).map((part, i) => (i % 2 ? html("mark", {}, part) : part));
}

const timeCell = (t) => html("span", { class: "time" }, seconds(t, 4));

// asides are the faults and the violation, set between the rows of a list to give them context.
function asides(from, to, withCulprits) {
  const aside = (time, classes, words) => ({ time, row: () => html("div", { class: `row aside ${classes}` }, timeCell(time), html("span", { class: "text" }, words)) });
  if (data.untimed) return [];
  return [
    ...faults.filter((fault) => !fault.unconfirmed).flatMap((fault) =>
      [aside(fault.start, fault.family, `Fault begins: ${fault.summary}`), aside(fault.end, fault.family, `Fault ends: ${fault.summary}`)]),
    ...(withCulprits ? culprits : []).map((mark) => aside(mark.end, "blamed", `✗ ${mark.lane}: ${mark.label}${mark.note ? ` (${mark.note})` : ""}`)),
  ].filter(({ time }) => time >= from && time <= to);
}

// startList fills a section. `kind` sorts the items under check boxes, and `words` is what a search looks in.
function startList(id, { noun, file, kind, words, row, head, withCulprits = true }) {
  const section = document.getElementById(id);
  if (!section) return;
  const { items, total } = data[id];
  const [rows, search] = [$(".rows", section), $("input[type=search]", section)];
  const hidden = new Set();
  const pageSize = 150;
  const context = asides(Math.min(items[0]?.time, ...culprits.map((mark) => mark.end)), Math.max(items.at(-1)?.time, data.moment), withCulprits);
  let entries = [];
  let query = null;

  function show(first, last, anchor) {
    [first, last] = [Math.max(first, 0), Math.min(last, entries.length)];
    const shown = entries.slice(first, last).map((entry) => (entry.row ? entry.row() : row(entry, query)));
    const more = (label, onclick) => html("button", { type: "button", onclick: () => { onclick(); rows.focus({ preventScroll: true }); } }, label);
    rows.replaceChildren();
    fill(rows, {}, [
      head?.(),
      first > 0 && more("Earlier", () => show(first - pageSize, last, first)),
      shown,
      last < entries.length && more("Later", () => show(first, last + pageSize, last)),
      !shown.length && html("p", { class: "muted" }, "Nothing matches."),
    ]);
    rows.scrollTop = (shown[Math.min(anchor, last - 1) - first]?.offsetTop ?? 0) - rows.clientHeight * 0.7;
  }

  function filter(moment = data.violated || id === "logs" ? data.moment : -Infinity) {
    const wanted = search.value.trim();
    query = wanted && new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
    const found = items.filter((item) => !hidden.has(kind(item)) && (!query || query.test(words(item))));
    entries = query ? found : [...found, ...context].sort((a, b) => a.time - b.time);
    const anchor = Math.max(entries.findLastIndex((entry) => entry.time <= moment), 0);
    show(anchor - pageSize, anchor + pageSize, anchor);
    const kept = items.length < total ? ` nearest the ${data.violated ? "violation" : "end"}; ${file} has all ${number(total)}` : "";
    $("output", section).textContent = `${found.length < items.length ? `${number(found.length)} of ` : ""}${count(items.length, noun)}${kept}`;
  }

  const kinds = [...new Set(items.map(kind))].sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  if (kinds.length > 1 && kinds.length <= 40) {
    const toggle = (name) => (event) => {
      if (event.target.checked) hidden.delete(name);
      else hidden.add(name);
      filter();
    };
    fill($(".filters", section), {}, kinds.map((name) => html("label", {}, html("input", { type: "checkbox", checked: "", onchange: toggle(name) }), name)));
  }
  if (data.violated && !data.untimed && culprits.length > 1 && culprits.length <= 4) {
    const ends = new Map(culprits.map((mark) => [seconds(mark.end), mark.end]));
    fill($(".jumps", section), {}, [...ends].map(([label, t]) => html("button", { type: "button", onclick: () => filter(t) }, `Go to ${label}`)));
  }
  search.addEventListener("input", () => filter());
  filter();
  lists[id] = {
    jumpTo(moment) {
      search.value = "";
      filter(moment);
      section.scrollIntoView();
      rows.focus({ preventScroll: true });
    },
  };
}

// fateOf says what a fault did to a message. One that was sent over a cut link, or to
// a dead node, is not drawn as lost unless the trace says so: it may have come late.
function fateOf(message, near) {
  const fates = {
    drop: ["dropped", "lost"], falsify: ["falsified", "falsified"], delay: ["delayed"], duplicate: ["duplicated"],
    reorder: ["reordered"], kill: ["then killed"], cut: ["at a cut"],
  };
  if (message.fate) return Object.hasOwn(fates, message.fate) ? fates[message.fate] : [message.fate];
  const [from, to] = [message.from, message.to].map((node) => run.nodes.indexOf(node));
  const inForce = near.filter((fault) => fault.start <= message.time && message.time <= fault.end);
  if (from < 0 || to < 0) return [];
  if (inForce.some((fault) => fault.kind !== "message-cut" && cuts(fault) && actsOn(fault, from, to))) return ["link cut", "hindered"];
  if (inForce.some((fault) => fault.kind === "kill" && fault.lanes.includes(to))) return ["receiver down", "hindered"];
  return [];
}

function startMessages() {
  const { items } = data.messages;
  if (!items.length) return;
  const near = faults.filter((fault) => fault.start <= items.at(-1).time && fault.end >= items[0].time);
  for (const message of items) [message.happened, message.look] = fateOf(message, near);
  const column = clamp(Math.floor(640 / run.nodes.length), 36, 170);
  $("#messages").style.setProperty("--nodes", run.nodes.length);
  $("#messages").style.setProperty("--column", `${column}px`);
  $("#messages .rows").addEventListener("click", (event) => event.target.closest(".row")?.querySelector(".folded")?.classList.remove("folded"));
  startList("messages", {
    noun: "message", file: "messages.jsonl",
    kind: (message) => message.type,
    words: (message) => `${message.from} ${message.to} ${message.type} ${message.happened ?? ""} ${message.body}`,
    head: () => html("div", { class: "row heads" }, html("span", { class: "time" }), html("span", { class: "lanes" }, run.nodes.map((node) => html("span", {}, node)))),
    row(message, query) {
      const [from, to] = [message.from, message.to].map((node) => run.nodes.indexOf(node));
      const classes = ["arrow", to < from && "left", message.happened && "touched", message.look].filter(Boolean).join(" ");
      const style = `left:${(Math.min(from, to) + 0.5) * column}px;width:${Math.abs(from - to) * column}px`;
      return html("div", { class: "row" }, timeCell(message.time),
        html("span", { class: "lanes", role: "img", "aria-label": `${message.from} to ${message.to}: ${message.type} ${message.happened ?? ""}` },
          html("span", { class: classes, style }, html("span", {}, highlight(message.type + (message.happened ? ` · ${message.happened}` : ""), query)))),
        html("span", { class: query ? "text" : "text folded", title: message.body }, highlight(message.body.replace(`"type":${JSON.stringify(message.type)},`, ""), query)));
    },
  });
}

function startLogs() {
  startList("logs", {
    noun: "line", file: "the logs folder",
    kind: (line) => line.node,
    words: (line) => `${line.node} ${line.text}`,
    row: (line, query) => html("div", { class: "row" }, timeCell(line.time),
      html("span", { class: "who" }, line.node), html("span", { class: "text" }, highlight(line.text, query))),
  });
}

function startOperations() {
  const blamed = new Set(culprits.map((mark) => mark.line).filter(Boolean));
  const who = (op) => `client ${op.process}${op.node ? ` on ${op.node}` : ""}`;
  const outcome = (op) => ["unknown", "ok", "failed"][op.outcome];
  startList("operations", {
    noun: "operation", file: "the history", withCulprits: false,
    kind: outcome,
    words: (op) => `${who(op)} ${outcome(op)} ${op.text}`,
    row: (op, query) => html("div", { class: blamed.has(op.line) ? "row blamed" : "row" },
      data.untimed ? html("span", { class: "time" }, `line ${op.line}`) : timeCell(op.time),
      html("span", { class: "client" }, highlight(who(op), query)),
      html("span", { class: `outcome ${outcomes[op.outcome]}` }, outcome(op)),
      html("span", { class: "text" }, highlight(op.text, query)),
      !data.untimed && html("span", { class: "muted" }, length(op.took))),
  });
}

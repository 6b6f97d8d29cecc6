// The picture of a violation: a lane for each client or node, on an axis that keeps order but not scale.

// How each verdict.Picture is drawn. `tie` says how the sides of the contradiction are joined, and
// `linear` how much of the axis is to scale, for pictures in which lengths matter as well as order.
const pictures = {
  operations: { caption: "Each bar runs from a call to its answer.", point: "dot", tie: "sequence", linear: 0 },
  decisions: { caption: "A diamond is a decision, and a bar is a call.", point: "diamond", tie: "difference", linear: 0.4, byNode: true, pale: true },
  leaders: { caption: "Each lane shows whom a node took for the leader.", point: "diamond", tie: "overlap", linear: 0.5, byNode: true, pale: true, thick: true },
  locks: { caption: "Each bar is a call, or a time that the lock was held.", point: "dot", tie: "overlap", linear: 0.3, thick: true },
  "lost-writes": { caption: "Each bar is a call, in the lane of the node that took it.", point: "dot", tie: "last", linear: 0.2, byNode: true },
  nodes: { caption: "A cross is an exit, and a bar is a wait.", point: "cross", tie: "none", linear: 0.5, byNode: true, pale: true },
};

// elastic returns a scale on which a millisecond's read and a long wait are both visible.
function elastic(times, linear, left, right) {
  const knots = [...new Set(times)].sort((a, b) => a - b);
  if (knots.length === 1) return { knots, x: (t) => (t < knots[0] ? -Infinity : t > knots[0] ? Infinity : (left + right) / 2) };
  const gaps = knots.slice(1).map((t, i) => t - knots[i]);
  const squeezed = gaps.map((gap) => 1 + (data.untimed ? 0 : Math.log10(1 + gap / 1e6)));
  const total = squeezed.reduce((a, b) => a + b);
  const at = [0];
  gaps.forEach((gap, i) => at.push(at[i] + (linear * gap) / (knots.at(-1) - knots[0]) + ((1 - linear) * squeezed[i]) / total));
  const x = (t) => {
    if (t < knots[0]) return -Infinity;
    if (t > knots.at(-1)) return Infinity;
    const i = Math.max(1, knots.findIndex((knot) => knot >= t));
    const share = (t - knots[i - 1]) / (knots[i] - knots[i - 1]);
    return left + ((at[i - 1] + share * (at[i] - at[i - 1])) / at.at(-1)) * (right - left);
  };
  return { knots, x };
}

// word works out a mark's lane and its text. A note that only repeats the one before it in the lane is left out.
function word(mark, before, style, room) {
  const laneOf = (m) => (style.byNode && m.node) || m.lane;
  const lane = laneOf(mark);
  const where = lane !== mark.lane ? ` by ${mark.lane}` : mark.node && mark.node !== lane ? ` on ${mark.node}` : "";
  const repeats = Boolean(mark.note) && before.findLast((m) => laneOf(m) === lane)?.note === mark.note;
  const aside = (repeats ? "" : where) + ({ unknown: " (no answer)", fail: " (failed)" }[mark.outcome] ?? "");
  const label = shorten(mark.label, fonts.label, room - widthOf(aside, fonts.small));
  const note = repeats ? [] : wrap(mark.note ?? "", fonts.plain, Math.min(room, 340));
  const wide = Math.max(widthOf(label, fonts.label) + widthOf(aside, fonts.small), ...note.map((line) => widthOf(line, fonts.plain)));
  return { mark, lane, label, aside, note, wide, point: mark.start === mark.end };
}

// place works out where a worded mark goes across the picture.
function place(p, x, left, right) {
  const [x0, x1] = [x(p.mark.start), x(p.mark.end)];
  const words = clamp(x0 - (p.point ? 6 : 0), left, right - p.wide);
  const reach = p.mark.outcome === "unknown" ? right : x1;
  return { ...p, x0, x1, words, limit: right, from: Math.min(x0, words), to: Math.max(reach, words + p.wide + 10) };
}

// stack gives every placed mark its height, and returns the lanes.
function stack(placed, style, top) {
  const names = [...new Set(placed.map((p) => p.lane))];
  if (style.byNode) names.sort((a, b) => a.localeCompare(b, "en", { numeric: true }));
  return names.map((name) => {
    const own = placed.filter((p) => p.lane === name).sort((a, b) => a.from - b.from);
    const rows = pack(own, (p) => [p.from, p.to]);
    const lane = { name, top };
    for (let row = 0; rows.includes(row); row++) {
      const inRow = own.filter((_, i) => rows[i] === row);
      for (const p of inRow) p.y = top + 28;
      top += 40 + 15 * Math.max(...inRow.map((p) => p.note.length));
    }
    return { ...lane, bottom: top };
  });
}

// decision is the value that a mark's label says was decided, if any.
const decision = (mark) => mark.label.match(/\bdecided (.*)/)?.[1];

function drawMark(p, style, right) {
  const { mark, x0, x1, y } = p;
  const half = style.thick ? 6 : 4;
  const tone = mark.outcome === "fail" || mark.outcome === "unknown" ? "hollow" : style.pale ? "pale" : "";
  const shapes = {
    dot: () => svg("circle", { class: "body", cx: x0, cy: y, r: 5 }),
    diamond: () => path("body", `M${x1 - 7} ${y}l7 -7l7 7l-7 7z`),
    cross: () => (mark.culprit ? path("body cross", `M${x0 - 5} ${y - 5}l10 10m0 -10l-10 10`) : shapes.dot()),
  };
  const when = data.untimed ? "" : `${seconds(mark.start, 6)}${p.point ? "" : ` to ${seconds(mark.end, 6)}`}\n`;
  return svg("g", { class: mark.culprit ? "act culprit" : "act" },
    svg("title", {}, `${mark.lane}: ${mark.label}\n${when}${mark.line ? `line ${mark.line} of the history` : ""}`),
    mark.outcome === "unknown" && path("open", `M${x1} ${y}H${right}`),
    x1 > x0 && box(`body ${tone}`, x0, y - half, x1 - x0, 2 * half, { rx: 3 }),
    (p.point || (style === pictures.decisions && decision(mark))) && shapes[style.point](),
    text(p.words, y - 16, "halo",
      svg("tspan", { class: mark.culprit ? "label strong" : "label" }, p.label), svg("tspan", { class: "dim" }, p.aside)),
    p.note.map((line, i) => text(clamp(right - widthOf(line, fonts.plain), p.words, Math.max(p.words, x0 - (p.point ? 6 : 0))), y + 16 + 15 * i, mark.culprit ? "halo red" : "halo dim", line)));
}

// arrow shows that one mark was over before another began.
function arrow(a, b) {
  if (a.mark.outcome === "unknown" || a.mark.end >= b.mark.start) return [];
  const from = a.point ? a.x0 + 7 : a.x1;
  const tip = b.x0 - (b.point ? 8 : 2);
  const turn = Math.max(from, Math.min(tip, b.words) - 18);
  const gap = `${length(b.mark.start - a.mark.end)} later`;
  const fits = !data.untimed && turn - Math.max(from, a.to) > widthOf(gap, fonts.small);
  return [
    path("tie", `M${from} ${a.y}H${turn}V${b.y}H${tip - 4}`),
    path("red", `M${tip} ${b.y}l-7 -4v8z`),
    fits && text(turn - 4, a.y - 9, "dim end halo", gap),
  ];
}

const ties = {
  none: () => [],
  sequence: (sides) => sides.slice(1).map((b, i) => arrow(sides[i], b)),
  last: (sides) => ties.sequence(sides.slice(-2)),
  difference(sides) {
    const value = (p) => decision(p.mark) ?? (p.point ? p.mark.label : undefined);
    const [a, ...rest] = sides.filter(value).sort((p, q) => p.x1 - q.x1);
    const b = rest.find((other) => value(other) !== value(a));
    if (!b) return ties.sequence(sides);
    // The line goes round the words, on the side where there is room.
    const turn = b.point && b.words - a.to > 14 ? b.words - 20 : Math.min(Math.max(a.to, b.to) + 16, a.limit - 10);
    const y = b.y + 17 * Math.sign(a.y - b.y);
    return [
      path("tie", `M${a.x1} ${a.y}H${turn}V${b.y}H${b.x1}`),
      svg("circle", { class: "red", cx: turn, cy: y, r: 9 }),
      path("unequal", `M${turn - 5} ${y - 2}h10m-10 4h10m-3 -8l-4 12`),
    ];
  },
  overlap(sides, top, bottom) {
    for (const [i, a] of sides.entries()) {
      const b = sides.slice(i + 1).find((other) => other.mark.lane !== a.mark.lane && Math.min(a.x1, other.x1) > other.x0);
      if (!b) continue;
      const end = Math.min(a.x1, b.x1);
      return [box("clash", b.x0, top, end - b.x0, bottom - top), text((b.x0 + end) / 2, top - 9, "red middle strong", "at the same time")];
    }
    return sides.every((p) => p.point) ? ties.difference(sides) : ties.sequence(sides);
  },
};

function drawAxis(knots, x, top, bottom, right) {
  const digits = knots.at(-1) - knots[0] < 1e7 && knots.length > 1 ? 5 : 3;
  const labelled = [];
  for (const t of knots) {
    const last = labelled.at(-1);
    if (!labelled.length || (x(t) - x(last) > 72 && seconds(t, digits) !== seconds(last, digits))) labelled.push(t);
  }
  return labelled.map((t) => [
    path("rule", `M${x(t)} ${top}V${bottom + 4}`),
    text(Math.min(x(t), right - 24), bottom + 13, "dim middle", seconds(t, digits)),
  ]);
}

function drawWitness(section, witness) {
  const frame = $(".picture", section);
  if (!witness.marks.length) return;
  const style = pictures[witness.picture] ?? pictures.operations;
  const width = Math.max(frame.clientWidth, 300);
  const left = clamp(Math.max(...witness.marks.map((m) => widthOf((style.byNode && m.node) || m.lane, fonts.label))) + 16, 56, width / 4);
  const right = width - 6;
  const worded = witness.marks.map((mark, i) => word(mark, witness.marks.slice(0, i), style, Math.min(right - left, 460)));
  // The last mark's words need room to its right.
  const margin = clamp(worded.at(-1).wide - 60, width / 14, width / 5);
  const times = witness.marks.flatMap((m) => [m.start, m.end]);
  const { knots, x } = elastic(times, data.untimed ? 0 : style.linear, left + width / 28, right - margin);

  const placed = worded.map((p) => place(p, x, left, right));
  const top = style.tie === "overlap" ? 18 : 0;
  const lanes = stack(placed, style, top);
  const faultsTop = lanes.at(-1).bottom;
  const faults = witness.faults.map((fault, i) => {
    const [x0, x1] = [fault.start, fault.end].map((t) => clamp(x(t), left, right));
    const y = faultsTop + 7 + 22 * i;
    const label = shorten(fault.summary, fonts.small, right - left - 12);
    const wide = widthOf(label, fonts.small);
    const inside = Math.min(x0 + 6, right - 6 - wide);
    const labelX = wide + 10 < x1 - x0 ? inside : x1 + wide + 8 < right ? x1 + 8 : x0 - wide - 6 > left ? x0 - wide - 6 : inside;
    return [
      i === 0 && text(8, y + 9, "dim", "faults"),
      box(`fault ${fault.family}`, x0, y, Math.max(x1 - x0, 3), 17, { rx: 3, fill: pattern(fault.family) }, fault.summary),
      text(labelX, y + 9, "fault-name halo", label),
    ];
  });
  const bottom = faultsTop + (faults.length ? 9 + 22 * faults.length : 0);

  frame.replaceChildren(svg("svg", { width, height: bottom + (data.untimed ? 2 : 22), role: "img", "aria-label": "The witness. The table below has the same in words." },
    lanes.map((lane, i) => [
      i % 2 === 0 && box("band", 0, lane.top, width, lane.bottom - lane.top, { rx: 5 }),
      text(8, lane.top + 27, "strong", shorten(lane.name, fonts.label, left - 10)),
    ]),
    !data.untimed && drawAxis(knots, x, top, bottom, right),
    faults,
    ties[style.tie](placed.filter((p) => p.mark.culprit), top, faultsTop),
    placed.map((p) => drawMark(p, style, right))));

  $(".caption", section).textContent = [
    style.caption,
    witness.marks.some((m) => m.outcome === "unknown") && "Dots follow a call that may still take effect.",
    witness.marks.some((m) => m.culprit) && "Bold red marks the violation.",
    data.untimed ? "The file has no clock, so only the order is known." : "Time is not to scale.",
    witness.omitted && `The table has ${number(witness.omitted)} more.`,
  ].filter(Boolean).join(" ");
}

// Porcupine's page is its own document, with no access to this one. It measures its text as it
// loads, and a new frame has no layout yet, so a first document waits for one and then becomes the page.
function showPorcupine(witness) {
  const dialog = $("#porcupine");
  const waiter = `<script>onmessage = ({ data }) => (function wait() {
    if (!innerWidth) return requestAnimationFrame(wait);
    document.open();
    document.write(data);
    document.close();
  })()<\/script>`;
  const frame = html("iframe", { sandbox: "allow-scripts", title: "Porcupine’s view", srcdoc: waiter });
  frame.addEventListener("load", () => frame.contentWindow.postMessage(witness.porcupine, "*"), { once: true });
  $("iframe", dialog)?.remove();
  dialog.showModal();
  dialog.append(frame);
}

format: 1
name: raft
summary: a Raft key-value server with its own sockets, files and clock

sizes: [3, 5]

settings:
  reads:
    default: lease
    values: [lease, read-index]
    vary: [lease, read-index]
    summary: whether a leader trusts its lease, or asks a majority before each read
  pre-vote:
    default: "true"
    values: ["true", "false"]
    vary: ["true", "false"]
    summary: whether a server asks if it could win before it starts an election
  batch:
    default: "64"
    vary: ["1", "8", "64"]
    summary: the most entries in one message
  snapshot-every:
    default: "200"
    vary: ["20", "200", "5000"]
    summary: the entries between one snapshot and the next

bugs:
  early-read: a new leader serves reads before it has committed an entry of its own term
  shared-heartbeat: a read is confirmed by heartbeats that were sent for an earlier read
  commit-past-match: a follower commits entries that it has not matched with the leader's
  commit-old-term: a leader commits an entry of an earlier term by counting its replicas
  stale-vote: a candidate counts a vote that was given in an earlier term
  forgotten-vote: a server forgets its vote when it hears from the leader of that term
  false-refusal: a server that loses its leader tells waiting clients that their writes were not applied
  longest-log-wins: a voter compares the lengths of two logs, and not their last terms
  snapshot-never-resent: a leader waits for ever for the answer to a snapshot that was lost
  append-behind-snapshot: a follower rejects entries that begin before its snapshot, and the leader takes that for a late reply
  endless-transfer: a leader never gives up a transfer of leadership that has failed
  resent-proposal: a follower sends a write of unknown outcome again, to the next leader
  success-by-index: a deposed leader acknowledges a write once any entry is applied at its index
  reply-before-sync: a follower acknowledges entries before they are on its disk
  unsynced-snapshot: a snapshot is renamed into place without an fsync
  write-error-ignored: a server goes on after a failed write to its log, which leaves a hole
  log-behind-snapshot: recovery does not expect a crash between saving a leader's snapshot and resetting the log
  torn-tail-fatal: recovery takes a torn record at the end of the log for damage
  unsynced-directory: the data folder is not synced after a file is renamed into it
  temporary-snapshot-read: recovery takes a half-written temporary file for the snapshot
  empty-segment: a segment of the log gets its name before its first record is written
  damage-truncates-log: recovery cuts the log at a damaged record, and the server goes on as if it had lost nothing
  wall-clock-lease: a leader measures its lease on the wall clock
  tick-lease: a leader measures its lease in timer ticks, which stop when the process does
  no-drift-margin: a lease lasts a whole election timeout, with no margin for a slow clock
  lease-after-transfer: a leader keeps its lease after it has asked another server to take over
  wall-clock-promise: a follower measures on the wall clock how long ago it heard the leader
  restart-forgets-promise: a restarted server votes at once, while a lease may still rely on it
  half-is-majority: half of an even number of voters counts as a majority
  snapshot-keeps-members: a follower that installs a snapshot keeps its own list of members
  stale-progress: a leader remembers how much of the log a server had before it was wiped
  truncation-keeps-members: a server keeps a list of members whose entry was truncated from its log
  restart-forgets-members: a restarted server takes the members from its snapshot, and skips the changes in its log
  learner-tried-once: a new leader never tries again to reach a learner that missed its first message
  pre-vote-deadlock: a server does not learn a later term from a refused pre-vote, so an election during a removal can stall for ever
  unconfirmed-read: a leader serves reads without asking whether it still leads
  unchecked-heartbeat: a follower acknowledges a heartbeat without checking that its log matches
  heartbeat-truncates: a follower deletes the entries that follow the one that a heartbeat names
  compacted-last-term: a voter whose whole log is in its snapshot takes its last term to be 0
  match-outlives-term: a leader that is elected again keeps what it knew of the followers' logs in its earlier term
  full-window-silence: a leader sends no heartbeat to a follower with too many entries in flight, though those may be lost
  success-by-snapshot: a server that installs a snapshot tells waiting clients that their writes succeeded
  snapshot-keeps-conflict: a follower that installs a snapshot keeps its own conflicting entries at and after that index
  reused-request-ids: a restarted server numbers its requests from the start again, and takes the answer to an old one for that of a new one
  unsynced-log: records are appended to the log without an fsync
  unsynced-vote: a term and a vote are written without an fsync
  compaction-before-snapshot: the log is compacted before the snapshot that covers it is durable
  unchecked-snapshot: a snapshot is loaded without a check for damage
  lease-from-reply: a leader counts its lease from when a reply arrives, and not from when it sent the heartbeat
  vote-during-lease: a follower votes although it has just heard the leader, whose lease relies on it
  uncommitted-members-saved: a snapshot gets the latest list of members, which may not be committed
  members-by-index: a follower that installs a snapshot still uses a list of members from its discarded log, because that has the higher index
  removed-leader-asserts: a leader that is removing itself asserts that no entry follows the change

programs:
  - name: raft
    command:
      - "@nemesis"
      - node
      - raft
      - --name={{.Name}}
      - --dir={{.Data}}
      - '--cluster={{.Nodes.Join "," "{name}={addr}:7000"}}'
      - --reads={{set "reads"}}
      - --pre-vote={{set "pre-vote"}}
      - --batch={{set "batch"}}
      - --snapshot-every={{set "snapshot-every"}}
      - --bug={{.Bug}}
    join-args: [--join]

client:
  http:
    port: 8080
    not-applied:
      - {status: 503, regex: not applied}
    read:
      path: /{{if eq .Workload "register"}}registers{{else}}lists{{end}}/{{.Key}}
      missing: &missing {status: 404, regex: no such key}
      value: {json: /value}
    write:
      method: PUT
      path: /registers/{{.Key}}?value={{.Value}}
    cas:
      method: POST
      path: /registers/{{.Key}}/cas?from={{.From}}&value={{.To}}
      missing: *missing
      mismatch: {status: 409}
      value: {json: /value}
    append: &append
      method: POST
      path: /lists/{{.Key}}?value={{.Value}}
    add: *append

ready:
  - http: &status {port: 8080, path: /status}
    json: /ready
    equals: "true"

# The digest has the applied index, a hash of the keys and values, and the members.
converged:
  - http: {port: 8080, path: /digest}
    same: true

leader:
  http: *status
  self: {json: /role, equals: leader}
  term: {json: /term}

faults:
  survives:
    [kill, pause, partition, reset, packet-delay, packet-loss, packet-duplicate, packet-hold,
     power-loss, disk-slow, disk-error, disk-corrupt, clock-jump, clock-drift, membership]
  directories: strict
  # The server's lease is shorter than its election timeout by this ratio.
  max-drift: 1.5
  default: [kill, pause, partition]
  scale: 150ms
  recovery: 10s
  membership:
    members:
      http: &members {port: 8080, path: /members}
      json: /members
    remove:
      lookup: &version {http: *members, json: /version}
      http: {port: 8080, method: DELETE, path: "/members/{{.Name}}?version={{.Found}}"}
    add:
      lookup: *version
      http: {port: 8080, method: PUT, path: "/members/{{.Name}}?version={{.Found}}"}
    wipe: true
  commands:
    transfer:
      start:
        http: {port: 8080, method: POST, path: /transfer}
    snapshot:
      start:
        http: {port: 8080, method: POST, path: /snapshot}

defaults:
  time-limit: 5s
  timeout: 1s
  rate: 300

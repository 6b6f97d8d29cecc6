runs: 2
targets:
  - target: paxos
  - target: chubby
    nodes: 3
  - target: paxos
    bug: stale-read
    faults: [partition]
    expect: violation

format: 1
name: hashicorp-raft-program
summary: a store on hashicorp/raft, through a client program

dockerfile: Dockerfile
sizes: [3, 5]

settings:
  leader-check:
    default: true
    values: [true, false]
    summary: whether a node proves that it leads before it answers a read

programs:
  - name: store
    args:
      - --name={{.Name}}
      - --nodes={{.Nodes.Join "," "{name}={addr}"}}
      - --data={{.Data}}
      - --leader-check={{set "leader-check"}}

client:
  program:
    command: [bin/client]
    port: 8080

ready:
  - http: &status {port: 8080, path: /status}
    json: /leader
    regex: .+

leader:
  http: *status
  self: {json: /leading, equals: true}
  term: {json: /term}

faults:
  survives: [kill, pause, partition, reset, packet-delay, packet-loss]
  default: [kill, pause, partition, transfer]
  scale: 500ms
  shortest: 700ms
  commands:
    transfer:
      start: [/store, --transfer]

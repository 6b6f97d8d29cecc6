format: 1
name: hashicorp-raft
summary: a store on hashicorp/raft, through its HTTP API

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
  http:
    port: 8080
    read:
      path: /kv/{{.Key}}
      missing: {status: 404}
    write:
      method: PUT
      path: /kv/{{.Key}}
      body: "{{.Value}}"
    cas:
      path: /kv/{{.Key}}/cas
      body: '{"from": {{.From}}, "to": {{.To}}}'
      missing: {status: 404}
      mismatch: {status: 409}
      value: {regex: \d+}
    not-applied:
      - {status: 503}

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

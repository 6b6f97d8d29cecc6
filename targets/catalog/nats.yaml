format: 1
name: nats
summary: NATS JetStream, with a set or logs in a stream, or registers in a key-value bucket

image: '{{set "image"}}'
install: >-
  Install NATS (on Debian: apt-get install nats-server, which puts it in
  /usr/sbin), or name an image with --set image=IMAGE

sizes: [3, 5]
workloads: [set, register, kafka]

settings:
  image:
    summary: a Docker image with nats-server in its PATH, in place of this machine's
  value-size:
    summary: the bytes to which each value is padded
    vary: ["", 1000, 20000]
  sync-interval:
    summary: the longest time between two syncs, or always to sync before each acknowledgement; it needs NATS 2.10

files:
  - path: nats.conf
    content: |
      server_name: {{.Name}}
      port: 4222
      http_port: 8222
      jetstream { store_dir: "{{.Data}}"{{if set "sync-interval"}}, sync_interval: "{{set "sync-interval"}}"{{end}} }
      cluster {
        name: nemesis
        listen: "{{.Addr}}:6222"
        routes: [{{.Peers.Join ", " "\"nats://{addr}:6222\""}}]
      }

programs:
  - command: [nats-server, --config, "{{.Data}}/nats.conf"]

# Servers that start at the same moment miss each other, and wait a second to try again.
stagger: 100ms

client:
  value-size: '{{set "value-size"}}'
  nats: {port: 4222}

ready:
  - http: &streams {port: 8222, path: "/jsz?streams=true"}
    regex: '(?s)"stream_detail".*"leader": "\w+"'

converged:
  - http: *streams
    json: /account_details/0/stream_detail/0/state/last_seq
    same: true

# The stream's leader, which need not be the one that manages the cluster.
leader:
  http: *streams
  who: {regex: '(?s)"stream_detail".*?"leader": "(\w+)"|$'}

faults:
  # Unless sync-interval is always, JetStream acknowledges a message before it has synced it, so power-loss is left out.
  survives: [kill, pause, partition, reset, packet-delay, packet-loss, packet-duplicate, disk-corrupt]
  default: [kill, pause, partition]
  # An election starts after 4 to 9 s, and no setting shortens that.
  scale: 5s
  fast-clocks: 5
  recovery: 90s

defaults:
  time-limit: 30s
  timeout: 1s
  rate: 200

notes:
  - >-
    NATS promises linearizable writes, but not that a plain get or a consumer
    is up to date. So each read of a set or a register writes a barrier and
    reads up to it, and a poll of a log may lag.

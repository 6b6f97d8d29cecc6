#!/usr/bin/env python3
"""A node for the consensus workload: single-decree Paxos for each instance.

    nemesis test -w consensus --bin examples/python/consensus.py

It keeps nothing on disk. Add --faults kill --set scale=300ms to see why Paxos must.
"""

import json
import sys
from collections import defaultdict


class Instance:
    def __init__(self):
        self.promised = [0, ""]  # a ballot is [number, node]
        self.accepted = [[0, ""], None]  # a ballot and its value
        self.ballot = self.wanted = self.decided = None
        self.promises, self.accepts, self.waiting = {}, set(), []


def send(dest, type, **fields):
    print(json.dumps({"src": me, "dest": dest, "body": {"type": type, **fields}}), flush=True)


def broadcast(type, **fields):
    for node in nodes:
        send(node, type, **fields)


def prepare(key, state, above):
    state.ballot, state.promises, state.accepts = [above[0] + 1, me], {}, set()
    broadcast("prepare", key=key, ballot=state.ballot)


def handle(sender, body):
    type, key, ballot = body["type"], body["key"], body.get("ballot")
    state, majority = instances[key], len(nodes) // 2 + 1
    if type == "propose":
        state.waiting.append((sender, body["msg_id"]))
        if state.decided is None:
            state.wanted = body["value"]
            prepare(key, state, max(state.promised, state.ballot or state.promised))
    elif type in ("prepare", "accept") and ballot < state.promised:
        send(sender, "reject", key=key, ballot=ballot, promised=state.promised)
    elif type == "prepare":
        state.promised = ballot
        send(sender, "promise", key=key, ballot=ballot, accepted=state.accepted)
    elif type == "accept":
        state.promised, state.accepted = ballot, [ballot, body["value"]]
        send(sender, "accepted", key=key, ballot=ballot, value=body["value"])
    elif type == "learn":
        state.decided = body["value"]
    elif ballot != state.ballot or state.decided is not None:
        pass  # an answer to an attempt that is over
    elif type == "reject":
        prepare(key, state, body["promised"])
    elif type == "promise" and sender not in state.promises:
        state.promises[sender] = body["accepted"]
        if len(state.promises) == majority:
            _, value = max(state.promises.values(), key=lambda accepted: accepted[0])
            broadcast("accept", key=key, ballot=ballot, value=state.wanted if value is None else value)
    elif type == "accepted":
        state.accepts.add(sender)
        if len(state.accepts) == majority:
            broadcast("learn", key=key, value=body["value"])
    while state.decided is not None and state.waiting:
        client, msg_id = state.waiting.pop()
        send(client, "propose_ok", in_reply_to=msg_id, value=state.decided)


instances = defaultdict(Instance)
for line in sys.stdin:
    message = json.loads(line)
    body = message["body"]
    if body["type"] == "init":
        me, nodes = body["node_id"], body["node_ids"]
        send(message["src"], "init_ok", in_reply_to=body["msg_id"])
    else:
        handle(message["src"], body)

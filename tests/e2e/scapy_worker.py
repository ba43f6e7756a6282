"""A worker that shares no code with Weir: it does one all-reduce, a sum of int32, and leaves.

Usage: scapy_worker.py INTERFACE JOB RANK RANKS INPUT OUTPUT. Rank i runs on host i.
"""

import json
import random
import select
import socket
import sys
import time
from pathlib import Path

import scapy_layers as wire
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy_layers import Control, Join, Leave, Offer, Weir

QP = 77
ETH_P_IP = 0x0800


def index_of(number):
    """Chunk numbers wrap; these indexes, counted from the first chunk, need not."""
    return (number - wire.FIRST_NUMBER) % 2**32


def number_of(index):
    return (wire.FIRST_NUMBER + index) % 2**32


class Track:
    """One class of one connection. Its PSNs are counted from the first."""

    def __init__(self):
        self.seen = set()
        self.frames_sent = 0
        self.owes_ack = False

    def next_psn(self):
        self.frames_sent += 1
        return (wire.FIRST_PSN + self.frames_sent - 1) % 2**24

    def take(self, frame):
        self.seen.add((frame[BTH].psn - wire.FIRST_PSN) % 2**24)
        self.owes_ack |= frame[Weir].kind != wire.ACK or frame[BTH].ackreq == 1

    def acknowledge(self):
        self.owes_ack = False
        top = max(self.seen)
        bits = sum(1 << i for i in range(64) if top - i in self.seen)
        return {"ack_psn": (wire.FIRST_PSN + top) % 2**24, "ack_bits": bits}


class Lane:
    def __init__(self, number, chunks):
        self.number, self.chunks = number, chunks
        self.results = {}
        self.sent = self.credit = self.mark = self.echo = self.generation = 0
        self.first_credit = None
        self.tracks = [Track() for _ in wire.CLASSES]

    def feedback(self):
        fields = {"mark": number_of(self.mark), "congestion_echo": self.echo % 2**16}
        fields["generation"] = self.generation
        for traffic, track in enumerate(self.tracks):
            if track.owes_ack:
                return {**fields, "ack_class": traffic, **track.acknowledge()}
        return fields

    def take_credit(self, header):
        """On a busy machine Scapy stalls for so long that the switch takes its slots back."""
        if 0 < (header.generation - self.generation) % 256 < 128:
            self.generation, self.sent, self.credit = header.generation, self.mark, 0
        if header.generation == self.generation:
            self.credit = max(self.credit, index_of(header.credit))

    def take(self, frame):
        header = frame[Weir]
        self.tracks[header.traffic].take(frame)
        self.take_credit(header)
        self.first_credit = self.first_credit or self.credit
        if header.kind == wire.RESULT:
            self.echo += frame[IP].tos & wire.CE == wire.CE
            self.results.setdefault(index_of(header.chunk), wire.payload_of(frame))
        while self.mark in self.results:
            self.mark += 1


class Worker:
    def __init__(self, interface, rank):
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, 0)
        self.socket.bind((interface, ETH_P_IP))
        self.rank, self.ip, self.token = rank, wire.host_ip(rank), random.getrandbits(64)
        self.plan = self.signature = None
        self.lost_one = False
        self.lanes = []
        self.answers = set()

    def tell(self, message):
        self.socket.send(bytes(wire.upward(self.ip, Weir() / message)))

    def frame_for(self, lane, kind, payload=b"", flags=0, **fields):
        fields.setdefault("chunk", number_of(lane.sent))
        fields.update(epoch=self.plan.epoch, controller=self.plan.controller, lane=lane.number)
        traffic = wire.class_of(kind, flags, wire.FLOW_CONTROLS[self.plan.flow_control])
        header = Weir(kind=kind, flags=flags, traffic=traffic, **lane.feedback(), **fields)
        return wire.upward(self.ip, header / payload, self.plan.qp, lane.tracks[traffic].next_psn())

    def send(self, lane, kind, payload=b"", **fields):
        self.socket.send(bytes(self.frame_for(lane, kind, payload, **fields)))

    def contribute(self, lane, index, flags=0):
        fields = {"chunk": number_of(index), "contributors": 1, "flags": flags, **self.signature}
        self.send(lane, wire.CONTRIBUTION, lane.chunks[index], **fields)

    def on_control(self, control):
        assert control.token == self.token
        self.answers.add(control.message)
        if Offer in control:
            self.plan = control[Offer]
            self.tell(wire.acceptance(self.token, self.plan))

    def on_lane(self, frame):
        header = frame[Weir]
        assert (header.epoch, header.controller) == (self.plan.epoch, self.plan.controller)
        assert frame[BTH].dqpn == QP
        if header.kind == wire.RESULT and not self.lost_one:
            # Losing one result shows that the switch reads our acknowledgements as we mean them.
            self.lost_one = True
            return
        self.lanes[header.lane].take(frame)

    def send_what_is_due(self, lane):
        while lane.sent < min(lane.credit, len(lane.chunks)):
            lane.sent += 1
            if lane.sent - 1 not in lane.results:
                self.contribute(lane, lane.sent - 1)
        while any(track.owes_ack for track in lane.tracks):
            self.send(lane, wire.ACK)

    def on_frame(self, frame):
        if frame.dst != wire.mac_of(self.ip):
            return
        assert wire.icrc_is_right(frame)
        if Control in frame:
            self.on_control(frame[Control])
        elif self.lanes:
            self.on_lane(frame)

    def receive(self, seconds):
        """Answers a batch at a time: Scapy is too slow to answer each of the switch's probes."""
        batch = []
        while select.select([self.socket], [], [], 0 if batch else seconds)[0]:
            batch.append(self.socket.recv(65536))
        for data in batch:
            self.on_frame(Ether(data))
        for lane in self.lanes:
            self.send_what_is_due(lane)

    def repeat(self, action, seconds, until):
        deadline, due = time.monotonic() + 60, 0
        while not until():
            now = time.monotonic()
            assert now < deadline and wire.GONE not in self.answers, self.answers
            if now >= due:
                action()
                due = now + seconds
            self.receive(due - now)

    def join(self, job, ranks):
        join = Join(rank=self.rank, ranks=ranks, qp=QP, tenant="default", job=job, host="scapy")
        message = Control(token=self.token) / join
        self.repeat(lambda: self.tell(message), 0.04, lambda: wire.RUN in self.answers)

    def tick(self):
        """Resends on a timer, which the protocol calls wasteful but safe."""
        self.tell(Control(message=wire.ALIVE, token=self.token))
        self.send(self.lanes[0], wire.ANNOUNCE, **self.signature)
        for lane in self.lanes:
            if lane.mark < lane.sent:
                self.contribute(lane, lane.mark)

    def allreduce(self, data, **signature):
        """For elements of four bytes."""
        size, lanes = self.plan.payload_bytes, self.plan.lanes
        chunks = [data[start : start + size] for start in range(0, len(data), size)]
        self.signature = dict(collective=wire.FIRST_NUMBER, count=len(data) // 4, **signature)
        self.lanes = [Lane(number, chunks[number::lanes]) for number in range(lanes)]
        self.repeat(self.tick, 0.2, lambda: all(x.mark == len(x.chunks) for x in self.lanes))
        return b"".join(self.lanes[i % lanes].results[i // lanes] for i in range(len(chunks)))

    def leave(self):
        self.lanes = []
        message = Control(token=self.token) / Leave(reason="finished", done=1)
        self.repeat(lambda: self.tell(message), 0.04, lambda: wire.GONE in self.answers)


def main(interface, job, rank, ranks, source, target):
    worker = Worker(interface, int(rank))
    print("ready", flush=True)
    worker.join(job, int(ranks))
    Path(target).write_bytes(worker.allreduce(Path(source).read_bytes(), dtype="int32"))
    lanes = [{"first_credit": x.first_credit, "chunks": len(x.chunks)} for x in worker.lanes]
    worker.leave()
    print(json.dumps(lanes))


if __name__ == "__main__":
    main(*sys.argv[1:])

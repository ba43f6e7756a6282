"""A Scapy worker that sums float32 with a tolerance, and loses chunks on purpose.

It keeps no budget: it calls every chunk forgivable, and asks to be forgiven for every loss.

Usage: scapy_lossy_worker.py INTERFACE RANK RANKS TOLERANCE INPUT OUTPUT [CHUNK_TO_LOSE...]
"""

import json
import sys
from pathlib import Path

import scapy_layers as wire
from scapy_layers import Weir
from scapy_worker import Worker, index_of, number_of


class LossyWorker(Worker):
    def __init__(self, interface, rank, doomed):
        super().__init__(interface, rank)
        self.doomed = doomed
        self.asked_for, self.left_out, self.short = set(), set(), set()

    def position(self, lane, index):
        return index * self.plan.lanes + lane.number

    def contribute(self, lane, index, flags=wire.FORGIVABLE):
        if self.position(lane, index) not in self.doomed - self.asked_for:
            return super().contribute(lane, index, flags)
        lane.tracks[wire.LOSSY].next_psn()
        self.send(lane, wire.LOST, chunk=number_of(index), **self.signature)

    def on_lane(self, frame):
        super().on_lane(frame)
        header = frame[Weir]
        lane, index = self.lanes[header.lane], index_of(header.chunk)
        if header.kind == wire.REQUEST:
            self.asked_for.add(self.position(lane, index))
            self.contribute(lane, index, flags=0)
        if header.flags & wire.LEFT_OUT:
            self.left_out.add(self.position(lane, index))
        if header.kind == wire.RESULT and header.contributors < self.plan.ranks:
            self.short.add(self.position(lane, index))


def main(interface, rank, ranks, tolerance, source, target, *doomed):
    worker = LossyWorker(interface, int(rank), set(map(int, doomed)))
    worker.join("lossy", int(ranks))
    signature = dict(dtype="float32", tolerance=round(float(tolerance) * 10**9))
    Path(target).write_bytes(worker.allreduce(Path(source).read_bytes(), **signature))
    worker.leave()
    print(json.dumps({x: sorted(getattr(worker, x)) for x in ("asked_for", "left_out", "short")}))


if __name__ == "__main__":
    main(*sys.argv[1:])

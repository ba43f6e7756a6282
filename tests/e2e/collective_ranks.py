"""Ranks that run each collective against NumPy. Usage: collective_ranks.py FUNCTION [ARGUMENTS]."""

import functools
import itertools
import time

import numpy as np
import oracle
from ranks import main, refusal, say


class Trial:
    """One collective. Steps take turns at roots, kinds of memory, and in place or not."""

    def __init__(self, comm, step, dtype, count):
        self.comm, self.step, self.dtype, self.count = comm, step, dtype, count
        self.root, self.in_place = step % comm.size, step % 3 == 0
        self.is_root, self.everyone = comm.rank == self.root, range(comm.size)
        self.op = "max" if step % 4 == 0 else "sum"
        self.empty = comm.empty if (step // 2 + comm.rank) % 2 else np.empty

    def block(self, source, target=0, count=None):
        count = self.count if count is None else count
        return oracle.tensor(self.dtype, self.op, count, source, 100 * self.step + target)

    def holding(self, *blocks):
        values = np.concatenate(blocks)
        array = self.empty(values.size, values.dtype)
        array[:] = values
        return array

    def blank(self, blocks=1):
        return self.holding(*[self.block(99)] * blocks)

    def row(self):
        return self.holding(*[self.block(self.comm.rank, target) for target in self.everyone])

    def own(self, array):
        return array[self.comm.rank * self.count :][: self.count]

    def check_reduced(self, result, target=0):
        oracle.check(result, self.dtype, self.op, self.comm.size, 100 * self.step + target)

    @staticmethod
    def check(result, *blocks):
        assert result.tobytes() == np.concatenate(blocks).tobytes()

    def reduce(self):
        x = self.holding(self.block(self.comm.rank))
        out = x if self.in_place or not self.is_root else self.blank()
        self.comm.reduce(x, self.root, self.op, out, dtype=self.dtype)
        self.check_reduced(out) if self.is_root else self.check(x, self.block(self.comm.rank))

    def reduce_scatter(self):
        x = self.row()
        out = self.own(x) if self.in_place else self.blank()
        self.comm.reduce_scatter(out, x, self.op, dtype=self.dtype, reproducible=self.step % 5 == 0)
        self.check_reduced(out, self.comm.rank)

    def broadcast(self):
        x = self.holding(self.block(self.comm.rank))
        out = x if self.in_place else self.blank()
        self.comm.broadcast(x, self.root, out=out, dtype=self.dtype)
        self.check(out, self.block(self.root))

    def collect(self, call, has_output):
        out = self.blank(self.comm.size)
        x = self.own(out) if self.in_place else self.blank()
        x[:] = self.block(self.comm.rank)
        call(out if has_output else None, x, dtype=self.dtype)
        if has_output:
            self.check(out, *map(self.block, self.everyone))

    def allgather(self):
        self.collect(self.comm.allgather, True)

    def gather(self):
        self.collect(functools.partial(self.comm.gather, root=self.root), self.is_root)

    def scatter(self):
        x = self.row() if self.is_root else None
        out = self.own(x) if self.in_place and self.is_root else self.blank()
        self.comm.scatter(out, x, self.root, dtype=self.dtype)
        self.check(out, self.block(self.root, self.comm.rank))

    def alltoall(self):
        out = self.blank(self.comm.size)
        self.comm.alltoall(out, self.row(), dtype=self.dtype)
        self.check(out, *[self.block(source, self.comm.rank) for source in self.everyone])

    def uneven_alltoall(self):
        def between(source, target):
            return self.block(source, target, self.count * ((source + 2 * target) % 4) // 2)

        sent = [between(self.comm.rank, target) for target in self.everyone]
        due = [between(source, self.comm.rank) for source in self.everyone]
        out = self.holding(*map(np.zeros_like, due))
        counts = [list(map(len, blocks)) for blocks in (due, sent)]
        self.comm.alltoall(out, self.holding(*sent), *counts, dtype=self.dtype)
        self.check(out, *due)

    def shift(self):
        comm, out = self.comm, self.blank()
        source, target = (comm.rank - self.root) % comm.size, (comm.rank + self.root) % comm.size
        x = self.holding(self.block(comm.rank))
        sending = comm.send(x, target, self.step, dtype=self.dtype, async_op=True)
        comm.recv(out, source, self.step, dtype=self.dtype)
        sending.wait()
        self.check(out, self.block(source))

    def barrier(self):
        self.comm.barrier()


KINDS = (
    "reduce reduce_scatter broadcast allgather gather scatter alltoall "
    "uneven_alltoall shift barrier"
).split()


def every_collective(comm, payload):
    """The longest passes through the rings for ordinary memory more than once."""
    per_packet = int(payload) // 4
    cases = [("float32", count) for count in (0, 1, per_packet - 1, per_packet, per_packet + 1)]
    cases += [("bfloat16", 5 * per_packet), ("uint8", 9999)]
    cases += [("int64", max(70_000, 300_000 // comm.size))]
    steps = itertools.count(1)
    for case in cases:
        for kind in KINDS:
            getattr(Trial(comm, next(steps), *case), kind)()
        next(steps)
    say("ok")


def overlapping_groups(comm):
    """Each rank is in two pairs and in a half, and has work in flight in all three at once."""
    pairs = [[(first + 1) % comm.size, first] for first in range(comm.size)]
    members = [pair for pair in pairs if comm.rank in pair]
    groups = [comm.group(pair) for pair in members]
    members.append(list(range(comm.rank % 2, comm.size, 2))[::-1])
    groups.append(comm.split(comm.rank % 2, -comm.rank))
    comm.close()
    tensors = [np.full(300_000, 1 << comm.rank) for _ in groups]
    for request in [group.allreduce(x, async_op=True) for group, x in zip(groups, tensors)]:
        request.wait()
    for group, ranks, x in zip(groups, members, tensors):
        assert (group.rank, group.size) == (ranks.index(comm.rank), len(ranks))
        assert (x == sum(1 << rank for rank in ranks)).all()
        group.close()
    say("ok")


def many_messages(comm):
    """They finish in any order, pass a collective that waits, and have a stated limit."""
    x = np.arange(16384)
    if comm.rank == 0:
        requests = [comm.send(x[tag : tag + 1], 1, tag, async_op=True) for tag in range(x.size)]
        assert "wait for some first" in refusal(comm.send, x, 2)
        comm.barrier()
        for request in requests:
            request.wait()
        comm.barrier()
    else:
        comm.barrier()
        barrier = comm.barrier(async_op=True)
        for tag in reversed(range(x.size if comm.rank == 1 else 0)):
            comm.recv(x[:1], 0, tag)
            assert x[0] == tag
        barrier.wait()
    say("ok")


def disagree(comm, what):
    x, odd = np.ones(5000, np.float32), comm.rank == 1
    if what == "root":
        comm.broadcast(x, root=int(odd))
    else:
        comm.barrier() if odd else comm.allgather(np.empty(x.size * comm.size, x.dtype), x)


def group_of_a_dead_rank(comm):
    comm.barrier()
    if comm.rank == 2:
        time.sleep(0.5)
        return comm.abort()
    comm.group(range(comm.size))


def known_amounts(comm):
    comm.allreduce(np.ones(1000))
    comm.alltoall(np.empty(10 * comm.size), np.ones(10 * comm.size))


if __name__ == "__main__":
    main(globals())

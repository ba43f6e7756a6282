"""Ranks that receive from any rank. Usage: any_source_ranks.py FUNCTION."""

import random
import time

import numpy as np
from ranks import main, refusal, say

import weir


def a_server(comm):
    """Rank 0 takes each rank's messages in order, small and streamed, under ever new tags."""
    for tag, count in enumerate([0, 3, 200_000, *[1] * 100]):
        if comm.rank != 0:
            for number in range(2):
                comm.send(np.full(count, 10 * comm.rank + number, "i4"), 0, tag)
            continue
        sources = []
        for _ in range(2 * (comm.size - 1)):
            source = comm.recv(x := np.empty(count, "i4"), tag=tag).source()
            assert (x == 10 * source + sources.count(source)).all()
            sources.append(source)
        assert sorted(sources) == sorted(2 * list(range(1, comm.size)))
    comm.barrier()
    say("ok")


def mixed(comm):
    """All send to all. Each names some senders, and takes the other messages from any rank."""
    chance = random.Random(comm.rank)
    for step in range(40):
        messages = [(peer, tag) for peer in range(comm.size) for tag in (0, 1, 1, 2**32 - 1)]
        sends = [
            comm.send(np.array([comm.rank, tag, step]), peer, tag, async_op=True)
            for peer, tag in chance.sample(messages, len(messages))
        ]
        # A receive from any rank could take a message that a later receive names.
        asked = [(peer if chance.random() < 0.4 else None, tag) for peer, tag in messages]
        asked.sort(key=lambda pair: (pair[1], pair[0] is None))
        receives = [(x := np.empty(3, int), comm.recv(x, *pair, async_op=True)) for pair in asked]
        got = [(each.source(), tag, x.tolist()) for (x, each), (_, tag) in zip(receives, asked)]
        assert sorted(got) == sorted((peer, tag, [peer, tag, step]) for peer, tag in messages)
        for request in sends:
            request.wait()
        comm.alltoall(np.empty(comm.size, "u8"), np.ones(comm.size, "u8"))
    say("ok")


def failures(world):
    silent, mismatched = world.group(range(world.size)), world.group(range(world.size))
    x = np.zeros(1)
    if world.rank == 0:
        assert "timed out waiting for a message with tag 4" in refusal(
            silent.recv, x, tag=4, timeout=0.2
        )
        assert "rank 1 sends (count=2, float64)" in refusal(mismatched.recv, x)
        assert "only a receive" in refusal(world.barrier().source)
        assert world.recv(x).source() == world.size - 1
        try:
            world.recv(x)
        except weir.Error as error:
            assert (error.status, error.ranks) == (weir.Status.PEER, list(range(1, world.size)))
            say("ok")
        return
    if world.rank == 1:
        assert "rank 0 expects" in refusal(mismatched.send, np.zeros(2), 0)
    world.barrier()
    if world.rank == world.size - 1:
        time.sleep(0.3)  # the others leave meanwhile
        world.send(x, 0)
    say("ok")


if __name__ == "__main__":
    main(globals())

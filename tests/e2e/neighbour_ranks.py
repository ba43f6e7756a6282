"""Ranks with many groups. Usage: neighbour_ranks.py FUNCTION [ARGUMENTS]."""

import os
import resource

import numpy as np
from ranks import main, say, wait_for


def idle_groups(comm, count, go_on):
    """They are idle until the file exists. Then they work in turn, and then all at once."""
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    groups = [comm.group(range(comm.size)) for _ in range(int(count))]
    say(f"{comm.rank} {os.getpid()}")
    wait_for(go_on)
    sums = np.ones((len(groups), 1))
    for group, x in zip(groups, sums):
        group.allreduce(x)
    for request in [group.allreduce(x, async_op=True) for group, x in zip(groups, sums)]:
        request.wait()
    say("ok" if (sums == comm.size**2).all() else "wrong")


if __name__ == "__main__":
    main(globals())

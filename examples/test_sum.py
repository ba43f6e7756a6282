"""A test for your own project's CI. It needs no root, hugepages or NIC:

weir run -n 3 --loss 1% -- python3 -m pytest -q -p no:cacheprovider test_sum.py

Every rank runs the same tests in the same order, and `weir run` fails if any rank does.
"""

from __future__ import annotations

import numpy as np

import weir


def gradients_of(rank: int) -> np.typing.NDArray[np.int64]:
    return np.random.default_rng(rank).integers(-1000, 1000, 100_000)


def test_every_rank_gets_the_sum() -> None:
    with weir.Communicator() as comm:
        gradients = gradients_of(comm.rank)
        comm.allreduce(gradients, op="sum", timeout=60)
        expected = sum(gradients_of(rank) for rank in range(comm.size))
    assert np.array_equal(gradients, expected)

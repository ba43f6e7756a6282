"""What a real switch forgives Scapy's workers, and what it does not."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import scapy_layers as wire
from harness import Fabric
from live import node_up, started
from replay import RANKS, drops, handshake, on_lane, replay, sent_to
from scapy_layers import FIRST_NUMBER, Weir

# Whole numbers, so that every sum is exact. A quarter of four chunks is a budget of one.
INPUTS = np.random.default_rng(3).integers(-1000, 1000, (2, 4, 256)).astype("float32")
SIGNATURE = dict(count=4 * 256, dtype="float32", tolerance=250_000_000)
LIVE_FABRIC = """
mtu = 1500
switch = [{{name = "s0", lanes = {lanes}, window = 16}}]
host = [{{name = "h0"}}]
link = [{{ends = ["h0", "s0"], device.s0 = "net_af_packet0,iface=switch"}}]
"""


def chunks(rank, indexes, flags=wire.FORGIVABLE, **changes):
    fields = {**SIGNATURE, "contributors": 1, "flags": flags, **changes}
    return [
        on_lane(rank, wire.CONTRIBUTION, i, i, INPUTS[rank, i].tobytes(), **fields) for i in indexes
    ]


def losses(rank, indexes, **changes):
    fields = {**SIGNATURE, **changes}
    return [on_lane(rank, wire.LOST, i, psn, **fields) for psn, i in enumerate(indexes)]


def index_of(frame):
    return frame[Weir].chunk - FIRST_NUMBER


def requests(rank, answers):
    return {index_of(x) for x in sent_to(rank, answers, wire.REQUEST)}


def check_results(answers, whole, without_rank_1, scale=2, divisor=1):
    """These chunks, and no others, have a result, which is the same for both ranks."""
    expected = {i: sum(INPUTS)[i] for i in whole}
    expected.update({i: INPUTS[0, i] * scale for i in without_rank_1})
    for rank in RANKS:
        results = sent_to(rank, answers, wire.RESULT)
        assert {index_of(x) for x in results} == set(expected)
        for x in results:
            is_short = index_of(x) in without_rank_1
            assert wire.payload_of(x) == (expected[index_of(x)] / divisor).tobytes()
            assert x[Weir].contributors == 2 - is_short
            assert x[Weir].flags == (wire.LEFT_OUT if is_short and rank == 1 else 0)
            assert x[Weir].traffic == wire.LOSSY


def test_naming_a_later_collective_does_not_renew_the_budget(tmp_path):
    how = dict(count=3 * 256, tolerance=340_000_000)  # a budget of 1
    frames = [*handshake(), *chunks(0, range(3), **how), *losses(1, [0], **how)]
    frames += [*losses(1, [3], collective=FIRST_NUMBER + 64, **how), *losses(1, [1], **how)]
    assert replay(tmp_path, frames)[0]["forgiven"] == 1


@pytest.mark.parametrize("op, divisor", [("sum", 1), ("avg", 2)])
@pytest.mark.parametrize("mode, scale", [(0, 2), (wire.MISSING_IS_ZERO, 1)])
def test_a_reported_loss_is_forgiven(tmp_path, op, divisor, mode, scale):
    how = dict(op=op, mode=mode)
    frames = [*chunks(0, range(4), **how), *chunks(1, range(3), **how), *losses(1, [3], **how)]
    switch, answers, _ = replay(tmp_path, [*handshake(), *frames])
    check_results(answers, [0, 1, 2], [3], scale, divisor)
    assert (switch["forgiven"], requests(1, answers), drops(switch)) == (1, set(), {})


@pytest.mark.parametrize(
    "sent, flags, forgiven",
    [([1, 2, 3], wire.FORGIVABLE, [0]), ([1, 2], wire.FORGIVABLE, []), ([1, 2, 3], 0, [])],
    ids=["three behind", "only two behind, or still to come", "not forgivable"],
)
def test_a_gap_is_forgiven_unasked(tmp_path, sent, flags, forgiven):
    frames = [*handshake(), *chunks(0, range(4)), *chunks(1, sent, flags)]
    switch, answers, _ = replay(tmp_path, frames)
    check_results(answers, sent, forgiven)
    assert (switch["forgiven"], drops(switch)) == (len(forgiven), {})


@pytest.mark.parametrize(
    "claims, refusals",
    [
        (losses(1, [0, 1]), {}),
        (losses(1, [0, 0, 1, 1, 1]), {}),
        (losses(1, [0, 1], flags=wire.FORGIVABLE), {}),
        ([*losses(1, [0], tenant_id=4), *losses(1, [0, 1])], {"malformed": 1}),
        (
            [*losses(1, [0]), *losses(1, [1], tolerance=10**9 - 1), *losses(1, [1])],
            {"mismatch": 1},
        ),
        (
            [*losses(1, [0]), *losses(1, [1], collective=FIRST_NUMBER + 1), *losses(1, [1])],
            {"mismatch": 1},
        ),
        # The chunk that comes after its result must not win the budget back.
        ([*losses(1, [0]), *chunks(1, [0]), *losses(1, [1])], {"duplicate": 1}),
    ],
    ids=["plainly", "again", "a flag", "a tenant", "a tolerance", "a collective", "a refund"],
)
def test_a_loss_beyond_the_budget_is_asked_for_whatever_is_claimed(tmp_path, claims, refusals):
    frames = [*handshake(), *chunks(0, range(4)), *claims, *chunks(1, [2, 3])]
    switch, answers, _ = replay(tmp_path, frames)
    check_results(answers, [2, 3], [0])
    assert (switch["forgiven"], drops(switch)) == (1, refusals)
    assert (requests(0, answers), requests(1, answers)) == (set(), {1})


def test_a_forgiven_chunk_that_comes_in_time_is_added_and_costs_nothing(tmp_path):
    late = [*losses(1, [0]), *chunks(1, [0, 1, 2]), *losses(1, [3])]
    switch, answers, _ = replay(tmp_path, [*handshake(), *late, *chunks(0, range(4))])
    check_results(answers, [0, 1, 2], [3])
    assert (switch["forgiven"], requests(1, answers), drops(switch)) == (1, set(), {})


def test_a_chunk_that_all_ranks_lose_is_asked_of_the_last(tmp_path):
    switch, answers, _ = replay(tmp_path, [*handshake(), *losses(1, [0]), *losses(0, [0])])
    assert (requests(0, answers), requests(1, answers)) == ({0}, set())
    assert switch["chunks_aggregated"] == 0


def run_lossy_workers(folder, inside, tolerance, doomed):
    """Rank 1 loses the doomed chunks. Each rank reads inR and writes outR."""
    program = [*inside, sys.executable, Path(__file__).with_name("scapy_lossy_worker.py"), "worker"]

    def worker(rank, *lose):
        files = folder / f"in{rank}", folder / f"out{rank}"
        return started(*program, *map(str, (rank, 2, tolerance, *files, *lose)))

    with worker(0) as careful, worker(1, *doomed) as careless:
        assert (careful.wait(90), careless.wait(90)) == (0, 0)
        return json.load(careful.stdout), json.load(careless.stdout)


# The budget is 3 of 40 chunks. Two lanes get 2 and 1 of that, and the odd chunks are on the second.
@pytest.mark.parametrize("lanes, forgiven", [(1, [3, 5, 20]), (2, [3, 20, 30])])
def test_a_live_worker_is_forgiven_its_budget_and_resends_the_rest(
    tmp_path, inside, lanes, forgiven
):
    doomed = [3, 5, 20, 30, 38, 39]
    inputs = np.random.default_rng(4).integers(-1000, 1000, (2, 40, 256)).astype("float32")
    for rank in RANKS:
        inputs[rank].tofile(tmp_path / f"in{rank}")
    (tmp_path / "fabric.toml").write_text(LIVE_FABRIC.format(lanes=lanes))
    with node_up(tmp_path, "s0", inside=inside):
        careful, careless = run_lossy_workers(tmp_path, inside, 0.09, doomed)
        assert Fabric(tmp_path).switch()["forgiven"] == len(forgiven)
    resent = sorted(set(doomed) - set(forgiven))
    assert careful == dict(asked_for=[], left_out=[], short=forgiven)
    assert careless == dict(asked_for=resent, left_out=forgiven, short=forgiven)
    expected = sum(inputs)
    expected[forgiven] = 2 * inputs[0, forgiven]
    for rank in RANKS:
        assert (tmp_path / f"out{rank}").read_bytes() == expected.tobytes()

"""Loss tolerance between real processes. The ranks check the bound and every result."""

import collections
import json
import signal
import time

import pytest
from harness import ALL_FAULTS, fabric_up, rank_program, weir

RANKS = 4
PLACES = ["switch", "sharded", "server"]
# Chunks of 1 KiB, so that a small tensor has many.
SMALL_CHUNKS = ["--mtu", 1500]


def program(name, *arguments):
    return ["--", *rank_program(name, *arguments, file="tolerance_ranks.py")]


def total_of(lines):
    total = collections.Counter()
    for line in lines:
        total.update(json.loads(line))
    return total


@pytest.fixture
def run(tmp_path):
    """Runs ranks on a new fabric. Returns their tally, with the chunks that agents `resent`."""

    def run_ranks(place, options, command):
        report = tmp_path / "report"
        launch = ["-n", RANKS, "--aggregators", place, "--seed", 7, "--report", report]
        lines = weir("run", *launch, *options, *command).stdout.splitlines()
        assert len(lines) == RANKS
        tally, status = total_of(lines), json.loads(report.read_text())
        switches, hosts = list(status["switches"].values()), list(status["hosts"].values())
        roots = switches if place == "switch" else hosts
        assert sum(node["forgiven"] for node in roots) == tally["forgiven"]
        assert not any(node["slots_in_use"] for node in switches + hosts)
        tally["resent"] = sum(host["retransmits"] for host in hosts)
        return tally

    return run_ranks


@pytest.mark.parametrize(
    "place, options, block_bytes",
    [
        ("switch", ["--loss", "5%"], 100_004),
        ("switch", [*ALL_FAULTS, *SMALL_CHUNKS, "--vdev", "memif"], 40_004),
        ("sharded", ["--loss", "5%", *SMALL_CHUNKS], 40_004),
        ("server", ["--loss", "5%", *SMALL_CHUNKS], 40_004),
    ],
)
def test_results_are_those_of_the_ranks_that_were_not_left_out(run, place, options, block_bytes):
    tally = run(place, options, program("every_kind", 0.1, block_bytes))
    assert tally["trials"] == RANKS * 48
    # Each collective, `missing` and op; and each type and kind of memory.
    kinds = {name: forgiven for name, forgiven in tally.items() if " " in name}
    assert len(kinds) == 12 + 4 and all(kinds.values()), kinds


def test_float16_and_float64(run):
    tally = run("switch", ["--loss", "5%", *SMALL_CHUNKS], program("other_types", 0.1, 30_001))
    assert tally["float16 shared"] > 0 and tally["float64 shared"] > 0


@pytest.mark.parametrize("place", PLACES)
def test_loss_far_above_the_tolerance_is_sent_again(run, place):
    tally = run(place, ["--loss", "15%", *SMALL_CHUNKS], program("repeat", 0.02, 52_000, 3))
    # A lane that ends in a rank's own agent loses nothing, and its part of the budget is left.
    assert tally["forgiven"] > tally["budget"] / 2 and tally["resent"] > 3 * tally["budget"]


def test_loss_within_the_tolerance_is_hardly_sent_again(run):
    tally = run("switch", ["--loss", "2%", *SMALL_CHUNKS], program("repeat", 0.2, 200_000, 3))
    assert 0.01 < tally["forgiven"] / tally["chunks"] < 0.03
    assert tally["resent"] < tally["forgiven"] / 4


@pytest.mark.parametrize("place", ["switch", "sharded"])
def test_bursts(run, place):
    options = ["--loss", "5%", "--burst", 8, *SMALL_CHUNKS]
    tally = run(place, options, program("repeat", 0.05, 52_000, 6))
    assert tally["forgiven"] > 0 and tally["resent"] > 0
    # Sharding puts a chunk's neighbours on other lanes, which are sent at other times.
    assert place == "sharded" or (tally["spent"] and tally["neighbours"] > tally["forgiven"] / 2)


@pytest.mark.parametrize("place", ["switch", "sharded"])
def test_a_last_chunk_is_forgiven_though_none_follows_it(run, place):
    tally = run(place, ["--loss", "10%", *SMALL_CHUNKS], program("repeat", 0.9, 2000, 45))
    assert tally["tails"] > 0


def test_a_tensor_too_small_for_a_budget_is_exact(run):
    tally = run("switch", ["--loss", "10%"], program("repeat", 0.2, 100, 21))
    assert tally["budget"] == tally["forgiven"] == 0 and tally["resent"] > 0


@pytest.mark.parametrize("place", ["switch", "sharded"])
def test_many_in_flight_with_different_tolerances(run, place):
    tally = run(place, ["--loss", "5%", *SMALL_CHUNKS], program("in_flight", 15_000, 80))
    assert tally["forgiven"] > 0 and tally["spent"] > 0


@pytest.mark.parametrize("flow_control", ["pfc", "lossy"])
def test_the_bound_holds_under_other_flow_control(run, flow_control):
    options = ["--loss", "5%", "--flow-control", flow_control, *SMALL_CHUNKS]
    assert run("switch", options, program("repeat", 0.05, 52_000, 6))["forgiven"] > 0


@pytest.mark.parametrize("place", PLACES)
def test_a_late_rank_is_waited_for(fabric, place):
    done = fabric.run("--aggregators", place, *program("late_rank", 200_000))
    tally = total_of(done.stdout.splitlines())
    assert tally["budget"] > 0 and tally["forgiven"] == 0


def test_a_late_rank_loses_only_what_the_network_lost(run):
    tally = run("switch", ["--loss", "2%", *SMALL_CHUNKS], program("late_rank", 100_000))
    assert 0.01 < tally["forgiven"] / tally["chunks"] < 0.03


@pytest.mark.parametrize("place", ["switch", "sharded"])
def test_a_node_that_stalls_is_waited_for(place, tmp_path):
    command = ["--aggregators", place, *program("until_told", tmp_path / "stop")]
    with fabric_up(tmp_path / "fabric", "-n", 3) as fabric, fabric.launch(*command) as job:
        assert job.lines(3) == ["running"] * 3
        for node in ("h1", "s0", "h2"):
            time.sleep(0.1)
            fabric.kill(node, signal.SIGSTOP)
            time.sleep(0.2)
            fabric.kill(node, signal.SIGCONT)
        (tmp_path / "stop").touch()
        tally = total_of(job.lines(3))
    assert tally["chunks"] > 0 and tally["forgiven"] == 0


def test_a_report_outlives_its_request_and_its_communicator():
    options = ["-n", 3, "--loss", "5%", "--seed", 7, *SMALL_CHUNKS]
    assert weir("run", *options, *program("lifetimes", 50_000)).stdout == "ok\n" * 3


@pytest.mark.parametrize("place", ["switch", "sharded"])
@pytest.mark.parametrize(
    "odd, shown",
    [
        ({"tolerance": 0.03}, ", tolerance=0.03, missing=rescale"),
        ({"tolerance": 0}, ""),
        ({"missing": "zero"}, ", tolerance=0.02, missing=zero"),
    ],
)
def test_ranks_that_differ_all_learn_so(fabric, place, odd, shown):
    done = fabric.run("--aggregators", place, *program("disagree", json.dumps(odd)), status=3)
    call = "allreduce(count=500000, float32, sum{})"
    usual = call.format(", tolerance=0.02, missing=rescale")
    text = f"collective 0: ranks 0, 2 called {usual}; rank 1 called {call.format(shown)}"
    assert done.stdout.splitlines() == [f"MISMATCH: ranks disagree on {text}"] * 3


def test_refusals(fabric):
    assert fabric.run(*program("refusals")).stdout == "ok\n" * 3

"""Deep trees over real switch processes, and jobs that outlive them.

tests/sim/failover_test.cc bounds the times, on a clock that no other load can slow.
"""

import os
import signal

import pytest
from harness import ROOT, VDEVS, descendants, fabric_up, rank_program, wait_until, weir

LEAF_SPINE = ROOT / "config/leaf-spine.toml"
SPINES = ["spine0", "spine1"]


def aggregated(fabric, node):
    return fabric.status()["switches"][node]["chunks_aggregated"]


def completed(fabric):
    return fabric.status()["hosts"]["h0"]["clients"][0]["collectives"]


@pytest.mark.parametrize("node", SPINES)
@pytest.mark.parametrize("vdev, cores", [*[(vdev, 1) for vdev in VDEVS], ("virtio", 2)])
def test_a_job_outlives_a_switch_that_aggregates_for_it(vdev, cores, node, tmp_path):
    stop = tmp_path / "stop"
    options = ["--fabric", LEAF_SPINE, "--vdev", vdev, "--cores", cores]
    with fabric_up(tmp_path / "f", *options) as fabric:
        with fabric.launch("--", *rank_program("loop", stop)) as job:
            job.lines(4)
            wait_until(lambda: all(aggregated(fabric, each) > 100 for each in SPINES))
            fabric.kill(node)
            before = completed(fabric)
            wait_until(lambda: completed(fabric) > before + 2)
            wait_until(lambda: fabric.status()["switches"][node].get("down"))
            weir("up", "--dir", fabric.dir, "--restart", node)
            wait_until(lambda: aggregated(fabric, node) > 100)
            stop.touch()
            assert job.lines(4) == ["ok"] * 4


def test_every_type_is_right_in_deep_trees_under_loss():
    options = ["--fabric", LEAF_SPINE, "--loss", "2%", "--reorder", "2%"]
    bench = ["weir", "bench", "-b", "6", "-e", "1M", "-f", "50", "-d", "all", "-n", "1", "-w", "0"]
    assert "float16" in weir("run", *options, "--", *bench).stdout


def test_a_job_outlives_the_moves_that_others_cause(tmp_path):
    stop = tmp_path / "stop"
    with fabric_up(tmp_path / "f", "--fabric", LEAF_SPINE, "--pool", "64KiB") as fabric:
        with fabric.launch("--", *rank_program("loop", stop)) as job:
            job.lines(4)
            first = fabric.switch()["jobs"][0]["plan"]["epoch"]
            for tenant in ["a", "b"]:
                fabric.run("--tenant", tenant, "--", "weir", "bench", "-b", "1M", "-e", "1M")
            assert fabric.switch()["jobs"][0]["plan"]["epoch"] > first
            stop.touch()
            assert job.lines(4) == ["ok"] * 4


def test_a_rank_that_stops_in_mid_collective_keeps_no_slots_from_others(tmp_path):
    """Ordinary memory is copied in by the rank itself, so a stopped one stalls its job."""
    bench = ["--", "weir", "bench", "-b", "64M", "-e", "64M", "-w", "0", "--memory", "ordinary"]
    with fabric_up(tmp_path / "f", "-n", 2, "--pool", "256KiB", "--rate", "2Gb/s") as fabric:
        with fabric.launch(*bench, "-n", 1) as job:
            wait_until(lambda: aggregated(fabric, "s0") > 100)
            rank = descendants(job.process.pid)[-1]
            os.kill(rank, signal.SIGSTOP)
            try:
                fabric.run(*bench, "-n", 1)
                assert fabric.switch()["takebacks"] > 0
            finally:
                os.kill(rank, signal.SIGCONT)
            assert job.process.wait(timeout=60) == 0


def test_all_ranks_learn_what_is_unreachable_when_no_path_remains(tmp_path):
    with fabric_up(tmp_path / "f", "--fabric", LEAF_SPINE) as fabric:
        with fabric.launch("--", *rank_program("loop", tmp_path / "stop")) as job:
            job.lines(4)
            for spine in SPINES:
                fabric.kill(spine)
            lines = job.lines(4)
    named = [line.partition("cannot be reached by ")[2] for line in lines]
    assert sorted(named) == ["ranks 0-1"] * 2 + ["ranks 2-3"] * 2, lines

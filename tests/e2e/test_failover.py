"""Deep trees over real switch processes, and jobs that outlive them."""

import time

import pytest
from harness import ROOT, VDEVS, fabric_up, rank_program, wait_until, weir

LEAF_SPINE = ROOT / "config/leaf-spine.toml"
SPINES = ["spine0", "spine1"]


def aggregated(fabric, node):
    return fabric.status()["switches"][node]["chunks_aggregated"]


def completed(fabric):
    return fabric.status()["hosts"]["h0"]["clients"][0]["collectives"]


@pytest.mark.parametrize("node", SPINES)
@pytest.mark.parametrize("vdev", VDEVS)
def test_a_job_outlives_a_switch_that_aggregates_for_it(vdev, node, tmp_path):
    stop = tmp_path / "stop"
    with fabric_up(tmp_path / "f", "--fabric", LEAF_SPINE, "--vdev", vdev) as fabric:
        with fabric.launch("--", *rank_program("loop", stop)) as job:
            job.lines(4)
            wait_until(lambda: all(aggregated(fabric, each) > 100 for each in SPINES))
            fabric.kill(node)
            start, before = time.monotonic(), completed(fabric)
            wait_until(lambda: completed(fabric) > before + 2)
            print(f"results flowed again after {time.monotonic() - start:.2f} s")
            assert time.monotonic() - start < 2
            wait_until(lambda: fabric.status()["switches"][node].get("down"))
            weir("up", "--dir", fabric.dir, "--restart", node)
            wait_until(lambda: aggregated(fabric, node) > 100)
            stop.touch()
            assert job.lines(4) == ["ok"] * 4


def test_every_type_is_right_in_deep_trees_under_loss():
    options = ["--fabric", LEAF_SPINE, "--loss", "2%", "--reorder", "2%"]
    bench = ["weir", "bench", "-b", "6", "-e", "1M", "-f", "50", "-d", "all", "-n", "1", "-w", "0"]
    assert "float16" in weir("run", *options, "--", *bench).stdout

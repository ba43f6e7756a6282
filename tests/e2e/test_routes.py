"""Fabrics with several paths between their hosts. tests/sim/routes_test.cc bounds the times."""

import pytest
from harness import ROOT, VDEVS, fabric_up, rank_program, wait_until, weir

LEAF_SPINE = ROOT / "config/leaf-spine.toml"


@pytest.mark.parametrize("vdev", VDEVS)
def test_a_job_outlives_a_spine_that_forwards_it_and_uses_it_again(vdev, tmp_path):
    stop = tmp_path / "stop"
    # With no pools in switches, agents aggregate, and their lanes cross both spines.
    options = ["--fabric", LEAF_SPINE, "--vdev", vdev, "--pool", "0B"]
    with fabric_up(tmp_path / "f", *options) as fabric:

        def forwarded():
            return fabric.status()["switches"]["spine1"]["forwarded"]

        def completed():
            return fabric.status()["hosts"]["h0"]["clients"][0]["collectives"]

        with fabric.launch("--", *rank_program("loop", stop)) as job:
            job.lines(4)
            wait_until(lambda: forwarded() > 1000)
            fabric.kill("spine1")
            before = completed()
            wait_until(lambda: completed() > before + 2)

            down = [link["ends"] for link in fabric.status()["hosts"]["h3"]["links_down"]]
            assert down == [["leaf0", "spine1"], ["leaf1", "spine1"]]
            assert "link down" in weir("status", "--dir", fabric.dir).stdout

            weir("up", "--dir", fabric.dir, "--restart", "spine1")
            wait_until(lambda: forwarded() > 1000)
            assert "link down" not in weir("status", "--dir", fabric.dir).stdout
            stop.touch()
            assert job.lines(4) == ["ok"] * 4

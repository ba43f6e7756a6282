"""Right results, and the same bits on all ranks, between real processes on DPDK devices."""

import json
import re
import sys

import pytest
from harness import ALL_FAULTS, ROOT, VDEVS, fabric_up, rank_program, wait_until, weir

PAYLOADS = {1500: 1024, 9000: 8192}


def agreed_line(done, ranks):
    lines = done.stdout.splitlines()
    assert len(lines) == ranks and len(set(lines)) == 1, done.stdout
    return lines[0]


@pytest.mark.parametrize("faults", [[], ALL_FAULTS], ids=["clean", "faults"])
@pytest.mark.parametrize("ranks", [1, 2, 3, 8, 16])
@pytest.mark.parametrize("vdev", VDEVS)
def test_every_type_op_and_count(vdev, ranks, faults, tmp_path):
    # Each number of ranks meets both MTUs, with and without faults, on one vdev or the other.
    mtu = 1500 if (vdev == "memif") == bool(faults) else 9000
    options = ["-n", ranks, "--vdev", vdev, "--mtu", mtu, "--report", tmp_path / "report", *faults]
    agreed_line(weir("run", *options, "--", *rank_program("everything", PAYLOADS[mtu])), ranks)

    report = json.loads((tmp_path / "report").read_text())
    switch = report["switches"]["s0"]
    # Wire numbers wrap after 256 chunks and packets.
    assert switch["chunks_aggregated"] > 512
    assert (switch["slots_in_use"], switch["slots_committed"], switch["jobs"]) == (0, 0, [])
    for node in (switch, report["hosts"]["h0"]):
        injected = [node["drops"][name] for name in ("injected_loss", "bad_icrc", "duplicate")]
        assert all(injected) if faults else not any(injected[:2])
        assert node["retransmits"] > 0 or not faults


def test_reproducible_bits_survive_faults_a_tiny_pool_and_another_vdev():
    def bits(reproducible, *options):
        command = rank_program("digest_of_sum", reproducible)
        return agreed_line(weir("run", "-n", 5, *options, "--", *command), 5)

    expected = bits("yes")
    assert bits("yes", *ALL_FAULTS, "--seed", 1) == expected
    assert bits("yes", *ALL_FAULTS, "--seed", 2, "--pool", "16KiB") == expected
    assert bits("yes", "--vdev", "memif", "--mtu", 1500) == expected
    assert bits("no", *ALL_FAULTS) != expected


def test_nan_inf_and_wide_accumulation(fabric):
    assert agreed_line(fabric.run("--", *rank_program("specials")), 3) == "ok"


@pytest.mark.parametrize("vdev", VDEVS)
def test_two_jobs_in_a_pool_too_small_for_both_windows(vdev, tmp_path):
    command = ["--", *rank_program("loop", tmp_path / "stop")]
    with fabric_up(tmp_path / "f", "-n", 2, "--pool", "128KiB", "--vdev", vdev) as fabric:
        with fabric.launch(*command) as one, fabric.launch("--tenant", "t", *command) as other:

            def both_are_far():
                switch = fabric.switch()
                assert sum(job["chunks_granted"] for job in switch["jobs"]) <= 16
                assert switch["slots_in_use"] <= switch["slots_committed"] <= 16
                return [job["collectives"] > 100 for job in switch["jobs"]] == [True, True]

            wait_until(both_are_far, 60)
            (tmp_path / "stop").touch()
            assert one.lines(4)[2:] == other.lines(4)[2:] == ["ok", "ok"]


def test_lanes_a_forwarding_switch_and_two_ranks_on_a_host(tmp_path):
    options = ["--fabric", ROOT / "config/shared-rack.toml", "--report", tmp_path / "report"]
    for program in (["everything", 8192], ["in_flight"]):
        agreed_line(weir("run", *options, "--", *rank_program(*program)), 3)
    edge = json.loads((tmp_path / "report").read_text())["switches"]["edge"]
    assert edge["forwarded"] > 500 and edge["chunks_aggregated"] == 0


def test_training_learns_and_the_switch_sums_every_gradient(tmp_path):
    train = [sys.executable, ROOT / "examples/fashion_mnist.py", "--epochs", 1]
    done = weir("run", "-n", 4, "--report", tmp_path / "report", "--", *train)
    found = re.search(r"accuracy ([\d.]+)%, (\d+) all-reduces of (\d+) bytes", done.stdout)
    assert float(found[1]) > 82
    summed = json.loads((tmp_path / "report").read_text())["switches"]["s0"]["bytes_aggregated"]
    # The rest is the count of steps and the tally of right answers.
    assert summed == int(found[2]) * int(found[3]) + 8 + 16


@pytest.mark.huge
def test_a_count_past_two_billion():
    assert agreed_line(weir("run", "-n", 2, "--", *rank_program("past_two_billion")), 2) == "ok"

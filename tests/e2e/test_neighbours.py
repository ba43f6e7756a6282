"""Idle groups and readers of the status harm no working job."""

import concurrent.futures
import contextlib
import json
import signal
import socket
import time

import pytest
from harness import ROOT, fabric_up, rank_program

BENCH = "weir bench -b 1M -e 1M -n 2 -w 0".split()


@contextlib.contextmanager
def idle_groups(fabric, count, folder):
    command = rank_program("idle_groups", count, folder / "go", file="neighbour_ranks.py")
    with fabric.launch("-n", 2, "--", *command) as job:
        assert [line[0] for line in job.lines(2, seconds=120)] == ["0", "1"]
        yield
        (folder / "go").touch()
        assert job.lines(2, seconds=120) == ["ok", "ok"]


def test_more_groups_than_the_pools_hold_can_all_call_at_once(tmp_path):
    with fabric_up(tmp_path / "f", "--pool", "256KiB") as fabric:
        command = rank_program("idle_groups", 400, tmp_path, file="neighbour_ranks.py")
        assert fabric.run("-n", 4, "--", *command).stdout.endswith("ok\n" * 4)


def test_a_thousand_idle_groups_leave_the_switch_to_another_tenant(tmp_path):
    with fabric_up(tmp_path / "f") as fabric, idle_groups(fabric, 1020, tmp_path):
        # After a stall, all their heartbeats are due at once.
        fabric.kill("h1", signal.SIGSTOP)
        time.sleep(0.5)
        fabric.kill("h1", signal.SIGCONT)
        for place in ("auto", "switch", "sharded"):
            fabric.run("--tenant", "other", "--aggregators", place, "--", *BENCH)
        assert "parked" in {job["state"] for job in fabric.switch()["jobs"]}


@pytest.mark.parametrize("pool", ["256KiB", "8MiB"])
def test_reproducible_bits_depend_on_no_neighbour_and_no_switch(tmp_path, pool):
    def check():
        assert fabric.run("-n", 12, "--", *rank_program("sum_by_host", 4)).stdout == "ok\n" * 12

    options = ["--fabric", ROOT / "config/leaf-spine.toml", "--pool", pool]
    with fabric_up(tmp_path / "f", *options) as fabric:
        check()
        with idle_groups(fabric, 40, tmp_path):
            check()
        fabric.kill("spine1")
        check()


def connect(fabric, node):
    reader = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    reader.connect(str(fabric.dir / f"{node}.status"))
    return reader


def read_until(fabric, node, deadline):
    """Returns the last status."""
    while True:
        with connect(fabric, node) as reader:
            text = b"".join(iter(lambda: reader.recv(1 << 16), b""))
        if time.monotonic() > deadline:
            return json.loads(text)


def test_many_readers_of_the_status_fail_no_job(tmp_path):
    with contextlib.ExitStack() as stack:
        fabric = stack.enter_context(fabric_up(tmp_path / "f"))
        stack.enter_context(idle_groups(fabric, 200, tmp_path))
        job = stack.enter_context(fabric.launch("--", *rank_program("loop", tmp_path / "stop")))
        job.lines(2)
        for _ in range(50):
            stack.enter_context(connect(fabric, "s0"))
        # For longer than a node may be silent.
        deadline, nodes = time.monotonic() + 5, ["s0"] * 16 + ["h0"] * 16
        with concurrent.futures.ThreadPoolExecutor(len(nodes)) as pool:
            statuses = list(pool.map(lambda node: read_until(fabric, node, deadline), nodes))
        assert [len(status["jobs"] or status["clients"]) for status in statuses] == [202] * 32
        (tmp_path / "stop").touch()
        assert job.lines(2) == ["ok", "ok"]

"""Overlapping calls, stalled agents, forks and the shared heap."""

import pytest
from harness import fabric_up, rank_program


def program(name, *arguments):
    return rank_program(name, *arguments, file="buffer_ranks.py")


@pytest.mark.parametrize(
    "name",
    ["chained_collectives", "chained_messages", "a_held_call_times_out", "the_root_only_reads"]
    + ["forks", "the_heap"],
)
def test_buffers(fabric, name):
    assert fabric.run("--", *program(name)).stdout == "ok\n" * 3


def test_held_calls_go_on_unattended(fabric, tmp_path):
    assert fabric.run("--", *program("held_calls_go_on_unattended", tmp_path)).stdout == "ok\n" * 3


@pytest.mark.parametrize(
    "name",
    [f"after_a_stalled_call {call}" for call in ("allreduce", "send", "recv")]
    + ["another_call_on_a_revoked_buffer", "a_region_that_the_agent_is_not_told_of"],
)
def test_a_stalled_agent(tmp_path, name):
    with fabric_up(tmp_path / "f", "-n", 1, "--cores", 2) as fabric:
        assert fabric.run("--", *program(*name.split())).stdout == "ok\n"

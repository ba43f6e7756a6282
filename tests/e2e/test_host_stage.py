"""Ranks that share a host, and so add and exchange in shared memory."""

import json
import os
import random
import signal
import time

import pytest
from harness import ALL_FAULTS, ENVIRONMENT, fabric_up, rank_program, stat_fields, wait_until, weir

# Each host's ranks.
SHAPES = {"one host": [4], "three hosts": [3, 1, 2]}


def fabric_file(folder, ranks):
    hosts = ", ".join(f"{{name = 'h{i}', ranks = {count}}}" for i, count in enumerate(ranks))
    (folder / "fabric.toml").write_text(f"switch = [{{name = 's0'}}]\nhost = [{hosts}]")
    return folder / "fabric.toml"


def program(name, *arguments, file="host"):
    return rank_program(name, *arguments, file=f"{file}_ranks.py" if file else "ranks.py")


@pytest.fixture(scope="module", params=SHAPES)
def hosts(request, tmp_path_factory):
    folder, ranks = tmp_path_factory.mktemp("hosts"), SHAPES[request.param]
    with fabric_up(folder / "f", "--fabric", fabric_file(folder, ranks)) as fabric:
        fabric.size = sum(ranks)
        yield fabric


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    with fabric_up(folder / "f", "--fabric", fabric_file(folder, [3])) as fabric:
        yield fabric


@pytest.mark.sanitizable
@pytest.mark.parametrize("memory", ["shared", "ordinary"])
@pytest.mark.parametrize("collective", ["allreduce", "reduce_scatter", "allgather", "alltoall"])
def test_bench_finds_no_wrong_element(hosts, collective, memory):
    flags = f"-b 1001 -e 701001 -i 700000 -d all -n 1 -w 0 --memory {memory}".split()
    lines = hosts.run("--", "weir", "bench", "--collective", collective, *flags).stdout.splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert [(row[8], row[12]) for row in rows] == [("0", "0")] * (2 * 12)


@pytest.mark.parametrize(
    "command",
    [
        program("every_collective", 8192, file="collective"),
        *[program(name, file="") for name in ("specials", "extreme_means", "in_flight")],
        *[program(name, file="buffer") for name in ("chained_collectives", "chained_messages")],
        program("overlapping_groups", file="collective"),
        program("the_root_only_reads", file="buffer"),
        *map(program, ["with_odd_rounding", "long_and_unaligned"]),
    ],
    ids=lambda command: command[2],
)
def test_calls_are_right(hosts, command):
    assert hosts.run("--", *command).stdout == "ok\n" * hosts.size


def test_all_ranks_get_the_same_bits_in_every_type_and_op(hosts):
    digests = hosts.run("--", *program("everything", 8192, file="")).stdout.split()
    assert len(digests) == hosts.size and len(set(digests)) == 1


@pytest.mark.parametrize("stages", ["auto", "flat"])
def test_calls_are_right_under_faults_with_small_frames(stages, tmp_path):
    options = ["--fabric", fabric_file(tmp_path, [2, 2]), "--mtu", 1500, "--stages", stages]
    command = program("every_collective", 1024, file="collective")
    assert weir("run", *options, *ALL_FAULTS, "--", *command).stdout == "ok\n" * 4


@pytest.mark.parametrize(
    "name, file", [("progress_without_calls", ""), ("small_calls_go_on_unattended", "host")]
)
def test_calls_go_on_unattended(hosts, name, file, tmp_path):
    done = hosts.run("--", *program(name, tmp_path, file=file))
    assert done.stdout == "ok\n" * hosts.size


@pytest.mark.parametrize(
    "command",
    [
        *map(program, ["without_the_agent", "with_fresh_regions", "keeps_its_buffer_shared"]),
        program("many_messages", file="collective"),
        program("forks", file="buffer"),
    ],
    ids=lambda command: command[2],
)
def test_on_one_host(host, command):
    assert host.run("--", *command).stdout == "ok\n" * 3


def test_the_status_counts_what_the_ranks_did_without_packets(tmp_path):
    options = ["--fabric", fabric_file(tmp_path, [2]), "--report", tmp_path / "report"]
    weir("run", *options, "--", *program("known_amounts", file="collective"))
    host = json.loads((tmp_path / "report").read_text())["hosts"]["h0"]
    assert host["bytes_by_path"] == {"switch": 0, "agents": 2 * 8000, "direct": 4 * 80}
    assert host["agent_bytes_by_reason"]["one_host"] == 2 * 8000
    assert (host["bytes_aggregated"], host["chunks_sent"]) == (8000, 0)


def test_the_status_shows_whom_a_job_waits_for(hosts):
    def waits():
        return [job["waiting_for"] for job in hosts.switch()["jobs"] if job["state"] == "running"]

    with hosts.launch("--", *program("late", 60, file="")):
        wait_until(lambda: [hosts.size - 1] in waits())


def test_a_mismatch_within_a_host_is_named(hosts):
    lines = hosts.run("--", *program("disagree", "count", file=""), status=3).stdout.splitlines()
    assert len(lines) == hosts.size and len(set(lines)) == 1
    assert lines[0].startswith("MISMATCH: ranks disagree on collective 0: ranks 0, 2")
    assert lines[0].endswith("; rank 1 called allreduce(count=5001, float32, sum)")


def test_a_timeout_names_the_rank_that_never_called(hosts):
    done = hosts.run("--", *program("late", 3, 0.5, file=""), status=3)
    last = f"rank {hosts.size - 1} (on h{0 if hosts.size == 4 else 2})"
    assert done.stdout.count(f"{last} never called it\n") == hosts.size


def test_a_timeout_names_the_rank_that_was_stopped_in_the_call(hosts):
    with hosts.launch("--", *program("stops_in_a_call", 1)) as job:
        pid = int(job.line())
        lines = job.lines(hosts.size - 1)
        os.kill(pid, signal.SIGCONT)
        lines.append(job.line())
    assert all(line.endswith("rank 1 (on h0) called it but did not keep up") for line in lines)


@pytest.mark.parametrize(
    "name, words",
    [
        (
            "messages_disagree",
            "MISMATCH: ranks disagree on the message from rank 0 to rank 1 with tag 5: "
            "rank 0 sends (count=10, float64), but rank 1 expects (count=11, float64)",
        ),
        (
            "message_times_out",
            "TIMEOUT: rank 0 timed out waiting for rank 1 in "
            "the message from rank 1 to rank 0 with tag 5",
        ),
    ],
)
def test_a_failed_message_is_named_to_all(hosts, name, words):
    assert hosts.run("--", *program(name), status=3).stdout.splitlines() == [words] * hosts.size


@pytest.mark.parametrize("way", ["close", "abort", "close with work", "exit"])
def test_no_call_waits_for_a_rank_that_has_left(host, way):
    command = program("every_call", way, file="leaving")
    done = host.run("--", *command, env={**ENVIRONMENT, "WEIR_TIMEOUT": "30s"})
    assert done.stdout == "told\n" * 2


@pytest.mark.parametrize("kind", ["allreduce", "broadcast", "message"])
def test_a_rank_that_resumes_cannot_touch_a_failed_calls_buffer(host, kind, tmp_path):
    done = host.run("-n", 2, "--", *program("after_a_stalled_peer", kind, tmp_path))
    assert done.stdout == "ok\n" * 2


def stop_for_a_moment(pid, chance):
    os.kill(pid, signal.SIGSTOP)
    wait_until(lambda: stat_fields(pid)[0] == "T")
    time.sleep(chance.uniform(0, 0.02))
    os.kill(pid, signal.SIGCONT)
    time.sleep(chance.uniform(0, 0.03))


@pytest.mark.parametrize("seed", range(4))
def test_random_stops_and_kills_give_a_wait_or_an_error_and_never_a_wrong_sum(
    hosts, seed, tmp_path
):
    chance, stop = random.Random(seed), tmp_path / "stop"
    with hosts.launch("--", *program("until_it_fails", stop)) as job:
        pids = [int(line.split()[1]) for line in job.lines(hosts.size)]
        for _ in range(15):
            stop_for_a_moment(chance.choice(pids), chance)
        if seed == 0:
            stop.touch()
            assert job.lines(hosts.size) == ["ok"] * hosts.size
            return
        victim = chance.randrange(hosts.size)
        os.kill(pids[victim], signal.SIGKILL)
        assert all(line.startswith(f"PEER: rank {victim} ") for line in job.lines(hosts.size - 1))

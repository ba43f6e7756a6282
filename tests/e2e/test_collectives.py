"""Every collective, message and group between real processes, wherever the aggregators are."""

import json
import os
import signal

import pytest
from harness import ALL_FAULTS, ROOT, fabric_up, rank_program, wait_until, weir

PLACES = ["switch", "sharded", "server"]


def program(name, *arguments):
    return rank_program(name, *arguments, file="collective_ranks.py")


def asking_for(place, command):
    return ["--", "env", f"WEIR_AGGREGATORS={place}", *command]


def fabric_options(way, ranks, folder):
    if way == "no_switch":
        hosts = ", ".join(f"{{name = 'h{rank}'}}" for rank in range(ranks))
        (folder / "mesh.toml").write_text(f"host = [{hosts}]")
        return ["--fabric", folder / "mesh.toml"]
    return ["-n", ranks, "--pool", "0B" if way == "no_pool" else "8MiB"]


@pytest.mark.parametrize("ranks", [1, 3, 8])
@pytest.mark.parametrize(
    "way, vdev, mtu",
    [
        ("switch", "virtio", 9000),
        ("switch", "memif", 1500),
        ("no_pool", "virtio", 9000),
        ("no_switch", "virtio", 1500),
        ("requested", "memif", 9000),
    ],
)
def test_every_collective_against_numpy_under_faults(way, vdev, mtu, ranks, tmp_path):
    options = [*fabric_options(way, ranks, tmp_path), "--vdev", vdev, "--mtu", mtu, *ALL_FAULTS]
    command = program("every_collective", 8192 if mtu == 9000 else 1024)
    command = asking_for("server" if way == "requested" else "auto", command)
    assert weir("run", *options, "--report", tmp_path / "report", *command).stdout == "ok\n" * ranks

    report = json.loads((tmp_path / "report").read_text())
    nodes = {**report["switches"], **report["hosts"]}
    roots = {"switch": ["s0"], "requested": ["h0"]}.get(way, list(report["hosts"]))
    assert [name for name, node in nodes.items() if node["chunks_aggregated"]] == roots
    assert all(node["slots_in_use"] == node["slots_committed"] == 0 for node in nodes.values())
    for host in report["hosts"].values():
        reasons = [reason for reason, count in host["agent_bytes_by_reason"].items() if count]
        assert reasons == ([] if way == "switch" else [way])
        assert host["drops"]["bad_icrc"] > 0 or ranks == 1


@pytest.mark.parametrize("place", PLACES)
def test_overlapping_groups(fabric, place):
    assert (
        fabric.run("-n", 5, *asking_for(place, program("overlapping_groups"))).stdout == "ok\n" * 5
    )


def test_many_messages(fabric):
    assert fabric.run("--", *program("many_messages")).stdout == "ok\n" * 3


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(
    "what, usual, odd",
    [
        (
            "root",
            "broadcast(count=5000, float32, root=0)",
            "broadcast(count=5000, float32, root=1)",
        ),
        ("kind", "allgather(count=5000, float32)", "barrier()"),
    ],
)
def test_ranks_that_call_different_collectives_or_roots_all_learn_so(
    fabric, place, what, usual, odd
):
    done = fabric.run(*asking_for(place, program("disagree", what)), status=3)
    text = (
        f"MISMATCH: ranks disagree on collective 0: ranks 0, 2 called {usual}; rank 1 called {odd}"
    )
    assert done.stdout.splitlines() == [text] * 3


def test_a_group_does_not_wait_for_a_rank_whose_job_has_failed(fabric):
    done = fabric.run("--", *program("group_of_a_dead_rank"), status=3)
    assert done.stdout == "ABORTED: rank 2 (on h2) aborted the job\n" * 2


def test_a_timeout_names_the_missing_rank_when_agents_aggregate(fabric):
    done = fabric.run(*asking_for("sharded", rank_program("late", 3, 0.5)), status=3)
    assert done.stdout.count("rank 2 (on h2) never called it\n") == 3


def test_a_full_pool_sends_a_job_to_the_agents_and_status_says_so(tmp_path):
    with fabric_up(tmp_path / "f", "-n", 2, "--pool", "16KiB") as fabric:
        fabric.run("--", *program("known_amounts"))
        with fabric.launch("--", *rank_program("idle")) as first:
            first.lines(2)
            with fabric.launch("--", *rank_program("idle")) as second:
                second.lines(2)
                plans = [job["plan"] for job in fabric.switch()["jobs"]]
                text = weir("status", "--dir", fabric.dir).stdout
        host = fabric.status()["hosts"]["h1"]
    assert [(plan["aggregators"], plan.get("reason"), plan.get("roots")) for plan in plans] == [
        ("switch", None, None),
        ("sharded", "pool_full", ["h0", "h1"]),
    ]
    assert host["bytes_by_path"] == {"switch": 8008, "agents": 8, "direct": 2 * 80}
    assert "8 B: the switch's pool was full" in text and "on 2 hosts" in text


def test_status_shows_a_tenants_slots_in_a_static_pool(tmp_path):
    with fabric_up(tmp_path / "f", "-n", 2, "--pools", "static", "--partitions", 4) as fabric:
        with fabric.launch("--tenant", "vision", "--", *rank_program("idle")) as job:
            job.lines(2)
            tenants = fabric.switch()["tenants"]
            text = weir("status", "--dir", fabric.dir).stdout
    held = {"weight": 1, "lanes": 1, "slots_committed": 8, "most_slots": 256}
    assert tenants == {"vision": held}
    assert "s0 vision 1 1 8 256".split() in [line.split() for line in text.splitlines()]


@pytest.mark.parametrize("victim", ["rank", "agent"])
def test_with_no_switch_a_death_is_named_and_frees_all_slots(victim, tmp_path):
    with fabric_up(tmp_path / "f", "--fabric", ROOT / "config/no-switch.toml") as fabric:
        with fabric.launch("--", *rank_program("loop", tmp_path / "never")) as job:
            pid = int(job.lines(3)[2].split()[1])
            os.kill(pid if victim == "rank" else fabric.pid("h2"), signal.SIGKILL)
            lines = job.lines(2 if victim == "rank" else 3)
        assert all(line.startswith("PEER: rank 2 (on h2)") for line in lines[:2])
        if victim == "agent":
            weir("up", "--dir", fabric.dir, "--restart", "h2")
        wait_until(lambda: not any(x["slots_committed"] for x in fabric.status()["hosts"].values()))
        wait_until(lambda: "no link" not in weir("status", "--dir", fabric.dir).stdout)
        fabric.check_usable()

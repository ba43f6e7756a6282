"""Hosts and racks that add their own ranks first, over real devices."""

import json

import pytest
from harness import ALL_FAULTS, ENVIRONMENT, ROOT, VDEVS, fabric_up, rank_program, wait_until, weir

TWO_HOSTS = ROOT / "config/two-hosts.toml"
TENSOR = 2 << 20

# Hosts of 3, 1 and 2 ranks in one rack, and one of 2 in another.
UNEVEN = """
stages = "staged"
switch = [{name = "spine[0-1]"}, {name = "leaf[0-1]", pool = "0B"}]
host = [{name = "h0", ranks = 3}, {name = "h1"}, {name = "h[2-3]", ranks = 2}]
link = [
  {ends = ["leaf[0-1]", "spine0"]}, {ends = ["leaf[0-1]", "spine1"]},
  {ends = ["h[0-2]", "leaf0"]}, {ends = ["h3", "leaf1"], count = 2},
]
"""


@pytest.fixture
def uneven(tmp_path):
    path = tmp_path / "uneven.toml"
    path.write_text(UNEVEN)
    return path


def link_loads(tmp_path, *options, **variables):
    """What each host sent and received, in tensors, during ten all-reduces."""
    report = tmp_path / "report.json"
    run = ["run", "--fabric", TWO_HOSTS, "--report", report, *options]
    program = rank_program("sum_ten_times", TENSOR // 4)
    weir(*run, "--", *program, env={**ENVIRONMENT, **variables})
    hosts = json.loads(report.read_text())["hosts"].values()
    return [host[way] / (10 * TENSOR) for host in hosts for way in ("tx_bytes", "rx_bytes")]


@pytest.mark.parametrize("vdev", VDEVS)
def test_a_host_of_four_ranks_sends_the_tensor_once(vdev, tmp_path):
    loads = link_loads(tmp_path, "--vdev", vdev)
    print(f"links carried {min(loads):.3f} to {max(loads):.3f} times the tensor")
    assert 1 < min(loads) and max(loads) <= 1.1


def test_a_job_can_ask_to_go_flat(tmp_path):
    assert min(link_loads(tmp_path, WEIR_STAGES="flat")) > 4


@pytest.mark.parametrize("pool", [[], ["--pool", "0B"]])
def test_every_collective_is_right_on_uneven_shapes_under_faults(pool, uneven):
    options = ["--fabric", uneven, *pool, *[word.replace("5%", "1%") for word in ALL_FAULTS]]
    sizes = ["-b", "200", "-e", "300K", "-f", "37", "-n", "1", "-w", "0", "-d", "bfloat16"]
    loop = "for c in allreduce reduce reduce_scatter broadcast allgather; do "
    loop += 'WEIR_JOB=$c weir bench --collective $c "$@" || exit; done'
    assert "bfloat16" in weir("run", *options, "--", "sh", "-c", loop, "sh", *sizes).stdout


def test_subgroups_are_staged_too(uneven):
    done = weir("run", "--fabric", uneven, "--", *rank_program("sum_in_groups"))
    assert done.stdout.split() == ["ok"] * 8


def test_stages_outlive_the_switch_above_them(uneven, tmp_path):
    stop = tmp_path / "stop"
    with fabric_up(tmp_path / "f", "--fabric", uneven) as fabric:
        with fabric.launch("--", *rank_program("loop", stop)) as job:
            job.lines(8)
            assert fabric.switch()["jobs"][0]["plan"]["staged"]
            assert "staged" in weir("status", "--dir", fabric.dir).stdout
            fabric.kill("spine0")
            wait_until(lambda: fabric.status()["switches"]["spine1"]["jobs"])
            stop.touch()
            assert job.lines(8) == ["ok"] * 8


def test_the_plan_shows_stages_and_times():
    command = ["plan", ROOT / "config/192-ranks.toml", "--pool", "0B"]
    job = json.loads(weir(*command, "--json").stdout)["jobs"]["job0"]
    stages = [(stage["level"], stage["senders"], stage["runs_on"]) for stage in job["stages"]]
    assert stages == [("host", 4, "shared memory"), ("rack", 8, "agents"), ("fabric", 6, "agents")]
    assert job["times"][-1]["staged_seconds"] < job["times"][-1]["flat_seconds"]
    assert "rack: reduce-scatter and all-gather of 8 in agents" in weir(*command).stdout
    assert "agent of h0" in weir(*command, "--dot").stdout
    assert not json.loads(weir(*command, "--json", "--stages", "flat").stdout)["jobs"]["job0"][
        "staged"
    ]


def test_ranks_must_agree_on_stages(fabric):
    script = '[ "$RANK" = 1 ] && export WEIR_STAGES=flat; exec weir bench -b 8 -e 8'
    assert "check WEIR_STAGES" in fabric.run("--", "sh", "-c", script, status=1).stderr

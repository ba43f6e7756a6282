"""Several packet cores in each daemon."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness import ALL_FAULTS, BUILD, VDEVS, fabric_up, rank_program, weir

BENCH = "weir bench -b 128 -e 4M -f 32 -n 3 -w 0".split()
# A capture below this is whole however slow the disk is.
MOST_UNWRITTEN_BYTES = 64 << 20


def report_of(tmp_path, *options, memory="shared", bench=BENCH):
    """The bench checks every element, and fails if one is wrong."""
    weir("run", *options, "--report", tmp_path / "report", "--", *bench, "--memory", memory)
    report = json.loads((tmp_path / "report").read_text())
    return {**report["switches"], **report["hosts"]}


def fabric_file(tmp_path, switch, hosts):
    text = f'[[switch]]\nname = "s0"\n{switch}\n'
    text += "".join(f'[[host]]\nname = "h{i}"\n{host}\n' for i, host in enumerate(hosts))
    (tmp_path / "fabric.toml").write_text(text)
    return tmp_path / "fabric.toml"


def has_even_shares(node, cores):
    sent = [core["chunks_sent"] for core in node["cores"]]
    return len(sent) == cores and min(sent) > 0.7 * max(sent)


@pytest.mark.sanitizable
@pytest.mark.parametrize("vdev, memory", list(zip(VDEVS, ["ordinary", "shared"])))
def test_each_lane_stays_on_its_queue(tmp_path, vdev, memory):
    for node in report_of(tmp_path, "-n", 3, "--cores", 2, "--vdev", vdev, memory=memory).values():
        assert has_even_shares(node, 2)
        assert node["handed_over"] == 0
        assert {port["queues"] for port in node["ports"]} == {2}


@pytest.mark.sanitizable
@pytest.mark.parametrize("options", [ALL_FAULTS, ["--rate", "2Gb/s", "--encrypt"]])
def test_a_device_with_one_queue_hands_frames_over(tmp_path, options):
    for node in report_of(tmp_path, "-n", 2, "--cores", 3, *options).values():
        assert has_even_shares(node, 3)
        assert node["cores"][0]["handed_over"] > 500
        assert [core["rx_frames"] for core in node["cores"][1:]] == [0, 0]


@pytest.mark.parametrize("way", [["--stages", "staged"], ["--aggregators", "sharded"]])
def test_nodes_may_differ_in_their_cores(tmp_path, way):
    hosts = ["cores = 1", "cores = 2\nranks = 2", "cores = 4\nranks = 2"]
    nodes = report_of(tmp_path, "--fabric", fabric_file(tmp_path, "cores = 3", hosts), *way)
    assert [len(node["cores"]) for node in nodes.values()] == [3, 1, 2, 4]
    assert all(core["chunks_sent"] > 0 for core in nodes["h1"]["cores"])


@pytest.mark.parametrize("faults", [[], ALL_FAULTS], ids=["queues", "rings"])
def test_every_collective_against_numpy(faults):
    ranks = rank_program("every_collective", 8192, file="collective_ranks.py")
    assert weir("run", "-n", 3, "--cores", 2, *faults, "--", *ranks).stdout == "ok\n" * 3


def test_messages_use_all_cores(tmp_path):
    bench = [*BENCH, "--collective", "alltoall"]
    nodes = report_of(tmp_path, "-n", 4, "--cores", 2, bench=bench, memory="ordinary")
    for host in "h0", "h1", "h2", "h3":
        # One core has one of the three peers, and the other has two.
        fewer, more = sorted(core["chunks_sent"] for core in nodes[host]["cores"])
        assert 0.7 * more < 2 * fewer < more / 0.7


def test_sharded_roots_use_all_cores(tmp_path):
    nodes = report_of(tmp_path, "-n", 2, "--cores", 2, "--aggregators", "sharded")
    for host in "h0", "h1":
        summed = [core["chunks_aggregated"] for core in nodes[host]["cores"]]
        assert min(summed) > 0.7 * max(summed)


def test_a_switch_keeps_its_cpu_free_of_agents_that_must_share(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))
    os.sched_setaffinity(0, cpus[:2])
    try:
        with fabric_up(tmp_path / "f", "-n", 2) as fabric:
            switch, *agents = (os.sched_getaffinity(fabric.pid(n)) for n in ("s0", "h0", "h1"))
    finally:
        os.sched_setaffinity(0, cpus)
    assert len(switch) == 1 and agents == [set(cpus[:2]) - switch or switch] * 2


def test_a_node_may_have_more_cores_than_virtio_has_queues(tmp_path):
    switch = report_of(tmp_path, "--fabric", fabric_file(tmp_path, "cores = 9", ["", ""]))["s0"]
    assert {port["queues"] for port in switch["ports"]} == {8}
    assert all(core["chunks_sent"] > 0 for core in switch["cores"])


def test_ranks_of_one_host_lose_no_frame_between_cores(tmp_path):
    file = fabric_file(tmp_path, "", ["cores = 3\nranks = 6", "ranks = 2"])
    host = report_of(tmp_path, "--fabric", file, "--aggregators", "sharded")["h0"]
    assert host["drops"].get("queue_full", 0) == 0


def test_input_files_need_one_core(tmp_path):
    link = '[[link]]\nends = ["h0", "s0"]\ndevice.s0 = "net_pcap0,rx_pcap=in,tx_pcap=out"'
    file = fabric_file(tmp_path, "cores = 2", [link])
    command = [BUILD / "weir-switch", "--fabric", file, "--node", "s0", "--dir", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1 and "needs one core" in done.stderr


def test_each_core_runs_on_its_cpu(tmp_path):
    cpus = sorted(os.sched_getaffinity(0))
    wanted = [cpus[-1], cpus[0], cpus[0]]
    file = fabric_file(tmp_path, f"cpu = {wanted}", [""])
    with fabric_up(tmp_path / "f", "--fabric", file) as fabric:
        fabric.check_usable()
        switch = fabric.pid("s0")
        threads = [int(task.name) for task in Path(f"/proc/{switch}/task").iterdir()]
        assert os.sched_getaffinity(switch) == {cpus[-1]}
        assert [os.sched_getaffinity(thread) for thread in threads].count({cpus[0]}) >= 2


def test_cores_and_cpus_must_agree(tmp_path):
    file = fabric_file(tmp_path, "cpu = [0, 0]\ncores = 3", [""])
    assert "give one CPU for each core" in weir("plan", file, status=1).stderr
    file = fabric_file(tmp_path, "cpu = 0", [""])
    done = weir("run", "--fabric", file, "--cores", 2, "--", "true", status=1)
    assert "give one CPU for each core" in done.stderr


def test_a_capture_of_several_cores_replays_chunk_by_chunk(tmp_path):
    capture = tmp_path / "capture"
    options = ["-n", 3, "--cores", 2, "--mtu", 1500, "--capture", capture]
    bench = "weir bench -b 128 -e 512K -f 16 -n 2 -w 0".split()
    assert has_even_shares(report_of(tmp_path, *options, bench=bench)["s0"], 2)
    assert capture.stat().st_size < MOST_UNWRITTEN_BYTES
    found = json.loads(weir("replay", capture, "--json").stdout)
    assert found["results_checked"] == 3 * found["chunks"] > 3000
    assert found["differences"] == found["frames_through_core"] == 0

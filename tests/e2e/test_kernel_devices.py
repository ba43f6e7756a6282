"""Nodes on net_pcap and af_packet: on veths between network namespaces, and from files."""

import contextlib
import json
import os
import subprocess

import pytest
from pcapng_blocks import chunk_frames
from harness import BUILD, ENVIRONMENT, Fabric, rank_program, wait_until, weir
from live import started
from scapy.layers.l2 import ARP, Ether
from scapy.utils import rdpcap, wrpcap
from sealed import Frame

RESULT = 2
NODES = ["s0", "h0", "h1"]
FABRIC = """
mtu = 1500
switch = [{{name = "s0", window = 32}}]
host = [{{name = "h[0-1]"}}]
link = [
    {{ends = ["h0", "s0"], device.h0 = "{h0}", device.s0 = "{s0}"}},
    {{ends = ["h1", "s0"], device.h1 = "{h1}", device.s0 = "{s1}"}},
]
"""


def node_command(folder, node, *more):
    program = BUILD / ("weir-switch" if node == "s0" else "weir-agent")
    return [program, "--fabric", folder / "fabric.toml", "--node", node, "--dir", folder, *more]


@contextlib.contextmanager
def three_namespaces():
    """For each node, the prefix that runs a command in its own. Each host has a veth to s0."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "-n", "true"]).returncode != 0:
        pytest.skip("joining network namespaces takes root")
    hold = ["unshare", "-n", "sh", "-c", "echo ready; exec sleep infinity"]
    with contextlib.ExitStack() as stack:
        holders = {node: stack.enter_context(started(*hold)) for node in NODES}
        assert all(holder.stdout.readline() == "ready\n" for holder in holders.values())
        enter = {node: ["nsenter", f"--target={x.pid}", "--net"] for node, x in holders.items()}
        for host in NODES[1:]:
            peer = f"peer name eth0 netns {holders[host].pid}"
            for node, words in [
                ("s0", f"add {host} type veth {peer}"),
                ("s0", f"set {host} up"),
                (host, "set eth0 up"),
            ]:
                subprocess.run([*enter[node], "ip", "link", *words.split()], check=True)
        yield enter


@pytest.mark.parametrize("driver", ["net_pcap", "net_af_packet"])
def test_an_allreduce_runs_over_veths_and_tcpdump_s_capture_reads(tmp_path, driver):
    devices = dict(h0=f"{driver}0,iface=eth0", h1=f"{driver}0,iface=eth0")
    # By default, what af_packet sends passes by tcpdump.
    seen = ",qdisc_bypass=0" if driver == "net_af_packet" else ""
    devices |= dict(s0=f"{driver}0,iface=h0{seen}", s1=f"{driver}1,iface=h1{seen}")
    (tmp_path / "fabric.toml").write_text(FABRIC.format(**devices))
    fabric, capture = Fabric(tmp_path), tmp_path / "tcpdump.pcap"

    def are_up():
        done = weir("status", "--dir", tmp_path, "--json", status=None)
        return done.returncode == 0 and done.stdout.count('"pid"') == len(NODES)

    def inspected():
        return json.loads(weir("inspect", capture, "--json").stdout)

    with three_namespaces() as enter, contextlib.ExitStack() as stack:
        for node in NODES:
            stack.enter_context(started(*enter[node], *node_command(tmp_path, node)))
        wait_until(are_up)
        dump = ["tcpdump", "-i", "any", "-Z", "root", "-U", "-B", "16384", "-w", capture]
        stack.enter_context(started(*enter["s0"], *dump))
        wait_until(lambda: capture.exists())
        program = rank_program("sum_known", file="known_ranks.py")
        variables = dict(WORLD_SIZE=2, WEIR_JOB="veth", WEIR_DIR=tmp_path)
        variables["PYTHONPATH"] = BUILD / "host/python"
        ranks = [stack.enter_context(started(*program, RANK=rank, **variables)) for rank in (0, 1)]
        assert [rank.wait(60) for rank in ranks] == [0, 0]
        assert fabric.switch()["chunks_aggregated"] == 100
        wait_until(lambda: capture.stat().st_size > 400 * 1024 and inspected()["roce_frames"] > 400)
    found = inspected()
    assert found["bad_icrc"] == 0 and [job["name"] for job in found["jobs"]] == ["veth"]


def file_device(folder, number):
    return f"net_pcap{number},rx_pcap={folder}/in{number},tx_pcap={folder}/out{number}"


def test_a_switch_takes_files_in_the_order_of_their_times_and_ends_with_them(tmp_path):
    """The files are what a live switch received on each port."""
    capture = tmp_path / "live.pcapng"
    bench = "weir bench -b 16K -e 16K -n 1 -w 0".split()
    weir("run", "--mtu", 1500, "--capture", capture, "--", *bench)
    for port in range(2):
        chosen = f"frame.interface_id == {port} && frame.packet_flags_direction == 1"
        split = ["tshark", "-r", capture, "-Y", chosen, "-F", "pcap", "-w", tmp_path / f"in{port}"]
        subprocess.run(split, check=True, capture_output=True)
    devices = dict(s0=file_device(tmp_path, 0), s1=file_device(tmp_path, 1), h0="x", h1="x")
    (tmp_path / "fabric.toml").write_text(FABRIC.format(**devices).replace(", window = 32", ""))
    command = node_command(tmp_path, "s0", "--report", tmp_path / "report")
    subprocess.run(command, env=ENVIRONMENT, check=True, timeout=60)

    report = json.loads((tmp_path / "report").read_text())
    assert report["rx_frames"] == sum(len(rdpcap(str(tmp_path / f"in{x}"))) for x in range(2))
    frames = [Frame.parse(bytes(packet)) for packet in rdpcap(str(tmp_path / "out0"))]
    results = {x.field(28, 4) - 0xFFFFFF00: x.payload for x in frames if x.kind == RESULT}
    assert len(results) == report["chunks_aggregated"] >= 64
    for chunk, payload in results.items():
        assert payload == next(chunk_frames(capture.read_bytes(), RESULT, chunk))[2].payload


def test_an_agent_answers_frames_from_a_file(tmp_path):
    devices = dict(h0=file_device(tmp_path, 0), h1="x", s0="x", s1="y")
    (tmp_path / "fabric.toml").write_text(FABRIC.format(**devices))
    asker = dict(hwsrc="02:00:00:00:00:09", psrc="198.19.0.9")
    question = Ether(src=asker["hwsrc"], dst="ff:ff:ff:ff:ff:ff") / ARP(pdst="198.19.0.1", **asker)
    wrpcap(str(tmp_path / "in0"), question)
    with started(*node_command(tmp_path, "h0")):
        wait_until(lambda: (tmp_path / "out0").exists() and (tmp_path / "out0").stat().st_size > 24)
    assert rdpcap(str(tmp_path / "out0"))[0][ARP].hwsrc == "02:57:c6:13:00:01"

"""Live traffic, judged by what shares no code with Weir: a Scapy worker, Scapy and tshark."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
import scapy_layers as wire
from harness import BUILD, Fabric, wait_until, weir
from live import node_up, started, tshark
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.utils import rdpcap
from scapy_layers import Weir

FABRIC = """
version = 1
mtu = 1500
switch = [{{name = "s0", lanes = {lanes}, window = 16}}]
host = [{{name = "h0"}}, {{name = "h1"}}]
link = [{{ends = ["h0", "s0"]}}, {{ends = ["h1", "s0"], device.s0 = "{driver}0,iface=switch"}}]
"""
ORDINARY_NETWORK = """
mtu = 1500
host = [{name = "h0"}, {name = "h1"}]
link = [
    {ends = ["h0"], device.h0 = "net_af_packet0,iface=switch"},
    {ends = ["h1"], device.h1 = "net_af_packet0,iface=worker"},
]
"""
REAL_RANK = """
import sys, numpy, weir
x = numpy.fromfile(sys.argv[1], "int32")
with weir.Communicator() as comm:
    comm.allreduce(x)
x.tofile(sys.argv[2])
"""


def run_both_ranks(folder, inside):
    """Each rank reads inR and writes outR. Returns what the Scapy worker says of its lanes."""
    files = [[folder / f"in{rank}", folder / f"out{rank}"] for rank in range(2)]
    program = Path(__file__).with_name("scapy_worker.py")
    variables = dict(RANK=0, WORLD_SIZE=2, WEIR_JOB="mixed", WEIR_DIR=folder, WEIR_HOST="h0")
    variables["PYTHONPATH"] = BUILD / "host/python"
    with started(*inside, sys.executable, program, "worker", "mixed", "1", "2", *files[1]) as ours:
        # Scapy imports slowly, and the real rank's timeouts should not run meanwhile.
        assert ours.stdout.readline() == "ready\n"
        with started(sys.executable, "-c", REAL_RANK, *files[0], **variables) as real:
            assert (ours.wait(90), real.wait(30)) == (0, 0)
        return json.loads(ours.stdout.read())


@pytest.mark.parametrize("driver, lanes", [("net_pcap", 1), ("net_pcap", 2), ("net_af_packet", 1)])
def test_a_scapy_worker_sums_with_a_real_rank(tmp_path, inside, driver, lanes):
    # On one lane, 301 chunks take both chunk numbers and PSNs across their wraps.
    inputs = np.random.default_rng(1).integers(-(2**30), 2**30, (2, 300 * 256 + 7), "int32")
    for rank, values in enumerate(inputs):
        values.tofile(tmp_path / f"in{rank}")
    (tmp_path / "fabric.toml").write_text(FABRIC.format(driver=driver, lanes=lanes))
    fabric = Fabric(tmp_path)
    with node_up(tmp_path, "s0", inside=inside), node_up(tmp_path, "h0"):
        seen = run_both_ranks(tmp_path, inside)
        wait_until(lambda: not fabric.switch()["jobs"])
        switch = fabric.switch()
    for rank in range(2):
        np.testing.assert_array_equal(np.fromfile(tmp_path / f"out{rank}", "int32"), sum(inputs))
    assert len(seen) == lanes and all(0 < x["first_credit"] < x["chunks"] for x in seen)
    assert (switch["chunks_aggregated"], switch["slots_in_use"]) == (301, 0)
    assert switch["retransmits"] >= 1
    for reason in ("bad_icrc", "beyond_credit", "malformed", "mismatch"):
        assert switch["drops"][reason] == 0


def test_agents_with_no_weir_switch_meet_over_an_ordinary_network(tmp_path, inside):
    (tmp_path / "fabric.toml").write_text(ORDINARY_NETWORK)
    run = [BUILD / "weir", "run", "--fabric", tmp_path / "fabric.toml", "--"]
    with started(*inside, *run, *"weir bench -b 1M -e 1M -n 2".split()) as launcher:
        assert "Out of bounds values : 0 OK" in launcher.stdout.read()
        assert launcher.wait() == 0


@pytest.fixture(scope="module", params=[1500, 9000])
def capture(request, tmp_path_factory):
    """The sizes go up by 4099 bytes, so that tails need every length of pad."""
    path = tmp_path_factory.mktemp("capture") / "run.pcapng"
    bench = "weir bench -b 0 -e 20K -i 4099 -d uint8 -n 1 -w 0".split()
    weir("run", "-n", 3, "--mtu", request.param, "--capture", path, "--", *bench)
    return path, rdpcap(str(path)), request.param


def test_scapy_agrees_with_every_icrc(capture):
    _, frames, _ = capture
    assert {frame[BTH].padcount for frame in frames} == {0, 1, 2, 3}
    assert [n for n, frame in enumerate(frames, 1) if not wire.icrc_is_right(frame)] == []
    changed = frames[0].copy()
    changed[Weir].tenant_id ^= 1
    assert not wire.icrc_is_right(changed)


def test_every_frame_has_the_documented_headers(capture):
    _, frames, mtu = capture
    assert mtu / 2 < max(frame[IP].len for frame in frames) <= mtu - 64
    for frame in frames:
        ip, udp, bth, header = frame[IP], frame[UDP], frame[BTH], frame[Weir]
        port = wire.CONTROL_PORT + (0 if header.kind == wire.CONTROL else 1 + header.lane)
        assert (frame.src, frame.dst) == (wire.mac_of(ip.src), wire.mac_of(ip.dst))
        assert (ip.tos, ip.frag, ip.flags.MF) == (wire.tos_of(header.traffic), 0, False)
        if header.kind == wire.ACK and bth.ackreq:
            assert header.traffic in (wire.CONTROL_CLASS, wire.LOSSY)
        else:
            assert header.traffic == wire.class_of(header.kind, flow_control="lossy")
        assert (udp.sport, udp.dport, udp.chksum, udp.len % 4) == (port, wire.UDP_PORT, 0, 0)
        assert (bth.pkey, header.magic, header.version) == (0xFFFF, b"WEIR", 1)
        assert header.flags == 0 or (header.kind, header.flags) == (wire.CONTRIBUTION, 1)
        assert bytes(header).endswith(bytes(bth.padcount))
        if header.kind == wire.CONTROL:
            assert (bth.dqpn, bth.psn, bytes(header)[6:74]) == (wire.CONTROL_QP, 0, bytes(68))


def test_tshark_decodes_every_frame_as_roce(capture):
    path, frames, _ = capture
    rows = tshark(path, "frame.protocols", "infiniband.bth.opcode", "_ws.malformed", "_ws.expert")
    assert len(rows) == len(frames)
    assert set(rows) == {("eth:ethertype:ip:udp:infiniband:data", str(wire.UC_SEND_ONLY), "", "")}


def test_the_capture_has_both_directions_of_every_port(capture):
    fields = "frame.interface_name", "frame.packet_flags_direction", "ip.src", "ip.dst"
    expected = set()
    for host in range(3):
        expected.add((f"h{host}", "0x00000001", wire.host_ip(host), wire.SWITCH_IP))
        expected.add((f"h{host}", "0x00000002", wire.SWITCH_IP, wire.host_ip(host)))
    assert set(tshark(capture[0], *fields)) == expected

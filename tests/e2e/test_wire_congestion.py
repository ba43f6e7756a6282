"""ECN and priority flow control in the real daemons, judged by Scapy and tshark."""

import sys
from decimal import Decimal

import pytest
import scapy_layers as wire
from harness import WEIR, Fabric
from live import node_up, started, tshark
from replay import FABRIC, RANKS, drops, handshake, on_lane, replay, sent_to, with_field
from scapy.contrib.mac_control import MACControlClassBasedFlowControl as Pause
from scapy.layers.inet import IP
from scapy.layers.l2 import Ether
from scapy_layers import Weir

PAUSE_ADDRESS, MAC_CONTROL, LOSSLESS_PRIORITY = "01:80:c2:00:00:01", 0x8808, 3
SLOW_EXIT = FABRIC.replace("window = 4", 'buffer = "64KiB"').replace(
    '["h1", "s0"],', '["h1", "s0"], rate = "10Mb/s",'
)
PAUSED_LINK = """
stages = "flat"
mtu = 1500
switch = [{name = "s0"}]
host = [{name = "h0", ranks = 2}]
[[link]]
ends = ["h0", "s0"]
rate = "100Mb/s"
device.h0 = "net_af_packet0,iface=worker"
device.s0 = "net_af_packet0,iface=switch"
"""
PAUSER = """
import socket, sys, time
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as raw:
    while True:
        for interface in ("switch", "worker"):
            raw.sendto(bytes.fromhex(sys.argv[1]), (interface, 0))
        time.sleep(0.04)
"""


def pause_frame(source, quanta):
    header = Ether(src=source, dst=PAUSE_ADDRESS, type=MAC_CONTROL)
    return bytes(header / Pause(c3_enabled=1, c3_pause_time=quanta))


def contribution(rank, index):
    fields = dict(count=3 * 256, dtype="int32", contributors=1)
    return on_lane(rank, wire.CONTRIBUTION, index, index, bytes(1024), **fields)


def marked(frame):
    return with_field(frame, IP, tos=frame[IP].tos | wire.CE)


def test_marks_on_data_are_echoed_to_their_sender_alone(tmp_path):
    first = [marked(contribution(0, 0)), contribution(0, 1), marked(contribution(0, 2))]
    second = [marked(on_lane(1, wire.ACK, 0, 0)), *(contribution(1, i) for i in range(3))]
    switch, answers, _ = replay(tmp_path, [*handshake(), *first, *second])
    for rank, marks in zip(RANKS, (2, 0)):
        results = sent_to(rank, answers, wire.RESULT)
        assert [x[Weir].congestion_echo for x in results] == [marks] * 3
    assert {x[IP].tos & wire.CE for x in answers} == {wire.ECT}
    assert not any(x[Weir].congestion_echo for x in answers if x[IP].dst == wire.host_ip(1))
    assert drops(switch) == {}


def flood(folder, traffic):
    """Sends a slow port twice what the buffer holds, and waits until that has drained."""
    peer = wire.host_ip(1)
    frames = [on_lane(0, wire.PIECE, i, i, bytes(1024), traffic=traffic) for i in range(120)]
    for frame in frames:
        with_field(with_field(frame, IP, dst=peer), Ether, dst=wire.mac_of(peer))
    return frames, *replay(folder, frames, SLOW_EXIT, until=lambda x: x["buffers_in_use"] == 0)


@pytest.fixture(scope="module")
def lossless_flood(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flood")
    return folder, *flood(folder, wire.LOSSLESS)


def test_a_lossless_flood_is_paused_and_resumed_in_frames_that_scapy_would_send(lossless_flood):
    _, _, switch, pauses, _ = lossless_flood
    times = [frame[Pause].c3_pause_time for frame in pauses]
    assert (times[0], times[-1], times.count(0xFFFF)) == (0xFFFF, 0, switch["pauses_sent"])
    source = wire.mac_of(wire.SWITCH_IP)
    assert list(map(bytes, pauses)) == [pause_frame(source, quanta) for quanta in times]


def test_tshark_decodes_pauses_as_priority_flow_control(lossless_flood):
    folder, _, _, pauses, _ = lossless_flood
    fields = "macc.opcode", "macc.cbfc.enbv", "macc.cbfc.pause_time.c3"
    rows = tshark(folder / "out0", "frame.protocols", *fields, "_ws.malformed", "_ws.expert")
    common = "eth:ethertype:macc", "0x0101", f"{1 << LOSSLESS_PRIORITY:#06x}"
    assert len(rows) == len(pauses)
    assert set(rows) == {(*common, "65535", "", ""), (*common, "0", "", "")}


def test_a_lossless_flood_arrives_whole_but_for_its_marks(lossless_flood):
    _, frames, switch, _, forwarded = lossless_flood
    is_marked = [frame[IP].tos & wire.CE == wire.CE for frame in forwarded]
    assert 0 < sum(is_marked) == switch["ecn_marked"] < len(frames) == len(forwarded)
    # Scapy makes both checksums afresh.
    expected = [marked(x.copy()) if mark else x for x, mark in zip(frames, is_marked)]
    assert list(map(bytes, forwarded)) == list(map(bytes, expected))
    assert drops(switch) == {}


def test_a_lossy_flood_is_dropped_and_never_paused(tmp_path):
    frames, switch, pauses, forwarded = flood(tmp_path, wire.LOSSY)
    assert 0 < len(forwarded) < len(frames)
    assert (drops(switch), pauses) == ({"congestion": len(frames) - len(forwarded)}, [])


def pauses_and_lossless_frames(capture):
    """When the node took each pause and sent each lossless frame, in order and by its own clock."""
    fields = "frame.time_epoch", "frame.packet_flags_direction", "macc.opcode", "ip.dsfield.dscp"
    for time, direction, opcode, dscp in tshark(capture, *fields):
        if opcode or (int(direction, 16), dscp) == (2, str(wire.DSCPS[wire.LOSSLESS])):
            yield Decimal(time), bool(opcode)


def check_obedience(capture, pause_seconds):
    paused_until, story = 0, ""
    for time, is_pause in pauses_and_lossless_frames(capture):
        if is_pause:
            paused_until = time + pause_seconds
        assert is_pause or time >= paused_until
        story += "P" if is_pause else "d"
    assert "P" in story.strip("P"), "no pause came amid the data"


def bench_rank(folder, rank):
    variables = dict(RANK=rank, WORLD_SIZE=2, WEIR_JOB="paused", WEIR_DIR=folder, WEIR_HOST="h0")
    return started(WEIR, *"bench -b 512K -e 512K -n 1 -w 0".split(), **variables)


def test_the_switch_and_the_agent_send_nothing_lossless_while_paused(tmp_path, inside):
    quanta = 4000
    (tmp_path / "fabric.toml").write_text('flow_control = "pfc"\n' + PAUSED_LINK)
    switch, agent = (
        node_up(tmp_path, node, "--capture", tmp_path / node, inside=inside)
        for node in ("s0", "h0")
    )
    frame = pause_frame("02:00:00:00:00:99", quanta).hex()
    with switch, agent, started(*inside, sys.executable, "-c", PAUSER, frame):
        with bench_rank(tmp_path, 0) as first, bench_rank(tmp_path, 1) as second:
            assert (first.wait(60), second.wait(60)) == (0, 0)
        status = Fabric(tmp_path).status()
    for group, node in (("switches", "s0"), ("hosts", "h0")):
        check_obedience(tmp_path / node, Decimal(quanta * 512) / 10**8)
        assert status[group][node]["paused_ns"] > 0 == status[group][node]["pause_watchdogs"]

"""Plays a file of Scapy's frames into a real switch, and reads the files that come out."""

import json
import subprocess

import scapy_layers as wire
from harness import BUILD, ENVIRONMENT, wait_until, weir
from scapy.layers.inet import IP
from scapy.utils import rdpcap, wrpcap
from scapy_layers import FIRST_NUMBER, FIRST_PSN, Control, Join, Offer, Seat, Weir

FABRIC = """
version = 1
mtu = 1500
switch = [{{name = "s0", lanes = 1, window = 4}}]
host = [{{name = "h0"}}, {{name = "h1"}}]
link = [
    {{ends = ["h0", "s0"], device.s0 = "net_pcap0,rx_pcap={0}/in0,tx_pcap={0}/out0"}},
    {{ends = ["h1", "s0"], device.s0 = "net_pcap1,rx_pcap={0}/in1,tx_pcap={0}/out1"}},
]
"""
RANKS = range(2)
JOB = dict(ranks=2, tenant="default", job="replay")
PLAN = dict(epoch=1, controller=0, ranks=2, payload_bytes=1024, lanes=1, window=4)
SEATS = [Seat(mac=wire.mac_of(wire.host_ip(r)), ip=wire.host_ip(r), qp=70 + r) for r in RANKS]


def status_after(folder, frames, until):
    done = weir("status", "--dir", folder, "--json", status=None)
    switch = done.returncode == 0 and json.loads(done.stdout)["switches"].get("s0")
    return switch if switch and switch.get("rx_frames") == frames and until(switch) else None


def replay(folder, frames, fabric=FABRIC, until=bool):
    """Returns the switch's counters once `until` holds for them, and each port's output.

    All frames go in at port 0, since there is no order between two files.
    """
    wrpcap(str(folder / "in0"), [bytes(frame) for frame in frames], linktype=1)
    wrpcap(str(folder / "in1"), [], linktype=1)
    (folder / "fabric.toml").write_text(fabric.format(folder))
    options = ["--fabric", folder / "fabric.toml", "--node", "s0", "--dir", folder, "--linger"]
    with subprocess.Popen([BUILD / "weir-switch", *options], env=ENVIRONMENT) as process:
        try:
            switch = wait_until(lambda: status_after(folder, len(frames), until))
        finally:
            process.terminate()
    assert process.returncode == 0
    return switch, *(list(rdpcap(str(folder / f"out{port}"))) for port in range(2))


def drops(switch):
    return {reason: count for reason, count in switch["drops"].items() if count}


def handshake():
    joins = [Control(token=900 + r) / Join(rank=r, qp=70 + r, host=f"h{r}", **JOB) for r in RANKS]
    accepts = [wire.acceptance(900 + rank, Offer(seats=SEATS, **PLAN)) for rank in RANKS]
    return [wire.upward(wire.host_ip(n % 2), Weir() / x) for n, x in enumerate(joins + accepts)]


def on_lane(rank, kind, index, psn, payload=b"", **changes):
    """A frame of the first collective, about its chunk of that index. `psn` counts from 0."""
    fields = dict(kind=kind, epoch=1, chunk=FIRST_NUMBER + index, mark=FIRST_NUMBER)
    fields.update(collective=FIRST_NUMBER, traffic=wire.class_of(kind, changes.get("flags", 0)))
    header = Weir(**{**fields, **changes})
    return wire.upward(wire.host_ip(rank), header / payload, 16 + rank, FIRST_PSN + psn)


def sent_to(rank, frames, kind):
    return [x for x in frames if x[IP].dst == wire.host_ip(rank) and x[Weir].kind == kind]


def with_field(frame, layer, **changes):
    for name, value in changes.items():
        setattr(frame[layer], name, value)
    return frame

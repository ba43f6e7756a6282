"""The layers of `weir.scapy`, and what tests need to build and judge whole frames with them."""

import socket
import sys
import zlib

from harness import ROOT
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether

# Only ranks get the build folder's copy of the package on their path.
sys.path.insert(0, str(ROOT / "host/python"))

from weir import scapy as layers  # noqa: E402
from weir.scapy import *  # noqa: E402, F401, F403

SWITCH_IP = "198.18.0.1"
ECT, CE = 0b10, 0b11


def mac_of(ip):
    return "02:57:" + socket.inet_aton(ip).hex(":")


def host_ip(index):
    return f"198.19.0.{index + 1}"


def class_of(kind, flags=0, flow_control="tolerant"):
    """A worker's choice, for any frame but a probe. Under `tolerant` it is free."""
    if kind not in (layers.CONTRIBUTION, layers.RESULT, layers.PIECE):
        return layers.CONTROL_CLASS
    is_lossy = flags & layers.FORGIVABLE if flow_control == "tolerant" else flow_control == "lossy"
    return layers.LOSSY if is_lossy else layers.LOSSLESS


def tos_of(traffic, ecn=ECT):
    return layers.DSCPS[traffic] << 2 | ecn


def upward(ip, weir, qp=layers.CONTROL_QP, psn=0):
    """The whole frame that carries a Weir header and its payload from a host to the switch."""
    port = (
        layers.CONTROL_PORT if weir.kind == layers.CONTROL else layers.CONTROL_PORT + 1 + weir.lane
    )
    return (
        Ether(src=mac_of(ip), dst=mac_of(SWITCH_IP))
        / IP(src=ip, dst=SWITCH_IP, tos=tos_of(weir.traffic), flags="DF")
        / UDP(sport=port, dport=layers.UDP_PORT, chksum=0)
        / layers.under_bth(weir, qp, psn)
    )


def acceptance(token, offer):
    """For an offer that has all the seats."""
    hashed = bytes(offer)[:17] + offer.ranks.to_bytes(2, "big") + b"".join(map(bytes, offer.seats))
    message = layers.Control(token=token) / layers.Accept(plan_hash=zlib.crc32(hashed))
    return message / layers.Fill(bytes(offer.payload_bytes - len(message)))


def payload_of(frame):
    padded = bytes(frame[layers.Weir].payload)
    return padded[: len(padded) - frame[BTH].padcount]


def icrc_is_right(frame):
    """By Scapy's own RoCEv2 code, which knows nothing of Weir."""
    return frame[BTH].compute_icrc(None) == frame[BTH].icrc.to_bytes(4, "big")

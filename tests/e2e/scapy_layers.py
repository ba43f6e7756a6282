"""Weir's frames as Scapy layers. Written from docs/protocol.md alone, so as to test that page."""

import socket
import zlib

from scapy.contrib.roce import BTH
from scapy.fields import (
    ByteEnumField,
    ByteField,
    FieldLenField,
    IPField,
    IntField,
    LongField,
    MACField,
    PacketListField,
    ShortField,
    StrFixedLenField,
    StrLenField,
    XIntField,
    XLongField,
)
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import Ether
from scapy.packet import Packet, Raw, bind_layers

SWITCH_IP = "198.18.0.1"
UDP_PORT, CONTROL_PORT, CONTROL_QP, UC_SEND_ONLY = 4791, 49152, 2, 0x24
FIRST_NUMBER, FIRST_PSN = 0xFFFFFF00, 0xFFFF00
CONTRIBUTION, RESULT, ANNOUNCE, REQUEST, CREDIT, ACK, CONTROL = 1, 2, 3, 4, 5, 6, 16
READY, PIECE, PROGRESS, DONE, LOST = range(7, 12)
KINDS = dict(
    enumerate(
        "Contribution Result Announce Request Credit Ack Ready Piece Progress Done Lost".split(), 1
    )
)
COLLECTIVES = (
    "allreduce reduce reduce_scatter broadcast allgather barrier gather scatter alltoall alltoallv "
    "message"
).split()
AGGREGATORS = ["auto", "switch", "sharded", "server"]
FLOW_CONTROLS = ["tolerant", "pfc", "lossy"]
DECLINES_RESULT, FORGIVABLE, LEFT_OUT = 1, 2, 4
MISSING_IS_ZERO = 2
CONTROL_CLASS, LOSSLESS, LOSSY = range(3)
CLASSES, DSCPS = ["control", "lossless", "lossy"], [48, 26, 10]
ECT, CE = 0b10, 0b11
TYPES = "int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64".split()
OPS = "sum avg prod min max and or xor".split()
REASONS = ["finished", "aborted", "died", "timed out", "failed"]
CAUSES = ["peer left", "peer died", "aborted", "timeout", "mismatch", "refused", "unreachable"]


class Weir(Packet):
    fields_desc = [
        StrFixedLenField("magic", b"WEIR", 4),
        ByteField("version", 1),
        ByteEnumField("kind", CONTROL, {**KINDS, CONTROL: "Control"}),
        ByteField("flags", 0),
        ByteField("generation", 0),
        IntField("epoch", 0),
        ShortField("controller", 0),
        ShortField("lane", 0),
        XIntField("ack_psn", 0),
        XLongField("ack_bits", 0),
        XIntField("chunk", 0),
        XIntField("credit", 0),
        XIntField("mark", 0),
        XIntField("collective", 0),
        LongField("count", 0),
        ByteEnumField("collective_kind", 0, COLLECTIVES),
        ByteEnumField("dtype", 0, TYPES),
        ByteEnumField("op", 0, OPS),
        ByteField("mode", 0),
        ShortField("root", 0),
        IntField("tolerance", 0),
        ShortField("contributors", 0),
        ByteField("basis", 0),
        ByteField("portion", 0),
        ShortField("tenant_id", 0),
        ShortField("congestion_echo", 0),
        ShortField("sender", 0),
        ByteEnumField("traffic", 0, CLASSES),
        ByteEnumField("ack_class", 0, CLASSES),
    ]


class Control(Packet):
    """Alive, Wait and Run have no fields, and so no layer, of their own."""

    fields_desc = [ByteField("message", 0), XLongField("token", 0)]


def text_fields(name):
    length = f"{name}_length"
    return [
        FieldLenField(length, None, length_of=name),
        StrLenField(name, b"", length_from=lambda packet: getattr(packet, length)),
    ]


class Join(Packet):
    fields_desc = [
        ShortField("rank", 0),
        ShortField("ranks", 0),
        ShortField("mtu", 1500),
        IntField("qp", 0),
        IntField("highest_epoch", 0),
        *text_fields("tenant"),
        *text_fields("job"),
        *text_fields("host"),
        ByteEnumField("aggregators", 0, AGGREGATORS),
        ByteField("has_slots", 0),
        ShortField("seats_known", 0),
        StrFixedLenField("first_epoch", bytes(6), 6),
        StrFixedLenField("latest_epoch", bytes(6), 6),
        ByteField("has_started", 0),
        ByteField("stages", 0),
    ]


class Accept(Packet):
    fields_desc = [XIntField("plan_hash", 0), LongField("collective", 0), LongField("chunk", 0)]


class Leave(Packet):
    fields_desc = [
        ByteEnumField("reason", 0, REASONS),
        LongField("done", 0),
        LongField("timed_out", 0),
        ByteEnumField("cause", 0, CAUSES),
        *text_fields("text"),
    ]


class Seat(Packet):
    fields_desc = [
        MACField("mac", None),
        IPField("ip", None),
        IntField("qp", 0),
        ByteField("is_root", 0),
    ]

    def extract_padding(self, rest):
        return b"", rest


class Offer(Packet):
    fields_desc = [
        IntField("epoch", 0),
        ShortField("controller", 0),
        ShortField("ranks", 0),
        ShortField("payload_bytes", 0),
        ShortField("lanes", 0),
        ShortField("window", 0),
        ByteEnumField("aggregators", 1, AGGREGATORS),
        ByteField("reason", 0),
        ByteEnumField("flow_control", 0, FLOW_CONTROLS),
        IntField("qp", 0),
        ShortField("first_seat", 0),
        FieldLenField("seat_count", None, count_of="seats"),
        PacketListField("seats", [], Seat, count_from=lambda packet: packet.seat_count),
    ]


class Ending(Packet):
    """The fields of Gone, with which End begins."""

    fields_desc = [
        ByteEnumField("cause", 0, CAUSES),
        LongField("first_failed", 0),
        *text_fields("text"),
    ]


JOIN, ACCEPT, ALIVE, LEAVE, WAIT, OFFER, RUN, END, GONE = range(1, 10)
bind_layers(BTH, Weir, opcode=UC_SEND_ONLY)
bind_layers(Weir, Control, kind=CONTROL)
bind_layers(Control, Join, message=JOIN)
bind_layers(Control, Accept, message=ACCEPT)
bind_layers(Control, Leave, message=LEAVE)
bind_layers(Control, Offer, message=OFFER)
bind_layers(Control, Ending, message=END)
bind_layers(Control, Ending, message=GONE)


def mac_of(ip):
    return "02:57:" + socket.inet_aton(ip).hex(":")


def host_ip(index):
    return f"198.19.0.{index + 1}"


def class_of(kind, flags=0, flow_control="tolerant"):
    """Of any frame but a probe."""
    if kind not in (CONTRIBUTION, RESULT, PIECE):
        return CONTROL_CLASS
    is_lossy = flags & FORGIVABLE if flow_control == "tolerant" else flow_control == "lossy"
    return LOSSY if is_lossy else LOSSLESS


def tos_of(traffic, ecn=ECT):
    return DSCPS[traffic] << 2 | ecn


def upward(ip, weir, qp=CONTROL_QP, psn=0):
    """The whole frame that carries a Weir header and its payload from a host to the switch."""
    pad = -len(weir) % 4
    port = CONTROL_PORT if weir.kind == CONTROL else CONTROL_PORT + 1 + weir.lane
    return (
        Ether(src=mac_of(ip), dst=mac_of(SWITCH_IP))
        / IP(src=ip, dst=SWITCH_IP, tos=tos_of(weir.traffic), flags="DF")
        / UDP(sport=port, dport=UDP_PORT, chksum=0)
        / BTH(opcode=UC_SEND_ONLY, padcount=pad, dqpn=qp, psn=psn)
        / weir
        / Raw(bytes(pad))
    )


def acceptance(token, offer):
    """For an offer that has all the seats."""
    hashed = bytes(offer)[:17] + offer.ranks.to_bytes(2, "big") + b"".join(map(bytes, offer.seats))
    message = Control(token=token) / Accept(plan_hash=zlib.crc32(hashed))
    return message / Raw(bytes(offer.payload_bytes - len(message)))


def payload_of(frame):
    padded = bytes(frame[Weir].payload)
    return padded[: len(padded) - frame[BTH].padcount]


def icrc_is_right(frame):
    """By Scapy's own RoCEv2 code, which knows nothing of Weir."""
    return frame[BTH].compute_icrc(None) == frame[BTH].icrc.to_bytes(4, "big")

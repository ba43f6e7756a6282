"""Frames that Scapy builds: what real runs leave zero or cannot cheaply send, and damaged ones."""

import itertools
import random
import struct

import scapy_layers as wire
from dissected import unwrapped
from scapy.fields import FieldLenField, IPField, MACField, StrField
from scapy.layers.l2 import Dot1Q, Ether
from scapy_layers import Control, Hello, Weir

IP_LENGTH_AT, UDP_LENGTH_AT, PAD_COUNT_AT, HEADER_AT, ICRC_BYTES = 16, 38, 43, 54, 4
# Enough for every value of the longest enum.
TURNS = len(wire.TYPES)
TRAILING_FIELDS = {"blamed", "stands_by", "features", "congestion_control", "upper_hops"}
TRAILING_FIELDS |= {"has_consecutive_subtrees", "incast_nanoseconds"}


def value_for(field, turn, serial):
    if field.holds_packets:
        return [filled(field.cls, turn + more) for more in range(turn % 3)]
    if field.islist:
        return [[], [0], [1, 7, 8, 4095]][(turn + serial) % 3]
    if names := getattr(field, "i2s", None):
        return sorted(names)[turn % len(names)]
    if isinstance(field, MACField):
        return f"02:57:00:00:{turn:02x}:{serial:02x}"
    if isinstance(field, IPField):
        return f"198.19.{turn}.{serial}"
    if field.name == "tag":
        return bytes(range(turn, turn + 16))
    if isinstance(field, StrField):
        return ("né%d" % serial * (turn % 3)).encode()
    if field.sz <= 1:
        return (turn + serial) % 2
    return int.from_bytes(bytes(range(200 + turn + serial, 256))[: field.sz], "big")


def filled(layer, turn, **chosen):
    """Neighbouring fields differ, and every byte of a number counts."""
    packet = layer(**chosen)
    for serial, field in enumerate(map(unwrapped, layer.fields_desc)):
        is_fixed = field.name in (*chosen, "magic", "version", "crc")
        if not is_fixed and not isinstance(field, FieldLenField):
            packet.setfieldval(field.name, value_for(field, turn, serial))
    return packet


def from_host(header):
    return bytes(wire.upward(wire.host_ip(0), header))


def on_link(hello, vlan=None):
    ethernet = Ether(src=wire.mac_of(wire.SWITCH_IP), dst=wire.HELLO_ADDRESS)
    return bytes((ethernet / Dot1Q(vlan=vlan) if vlan else ethernet) / hello)


def one_of_each(turn):
    def header(**chosen):
        return filled(Weir, turn, lane=turn, **chosen)

    control = Control(token=2**64 - 1 - turn)
    bodies = [control / filled(body, turn) for body in wire.BODIES.values()]
    bodies += [filled(wire.Refusal, turn), filled(Hello, turn)]
    secret, seal = wire.Ciphertext(bytes(range(1, 2 + turn))), filled(wire.Seal, turn)
    headers = [
        *(Weir() / body for body in bodies),
        header(kind=1 + turn % wire.MARK, flags=turn % 8, mode=turn % 4),
        header(kind=wire.PIECE, flags=wire.SEALED_OWN) / secret / seal,
        header(kind=wire.RESULT, flags=wire.SEALED_GROUP)
        / (secret / filled(wire.GroupSeal, turn) / seal),
        header(kind=wire.ACK, flags=wire.HANDSHAKE) / seal,
    ]
    return [*map(from_host, headers), on_link(filled(Hello, turn), vlan=turn % 2)]


def varied():
    return list(itertools.chain(*map(one_of_each, range(TURNS))))


def body_bytes(frame):
    return len(frame) - HEADER_AT - ICRC_BYTES - (frame[PAD_COUNT_AT] >> 4)


def trailing_bytes(frame):
    """The size of the last fields, which a whole message may lack."""
    return sum(
        len(field.addfield(layer, b"", layer.getfieldval(field.name)))
        for layer in Ether(frame).iterpayloads()
        for field in layer.fields_desc
        if field.name in TRAILING_FIELDS
    )


def truncated(frame, size):
    """A sound RoCE frame, with only so many bytes after its BTH."""
    pad = -size % 4
    cut = bytearray(frame[: HEADER_AT + size] + bytes(pad + ICRC_BYTES))
    cut[PAD_COUNT_AT] = pad << 4
    struct.pack_into("!H", cut, IP_LENGTH_AT, len(cut) - 14)
    struct.pack_into("!H", cut, UDP_LENGTH_AT, len(cut) - 34)
    return bytes(cut)


def scrambled(frames, count):
    """Each has three bytes changed, after its magic and version."""
    generator = random.Random(1)
    for frame in map(bytearray, generator.choices(frames, k=count)):
        for place in generator.sample(range(HEADER_AT + 5, len(frame)), 3):
            frame[place] = generator.choice([0, 1, 16, 255, generator.randrange(256)])
        yield bytes(frame)


def write_pcap(path, frames, kept=None):
    """`kept` says how much of each frame was captured."""
    content = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 1)
    for frame, size in zip(frames, kept or map(len, frames)):
        content += struct.pack("<IIII", 0, 0, size, len(frame)) + frame[:size]
    path.write_bytes(content)
    return path

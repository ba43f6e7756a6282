"""Capture files byte by byte, from the formats' specifications, and `weir inspect` over them."""

import json
import struct

from harness import weir

ETHERNET, RAW_IP, COOKED, COOKED2 = 1, 101, 113, 276
START_NS = 1_700_000_000_123_456_000


def inspect(path, *options):
    done = weir("inspect", path, "--json", *options, timeout=60)
    report = json.loads(done.stdout)
    assert done.stderr.count("weir: warning: ") == len(report["warnings"])
    return report


def timed(frames):
    """A frame is its bytes, and then comes 1 ms after the last, or a pair (seconds, bytes)."""
    now = START_NS - 1_000_000
    for frame in frames:
        now = START_NS + round(frame[0] * 1e9) if isinstance(frame, tuple) else now + 1_000_000
        yield now, bytes(frame[1] if isinstance(frame, tuple) else frame)


def pcap(frames, order="<", ticks=10**6, link=ETHERNET):
    magic = 0xA1B2C3D4 if ticks == 10**6 else 0xA1B23C4D
    parts = [struct.pack(order + "IHHiIII", magic, 2, 4, 0, 0, 65535, link)]
    for time, frame in timed(frames):
        seconds, rest = divmod(time * ticks // 10**9, ticks)
        parts += [struct.pack(order + "IIII", seconds, rest, len(frame), len(frame)), frame]
    return b"".join(parts)


def padded(body):
    return body + bytes(-len(body) % 4)


def block(kind, body, order="<"):
    size = struct.pack(order + "I", len(padded(body)) + 12)
    return struct.pack(order + "I", kind) + size + padded(body) + size


def option(code, value, order="<"):
    return struct.pack(order + "HH", code, len(value)) + padded(value)


def packet_block(time, frame, order="<", options=b""):
    head = struct.pack(order + "IIIII", 0, time >> 32, time % 2**32, len(frame), len(frame))
    return block(6, head + padded(frame) + options, order)


def pcapng(frames, order="<", digits=9, comments=()):
    notes = b"".join(option(1, comment, order) for comment in comments)
    parts = [
        block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1) + notes, order),
        block(1, struct.pack(order + "HHI", 1, 0, 0) + option(9, bytes([digits]), order), order),
    ]
    for time, frame in timed(frames):
        parts.append(packet_block(time // 10 ** (9 - digits), frame, order))
    return b"".join(parts)


def description(node, fabric):
    """The comments in which a node says what it is."""
    facts = {"version": 1, "node": node, "fabric": fabric, "has_every_turn": False}
    facts |= {"clock_offset_ns": 0, "entropy": [0] * 16, "backlog_bytes": []}
    facts |= {"release": "0.1.0", "key_ids": {}}
    text = json.dumps(facts).encode()
    return [b"weir:" + text[:50], b"weir:" + text[50:]]


def frames_in(path):
    """The (seconds, bytes) of a little-endian pcapng file with times in nanoseconds."""
    data, at, frames = path.read_bytes(), 0, []
    while at < len(data):
        kind, size = struct.unpack_from("<II", data, at)
        if kind == 6:
            high, low, length = struct.unpack_from("<III", data, at + 12)
            frames.append(((high << 32) + low, data[at + 28 : at + 28 + length]))
        at += size
    return [((time - frames[0][0]) / 1e9, frame) for time, frame in frames]


def on_link_of(frames, host):
    """What tcpdump would see at that host, which has its default address."""
    address = bytes([198, 19, 0, host + 1])
    return [(time, frame) for time, frame in frames if address in (frame[26:30], frame[30:34])]

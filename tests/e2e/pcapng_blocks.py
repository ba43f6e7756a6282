"""Reads and changes Weir's pcapng files block by block, so that all else in them stays as it is."""

import json
import struct

from harness import weir
from sealed import Frame

PACKET_BLOCK, STATISTICS_BLOCK, TURN_BLOCK = 6, 5, 0x80574549
INBOUND, OUTBOUND = 1, 2
FRAME_AT = 28


def blocks_of(content):
    """Each block's type, offset and length."""
    at = 0
    while at < len(content):
        kind, length = struct.unpack_from("<II", content, at)
        yield kind, at, length
        at += length


def packets_of(content):
    """Each packet's number, offset, direction and bytes."""
    places = (at for kind, at, _ in blocks_of(content) if kind == PACKET_BLOCK)
    for number, at in enumerate(places, 1):
        size = struct.unpack_from("<I", content, at + 20)[0]
        direction = content[at + FRAME_AT + size + -size % 4 + 4]
        yield number, at + FRAME_AT, direction, bytes(content[at + FRAME_AT :][:size])


def chunk_frames(content, kind, chunk):
    for number, at, _, raw in packets_of(memoryview(content)):
        frame = Frame.parse(raw) if raw[54:58] == b"WEIR" else None
        if frame and frame.kind == kind and frame.field(28, 4) == (0xFFFFFF00 + chunk) % 2**32:
            yield number, at, frame


def flip_payload_bit(path, kind, chunk, byte):
    """In the first such frame, whose ICRC is repaired. Returns its number."""
    content = bytearray(path.read_bytes())
    number, at, frame = next(chunk_frames(bytes(content), kind, chunk))
    payload = bytearray(frame.payload)
    payload[byte] ^= 0x20
    changed = bytes(Frame(frame.head, bytes(payload), frame.trailer))
    content[at : at + len(changed)] = changed
    path.write_bytes(content)
    return number


def without_turns(source, target):
    content = source.read_bytes()
    kept = [content[at : at + size] for kind, at, size in blocks_of(content) if kind != TURN_BLOCK]
    target.write_bytes(b"".join(kept))
    return target


def replayed(capture, *options, status=0):
    return json.loads(weir("replay", capture, "--json", *options, status=status).stdout)

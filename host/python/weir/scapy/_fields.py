"""The encodings that Scapy has no field for, and layers that are either whole or not dissected."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from typing import Any

from scapy.fields import ConditionalField, Field, PacketListField, StrField
from scapy.packet import Packet, Raw


class Layer(Packet):
    """Raises struct.error if its bytes run out, where Scapy would make up the other fields."""

    def do_dissect(self, data: bytes) -> bytes:
        # Scapy prefills `fields` with the defaults of list fields, which would look as if read.
        self.fields.clear()
        rest: bytes = super().do_dissect(data)
        for field in self.fields_desc:
            may_be_absent = isinstance(field, (ConditionalField, TrailingByteField, BlamedField))
            if field.name not in self.fields and not may_be_absent:
                raise struct.error(f"no bytes are left for {field.name}")
        return rest


def whole_or_raw(layer: type[Packet], data: bytes) -> Packet:
    try:
        packet = layer()
        packet.dissect(data)
        return packet
    except struct.error:
        return Raw(data)


def split(data: bytes, size: int) -> tuple[bytes, bytes]:
    if len(data) < size:
        raise struct.error(f"a field needs {size} bytes, and {len(data)} are left")
    return data[:size], data[size:]


def split_counted(data: bytes) -> tuple[bytes, bytes]:
    length, rest = split(data, 2)
    return split(rest, int.from_bytes(length, "big"))


def counted(data: bytes) -> bytes:
    return len(data).to_bytes(2, "big") + data


class TrailingByteField(Field):
    """A byte that a message may end without, along with the `more` after it. It is then None."""

    __slots__ = ["more"]

    def __init__(self, name: str, more: int = 0) -> None:
        super().__init__(name, None, "B")
        self.more = more

    def getfield(self, packet: Packet, data: bytes) -> tuple[bytes, int | None]:
        return (data[1:], data[0]) if len(data) > self.more else (data, None)

    def addfield(self, packet: Packet, data: bytes, value: int | None) -> bytes:
        return data if value is None else data + bytes([value])


class TextField(StrField):
    """A 2-byte length and UTF-8."""

    def __init__(self, name: str) -> None:
        super().__init__(name, b"")

    def getfield(self, packet: Packet, data: bytes) -> tuple[bytes, bytes]:
        text, rest = split_counted(data)
        return rest, text

    def addfield(self, packet: Packet, data: bytes, text: bytes) -> bytes:
        return data + counted(self.i2m(packet, text))


class RanksField(Field):
    """A list of ranks, sent as a 2-byte length and a bitmap."""

    islist = True

    def __init__(self, name: str) -> None:
        super().__init__(name, [])

    def getfield(self, packet: Packet, data: bytes) -> tuple[bytes, list[int]]:
        bitmap, rest = split_counted(data)
        return rest, [rank for rank in range(8 * len(bitmap)) if bitmap[rank // 8] >> rank % 8 & 1]

    def addfield(self, packet: Packet, data: bytes, ranks: Iterable[int]) -> bytes:
        bits = sum(1 << rank for rank in set(ranks))
        return data + counted(bits.to_bytes((bits.bit_length() + 7) // 8, "little"))


class BlamedField(RanksField):
    """The ranks to blame, which a message may end without. They are then None."""

    def __init__(self) -> None:
        Field.__init__(self, "blamed", None)

    def addfield(self, packet: Packet, data: bytes, ranks: Iterable[int] | None) -> bytes:
        return data if ranks is None else super().addfield(packet, data, ranks)


class RecordsField(PacketListField):
    """As many records of one size as an earlier field says."""

    def __init__(self, name: str, record: type[Packet], count: str) -> None:
        super().__init__(name, [], record, count_from=lambda packet: packet.getfieldval(count))

    def getfield(self, packet: Packet, data: bytes) -> tuple[bytes, list[Packet]]:
        size = sum(field.sz for field in self.cls.fields_desc)
        records, rest = split(data, size * self.count_from(packet))
        return rest, [self.cls(records[at : at + size]) for at in range(0, len(records), size)]


def given(flag: str, fields: Iterable[Any]) -> list[Any]:
    """Fields that follow only if the flag is set."""
    return [ConditionalField(field, lambda packet: packet.getfieldval(flag)) for field in fields]

"""The hellos that neighbours in a routed fabric exchange."""

from __future__ import annotations

import zlib
from typing import Any

from scapy.fields import ByteField, FieldLenField, IntField, StrFixedLenField, XIntField, XLongField
from scapy.layers.l2 import CookedLinux, Dot1Q, Ether
from scapy.packet import Raw, bind_layers

from ._fields import Layer, RecordsField
from ._names import HELLO_ETHERTYPE, VERSION

__all__ = ["Hello", "LinkRecord"]

MAGIC = b"WL"


class LinkRecord(Layer):
    fields_desc = [IntField("end", 0), IntField("changes", 0)]


class Hello(Layer):
    fields_desc = [
        StrFixedLenField("magic", MAGIC, len(MAGIC)),
        ByteField("version", VERSION),
        FieldLenField("count", None, count_of="records", fmt="B"),
        IntField("end", 0),
        XLongField("digest", 0),
        RecordsField("records", LinkRecord, "count"),
        XIntField("crc", None),
    ]

    @classmethod
    def dispatch_hook(cls, data: bytes = b"", *arguments: Any, **fields: Any) -> Any:
        """Checks the magic and version, since other protocols use this experimental EtherType."""
        return cls if not data or data.startswith(MAGIC + bytes([VERSION])) else Raw

    def extract_padding(self, rest: bytes) -> tuple[bytes, bytes]:
        # In a Weir frame it has no underlayer yet, and a pad may follow what is left over.
        return (b"", rest) if self.underlayer else (rest, b"")

    def post_build(self, own: bytes, payload: bytes) -> bytes:
        if self.crc is None:
            own = own[:-4] + zlib.crc32(own[:-4]).to_bytes(4, "big")
        return own + payload


bind_layers(Ether, Hello, type=HELLO_ETHERTYPE)
bind_layers(Dot1Q, Hello, type=HELLO_ETHERTYPE)
bind_layers(CookedLinux, Hello, proto=HELLO_ETHERTYPE)

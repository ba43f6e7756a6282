"""What a fabric with keys adds: the parts of a sealed frame, and refusals."""

from __future__ import annotations

from scapy.fields import ByteEnumField, LongField, XIntField, XLongField, XStrFixedLenField
from scapy.packet import Packet, Raw

from ._fields import Layer
from ._names import REFUSALS

__all__ = ["Ciphertext", "GroupSeal", "Refusal", "Seal"]

SEAL_BYTES, GROUP_SEAL_BYTES, TAG_BYTES = 44, 32, 16
COUNTER_AND_TAG = [LongField("counter", 0), XStrFixedLenField("tag", bytes(TAG_BYTES), TAG_BYTES)]


class Ciphertext(Raw):
    name = "Ciphertext"


class GroupSeal(Layer):
    fields_desc = [XLongField("salt", 0), *COUNTER_AND_TAG]


class Seal(Layer):
    fields_desc = [
        XIntField("key_id", 0),
        XLongField("sender_salt", 0),
        XLongField("receiver_salt", 0),
        *COUNTER_AND_TAG,
    ]


class Refusal(Layer):
    fields_desc = [ByteEnumField("reason", 0, REFUSALS)]


def sealed_parts(body: bytes, has_group_seal: bool) -> list[Packet]:
    """The layers of what lies between a sealed frame's header and its pad."""
    trailer_at = len(body) - SEAL_BYTES - (GROUP_SEAL_BYTES if has_group_seal else 0)
    if trailer_at < 0:
        return [Raw(body)]
    parts = [
        (Ciphertext, body[:trailer_at]),
        (GroupSeal, body[trailer_at:-SEAL_BYTES]),
        (Seal, body[-SEAL_BYTES:]),
    ]
    return [layer(data) for layer, data in parts if data]

"""Opens and seals frames with `cryptography`. Written from docs/protocol.md alone, to test it."""

import functools
import zlib
from dataclasses import dataclass

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

IP, UDP, BTH, HEADER, PAYLOAD = 14, 34, 42, 54, 128
CLEAR, OWN, GROUP, HANDSHAKE = 0, 8, 16, 24
SEAL_BYTES, GROUP_SEAL_BYTES, TAG_BYTES = 44, 32, 16


@functools.cache
def hkdf(secret, salt, info):
    return HKDF(SHA256(), 32, salt or None, info).derive(secret)


def key_in(path):
    return bytes.fromhex(path.read_text().strip().removeprefix("weir-key-1:"))


@dataclass(frozen=True)
class Secret:
    value: bytes
    cipher: str

    @classmethod
    def of_tenant(cls, key, name, cipher="aes-128-gcm"):
        return cls(hkdf(key, b"", f"{cipher} tenant {name}".encode()), cipher)

    @classmethod
    def of_switches(cls, tenants):
        cipher = tenants[0].cipher
        joined = b"".join(tenant.value for tenant in tenants)
        return cls(hkdf(joined, b"", f"{cipher} switches".encode()), cipher)

    @property
    def id(self):
        return hkdf(self.value, b"", b"id")[:4]

    def key(self, salts, label, head, counter):
        key = hkdf(self.value, salts, label + head[HEADER + 8 : HEADER + 16] + counter[:4])
        return key[:16] if self.cipher == "aes-128-gcm" else key


@dataclass(frozen=True)
class Frame:
    """An untagged Weir frame, in parts."""

    head: bytes
    payload: bytes
    trailer: bytes

    @classmethod
    def parse(cls, raw):
        end = IP + int.from_bytes(raw[IP + 2 : IP + 4], "big") - 4 - (raw[BTH + 1] >> 4 & 3)
        form = raw[HEADER + 6] & 24
        start = end - {CLEAR: 0, GROUP: GROUP_SEAL_BYTES + SEAL_BYTES}.get(form, SEAL_BYTES)
        return cls(raw[:PAYLOAD], raw[PAYLOAD:start], raw[start:end])

    def field(self, offset, size=1):
        return int.from_bytes(self.head[HEADER + offset :][:size], "big")

    @property
    def kind(self):
        return self.field(5)

    @property
    def form(self):
        return self.field(6) & 24

    @property
    def seal(self):
        return self.trailer[-SEAL_BYTES:]

    def associated(self):
        head = bytearray(self.head)
        head[UDP + 6] = head[UDP + 7] = head[BTH + 4] = 0
        return bytes(head[IP + 12 :]) + self.trailer[:-TAG_BYTES]

    def key(self, secret):
        return secret.key(self.seal[4:20], b"frame", self.head, self.seal[20:28])

    def open(self, secret):
        """The plaintext. Raises InvalidTag."""
        assert self.seal[:4] == secret.id
        own = b"" if self.form == GROUP else self.payload
        nonce, tag = bytes(4) + self.seal[20:28], self.seal[28:]
        text = AESGCM(self.key(secret)).decrypt(nonce, own + tag, self.associated())
        if self.form != GROUP:
            return text
        salt, counter, tag = self.trailer[:8], self.trailer[8:16], self.trailer[16:32]
        key = secret.key(salt + bytes(8), b"group", self.head, counter)
        return AESGCM(key).decrypt(bytes(4) + counter, self.payload + tag, None)

    def with_form(self, form, payload, trailer):
        head = bytearray(self.head)
        head[HEADER + 6] = head[HEADER + 6] & ~24 | form
        size = PAYLOAD + len(payload) + len(trailer)
        pad = -(size - HEADER) % 4
        head[BTH + 1] = pad << 4
        head[IP + 2 : IP + 4] = (size + pad + 4 - IP).to_bytes(2, "big")
        head[UDP + 4 : UDP + 6] = (size + pad + 4 - UDP).to_bytes(2, "big")
        return Frame(bytes(head), payload, trailer)

    def resealed(self, secret, plaintext, counter):
        """With the same salts."""
        counter = counter.to_bytes(8, "big")
        seal = secret.id + self.seal[4:20] + counter
        draft = self.with_form(OWN, plaintext, seal + bytes(TAG_BYTES))
        text = AESGCM(draft.key(secret)).encrypt(bytes(4) + counter, plaintext, draft.associated())
        return Frame(draft.head, text[:-TAG_BYTES], seal + text[-TAG_BYTES:])

    def __bytes__(self):
        """With a right IP checksum and ICRC."""
        raw = bytearray(
            self.head + self.payload + self.trailer + bytes(self.head[BTH + 1] >> 4 & 3)
        )
        raw[IP + 10 : IP + 12] = bytes(2)
        checksum = -int.from_bytes(raw[IP:UDP], "big") % 0xFFFF
        raw[IP + 10 : IP + 12] = checksum.to_bytes(2, "big")
        masked = bytearray(raw)
        for place in (IP + 1, IP + 8, IP + 10, IP + 11, UDP + 6, UDP + 7, BTH + 4):
            masked[place] = 0xFF
        return bytes(raw) + zlib.crc32(b"\xff" * 8 + masked[IP:]).to_bytes(4, "little")

"""Seals kernels with ChaCha20-Poly1305 (RFC 8439), the same way in every build."""

import hashlib
import hmac
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from ..ctext import name_bytes
from .includes import Piece

NONCE_BYTES, TAG_BYTES, HASH_BYTES = 12, 16, 16


class Message(NamedTuple):
    data: bytes  # the nonce, the tag and the ciphertext; with no cipher, the text alone
    size: int  # of the text
    tag: bytes  # identifies the message, and reveals no more than `data`


class Sealed(NamedTuple):
    """A kernel's own text, and the shared pieces that go into it."""

    name: str
    hash: str
    own: Message
    inserts: tuple[tuple[int, Message], ...]  # each with its offset in the kernel's own text


class Cipher(Protocol):
    def seal(self, text: bytes, associated: bytes = b"") -> Message: ...

    def hash(self, text: bytes) -> str: ...


class ChaCha20Poly1305:
    def __init__(self, key: bytes) -> None:
        from cryptography.hazmat.primitives.ciphers import aead
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        self._aead = aead.ChaCha20Poly1305(key)
        self._nonce_key, self._hash_key = (
            HKDF(SHA256(), 32, salt=None, info=purpose).derive(key)
            for purpose in (b"bakein kernel nonce", b"bakein kernel hash")
        )

    def seal(self, text: bytes, associated: bytes = b"") -> Message:
        # The nonce follows from the message, so it repeats only when the whole message does.
        nonce = hmac.digest(self._nonce_key, _framed(associated, text), "sha256")[:NONCE_BYTES]
        sealed = self._aead.encrypt(nonce, text, associated)
        tag = sealed[-TAG_BYTES:]
        return Message(nonce + tag + sealed[:-TAG_BYTES], len(text), tag)

    def hash(self, text: bytes) -> str:
        return hmac.digest(self._hash_key, text, "sha256")[:HASH_BYTES].hex()


class NoCipher:
    def seal(self, text: bytes, associated: bytes = b"") -> Message:
        return Message(text, len(text), bytes.fromhex(self.hash(_framed(associated, text))))

    def hash(self, text: bytes) -> str:
        return hashlib.sha256(text).digest()[:HASH_BYTES].hex()


def seal_kernel(
    name: str, pieces: Sequence[Piece], cipher: Cipher, seal_shared: Callable[[bytes], Message]
) -> Sealed:
    """The kernel's tag covers its name, and the place and the tag of each shared piece."""
    own, inserts = bytearray(), []
    for text, shared in pieces:
        if shared:
            inserts.append((len(own), seal_shared(text)))
        else:
            own += text
    links = (b"\0" + offset.to_bytes(4, "little") + piece.tag for offset, piece in inserts)
    message = cipher.seal(bytes(own), name_bytes(name) + b"".join(links))
    return Sealed(name, cipher.hash(b"".join(text for text, _ in pieces)), message, tuple(inserts))


def _framed(associated: bytes, text: bytes) -> bytes:
    return len(associated).to_bytes(8, "little") + associated + text

"""Packs one message. docs/security.md describes the stored form."""

import hashlib
import hmac
import struct
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

from ..chunks import Chunks, blocks
from ..digests import Bytes, digest
from ..errors import UserError
from ..steps import Steps, step_key

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

CHUNK_BYTES = 1 << 20
NONCE_BYTES, TAG_BYTES, LENGTH_BYTES, HASH_BYTES = 12, 16, 4, 16
_MAX_HELD_BYTES = 32 << 20  # past this, even small messages are read again when they are written
_MIN_STEP_BYTES = 128 << 10  # a smaller chunk is compressed sooner than a step's file is read


class Packed(NamedTuple):
    stored_size: int
    chunks: Chunks  # yields the stored bytes, as often as it is called
    tag: bytes  # identifies the message and its stored bytes; keyed, if there is a key


class _Chunk(NamedTuple):
    """What the first pass over a message learns of one chunk."""

    digest: str
    payload_digest: str  # differs from `digest` just if the chunk is stored compressed


class Packer:
    """Compresses and encrypts messages, to the same bytes in every build."""

    def __init__(
        self, key: bytes | None, compress: bool, steps: Steps | None = None, release: object = None
    ) -> None:
        """`steps` keeps large chunks compressed, and `release` identifies the compressor."""
        self._key, self._compress = key, compress
        self._steps, self._release = steps or Steps(), release
        self._held_bytes = 0
        self._nonce_mac = _mac(key, b"bakein nonce")
        self._hash_mac = _mac(key, b"bakein kernel hash")
        self._fingerprint_mac = _mac(key, b"bakein fingerprint")

    def hash(self, chunks: Iterable[Bytes]) -> str:
        """Return 32 hex digits that identify the content, and reveal nothing without the key."""
        mac = self._hash_mac.copy()
        for chunk in chunks:
            mac.update(chunk)
        return mac.hexdigest()[: 2 * HASH_BYTES]

    def fingerprint(self, *parts: object) -> str:
        """Return a keyed name for what `parts`, such as a content's digest, become when packed."""
        mac = self._fingerprint_mac.copy()
        mac.update(ascii((self._compress, self._release, parts)).encode())
        return mac.hexdigest()[: 2 * HASH_BYTES]

    def pack(self, associated: bytes, size: int, chunks: Chunks) -> Packed:
        """Pack the `size` bytes that `chunks()` yields. The result may call `chunks` again."""
        mac = self._nonce_mac.copy()
        mac.update(struct.pack("<QQ", size, len(associated)) + associated)
        plan: list[_Chunk] = []
        payload, payload_bytes = b"", -LENGTH_BYTES  # the last chunk has no length
        for chunk in _even_chunks(size, chunks()):
            chunk_digest = digest(chunk)
            mac.update(chunk if self._key else chunk_digest.encode())  # no key, so no nonce
            payload = self._payload(chunk, chunk_digest)
            payload_bytes += LENGTH_BYTES + len(payload)
            plan.append(_Chunk(chunk_digest, chunk_digest if payload is chunk else digest(payload)))
        compressed = size > 0 and _shrinks_enough(size, payload_bytes)
        if compressed:
            # Another release of the compressor may give other bytes, which need another nonce.
            mac.update("".join([each.payload_digest for each in plan]).encode())
        else:
            plan, payload_bytes = [_Chunk(each.digest, each.digest) for each in plan], size
        tag = mac.digest()[:TAG_BYTES]
        stored_size = payload_bytes + (NONCE_BYTES + TAG_BYTES * len(plan) if self._key else 0)
        header = struct.pack("<QQ", size, stored_size) + associated
        frame = partial(self._frame, tag[:NONCE_BYTES], header, len(plan) - 1 if compressed else 0)
        if len(plan) == 1 and self._held_bytes < _MAX_HELD_BYTES:
            self._held_bytes += stored_size
            stored = b"".join(frame([payload]))
            return Packed(stored_size, lambda: [stored], tag)
        return Packed(stored_size, lambda: frame(self._payloads(plan, size, chunks)), tag)

    def _payload(self, chunk: bytes, chunk_digest: str) -> bytes:
        """Return the chunk compressed if that saves an eighth, or else the chunk itself."""
        if not self._compress:
            return chunk
        from .compression import compress, may_shrink

        if not may_shrink(chunk):
            return chunk
        if len(chunk) < _MIN_STEP_BYTES:
            payload = compress(chunk)
        else:
            key = step_key("compress", self.fingerprint(chunk_digest))
            payload = bytes(self._steps.run(key, lambda: compress(chunk)))
        return payload if _shrinks_enough(len(chunk), len(payload)) else chunk

    def _payloads(self, plan: list[_Chunk], size: int, chunks: Chunks) -> Iterator[bytes]:
        """Read the message again, and yield just the payloads that its nonce was derived from."""
        for chunk, planned in zip(_even_chunks(size, chunks()), plan, strict=True):
            as_is = planned.digest == planned.payload_digest
            payload = chunk if as_is else self._payload(chunk, digest(chunk))
            if digest(payload) != planned.payload_digest:
                raise input_changed()
            yield payload

    def _frame(
        self, nonce: bytes, header: bytes, length_count: int, payloads: Iterable[bytes]
    ) -> Iterator[bytes]:
        """Yield the stored form, in which the first `length_count` payloads follow their length."""
        if self._key:
            yield nonce
        for index, payload in enumerate(payloads):
            if index < length_count:
                yield len(payload).to_bytes(LENGTH_BYTES, "little")
            if self._key:
                number = int.from_bytes(nonce, "little") ^ index
                yield self._cipher.encrypt(number.to_bytes(NONCE_BYTES, "little"), payload, header)
            else:
                yield payload

    @cached_property
    def _cipher(self) -> "ChaCha20Poly1305":
        from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305

        assert self._key
        return ChaCha20Poly1305(self._key)


def _shrinks_enough(size: int, compressed_size: int) -> bool:
    return 8 * compressed_size <= 7 * size


def _mac(key: bytes | None, purpose: bytes) -> "hmac.HMAC | hashlib._Hash":
    """Return HMAC-SHA256 under a key derived for the purpose, or SHA-256 if there is no key."""
    if not key:
        return hashlib.sha256()
    # One block of HKDF (RFC 5869) with no salt, which spares importing `cryptography`.
    derived = hmac.digest(hmac.digest(b"", key, "sha256"), purpose + b"\1", "sha256")
    return hmac.new(derived, digestmod="sha256")


def _even_chunks(size: int, pieces: Iterable[Bytes]) -> Iterator[bytes]:
    """Yield the pieces as chunks of CHUNK_BYTES and a last one, which is empty only if all are.

    The chunks are copies, so a mapped file cannot change between hashing and sealing.
    """
    seen = 0
    for block in blocks(pieces, CHUNK_BYTES):
        if (seen := seen + len(block)) > size:
            break
        yield bytes(block)
    if seen != size:
        raise input_changed()
    if not size:
        yield b""


def input_changed() -> UserError:
    return UserError("an input changed while it was being packed; build again")

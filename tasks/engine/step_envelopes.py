"""How a step's result lies in its file: followed by a checksum, or encrypted."""

import os
from collections.abc import Iterable, Iterator
from typing import Protocol

from ...core.digests import Bytes, digest, hasher

_NONCE_BYTES, _TAG_BYTES = 12, 16
_BLOCK_BYTES = 1 << 20


class Envelope(Protocol):
    def name(self, key: str) -> str:
        """Return 32 hex digits that name the result's file."""
        ...

    def close(self, name: str, chunks: Iterable[Bytes]) -> Iterator[Bytes]: ...

    def open(self, name: str, stored: memoryview) -> Bytes | None:
        """Return the result, or None if the file is damaged or is another result's."""
        ...


class Checksummed:
    def name(self, key: str) -> str:
        return digest(key.encode())

    def close(self, name: str, chunks: Iterable[Bytes]) -> Iterator[Bytes]:
        checksum = hasher(name.encode())
        for chunk in chunks:
            checksum.update(chunk)
            yield chunk
        yield checksum.digest()

    def open(self, name: str, stored: memoryview) -> Bytes | None:
        checksum = hasher(name.encode())
        checksum.update(result := stored[:-_TAG_BYTES])
        return result if checksum.digest() == stored[-_TAG_BYTES:] else None


class Encrypted:
    """AES-GCM, which can stream. The names are keyed too, so that they confirm no guess."""

    def __init__(self, key: bytes) -> None:
        import hmac  # like the cipher, it loads OpenSSL

        self._mac = lambda text: hmac.digest(key, text.encode(), "sha256")
        self._key = self._mac("bakein step key")

    def name(self, key: str) -> str:
        return self._mac(f"bakein step name {key}")[:16].hex()

    def close(self, name: str, chunks: Iterable[Bytes]) -> Iterator[Bytes]:
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        yield (nonce := os.urandom(_NONCE_BYTES))
        cipher = Cipher(algorithms.AES(self._key), modes.GCM(nonce)).encryptor()
        cipher.authenticate_additional_data(name.encode())
        for chunk in chunks:
            yield from map(cipher.update, _blocks(memoryview(chunk).cast("B")))
        yield cipher.finalize() + cipher.tag

    def open(self, name: str, stored: memoryview) -> Bytes | None:
        from cryptography.exceptions import InvalidTag
        from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

        if len(stored) < _NONCE_BYTES + _TAG_BYTES:
            return None
        mode = modes.GCM(bytes(stored[:_NONCE_BYTES]), bytes(stored[-_TAG_BYTES:]))
        cipher = Cipher(algorithms.AES(self._key), mode).decryptor()
        cipher.authenticate_additional_data(name.encode())
        result = bytearray()
        for block in _blocks(stored[_NONCE_BYTES:-_TAG_BYTES]):
            result += cipher.update(block)
        try:
            cipher.finalize()
        except InvalidTag:
            return None
        return memoryview(result).toreadonly()


def _blocks(data: memoryview) -> Iterator[memoryview]:
    return (data[start : start + _BLOCK_BYTES] for start in range(0, len(data), _BLOCK_BYTES))

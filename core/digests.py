"""Digests that tell whether bytes changed. They are fast, and never used on a key."""

from collections.abc import Iterable

from xxhash import xxh3_128 as hasher
from xxhash import xxh3_128_hexdigest as digest

__all__ = ["Bytes", "digest", "digest_chunks", "hasher"]

Bytes = bytes | bytearray | memoryview


def digest_chunks(chunks: Iterable[Bytes]) -> str:
    running = hasher()
    for chunk in chunks:
        running.update(chunk)
    return running.hexdigest()

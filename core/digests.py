"""Digests that tell whether bytes changed. They are fast, and never used on a key."""

from collections.abc import Iterable

from xxhash import xxh3_128 as hasher
from xxhash import xxh3_128_hexdigest as digest

__all__ = ["digest", "digest_chunks", "hasher"]


def digest_chunks(chunks: Iterable[bytes | bytearray | memoryview]) -> str:
    running = hasher()
    for chunk in chunks:
        running.update(chunk)
    return running.hexdigest()

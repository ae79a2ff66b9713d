"""Digests that tell whether bytes changed. They are fast, and never used on a key."""

from xxhash import xxh3_128 as hasher
from xxhash import xxh3_128_hexdigest as digest

__all__ = ["digest", "hasher"]

"""Obfuscates a key as MACE's default build does. It is one-way: `aA` and `a4` both give `ak`."""

from itertools import cycle
from operator import getitem

_LOWER, _DIGITS = b"abcdefghijklmnopqrstuvwxyz", b"0123456789"
_ALPHABET = _LOWER.upper() + _LOWER + _DIGITS + b"_"
_PLAIN = _DIGITS + _LOWER + _LOWER.upper() + b"_"
_RANKS = (*range(36), *range(4, 30), 62)  # of each character in _PLAIN
_BY_INDEX = [
    bytes.maketrans(_PLAIN, bytes(_ALPHABET[(rank + index + 31) % 63] for rank in _RANKS))
    for index in range(1, 64)
]
_NEVER_OBFUSCATED = b"MACE_OPENCL_QUEUE_WINDOW_SIZE"


def obfuscated(key: bytes) -> bytes:
    """Return the key as MACE's default build stores it."""
    if key == _NEVER_OBFUSCATED:
        return key
    return key[:1] + bytes(map(getitem, cycle(_BY_INDEX), key[1:]))

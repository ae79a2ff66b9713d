"""Reads 8-bit integers by looking each token up in a table, several times faster than parsing.

A token's key is its last four characters, at four bits each. The low bits of a digit are its
value and those of `-` are 13; a separator counts as 15.
"""

from functools import cache

import numpy as np

from .tokens import Block

_SEPARATOR_BITS = 15
_UNKNOWN = 0x100  # in the table, for a key that is not the plain spelling of a value in range


def look_up(block: Block, minimum: int, maximum: int) -> np.ndarray | None:
    """Return each token's byte, or None if any token is not a plain decimal within the range."""
    codes, in_token = block.codes, block.in_token
    digits = np.count_nonzero(codes - np.uint8(ord("0")) <= 9)
    if digits + np.count_nonzero(codes == ord("-")) != np.count_nonzero(in_token):
        return None
    two_in_a_row = in_token[1:] & in_token[:-1]
    if (two_in_a_row[:-3] & two_in_a_row[2:-1] & in_token[4:]).any():  # a token of five or more
        return None
    nibbles = in_token.view(np.uint8) - np.uint8(1)  # all ones at a separator
    nibbles |= codes
    nibbles &= 15
    pairs = nibbles[:-1] * np.uint8(16)
    pairs |= nibbles[1:]
    keys = pairs[:-2].astype(np.uint16)  # of the four characters that start at each position
    keys <<= 8
    keys |= pairs[2:]
    found = _table(minimum, maximum).take(keys.take(np.flatnonzero(block.is_last[3:])))
    return None if found.max() == _UNKNOWN else found.astype(np.uint8)


@cache
def _table(minimum: int, maximum: int) -> np.ndarray:
    table = np.full(1 << 16, _UNKNOWN, np.uint16)
    for value in range(minimum, maximum + 1):
        key = "".join(f"{code & 15:x}" for code in str(value).encode())
        key = f"{_SEPARATOR_BITS:x}{key}"[-4:]
        table[int(key, 16) :: 16 ** len(key)] = value % 256  # whatever comes before the separator
    return table

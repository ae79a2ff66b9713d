"""Reads a block's tokens as integers or floats.

Arrow parses the decimal numbers. A token that it fails on is either a mistake or a rare spelling
(`0x10`, `0x1.8p1`, `true`, NaNs). Python reads those, each distinct one once for each block.
"""

import re
from collections.abc import Callable
from math import inf, nextafter
from typing import Any

import numpy as np

from ..cast import OutOfRangeError, narrow_bits
from ..dtypes import DType
from .floats import LAYOUTS, NAN, nan_bits
from .header import Header
from .small_integers import look_up
from .tokens import Block

MAX_NUMBER_LENGTH = 2000  # the longest float64, written out in full, has 1,077 characters
_INTEGER = re.compile(rb"[+-]?(0x[0-9a-f]+|[0-9]+)", re.IGNORECASE)
_HEX_FLOAT = re.compile(
    rb"([+-]?)0x(?=\.?[0-9a-f])([0-9a-f]*+)\.?([0-9a-f]*+)(?:p([+-]?[0-9]+))?", re.IGNORECASE
)
_BOOLEANS = {b"false": 0, b"true": 1}


class _WrongTokenError(Exception):
    """What is wrong with a token. The message quotes the token, followed by this text."""


def read_integers(block: Block, header: Header, allow_leading_zeros: bool) -> np.ndarray:
    dtype, notation = header.element.dtype, header.element.notation
    bits = 1 if notation == "boolean" else 8 * dtype.block_bytes // dtype.block_elements
    signed = dtype.name.startswith("int")
    minimum = -(1 << bits - 1) if signed else 0
    maximum = (1 << bits - (signed and notation != "signless")) - 1
    if bits <= 8 and (found := look_up(block, minimum, maximum)) is not None:
        return found
    out_of_range = f"is out of range for {header.type_name}, which holds {minimum} to {maximum}"

    def read_rare(token: bytes) -> int:
        if notation == "boolean" and token.lower() in _BOOLEANS:
            return _BOOLEANS[token.lower()]
        if not _INTEGER.fullmatch(token):
            raise _WrongTokenError(
                "is not 0, 1, true or false" if bits == 1 else "is not an integer"
            )
        if not minimum <= (value := int(token, 16 if b"x" in token.lower() else 10)) <= maximum:
            raise _WrongTokenError(out_of_range)
        return value % (1 << 64)

    values, unparsed = _decimals(block, "int64" if signed else "uint64")
    block.refuse(~unparsed & ((values < minimum) | (values > maximum)), out_of_range)
    values.view(np.uint64)[unparsed] = _read_each(block, unparsed, read_rare)
    if not allow_leading_zeros and notation != "boolean":
        _refuse_leading_zeros(block)
    return values.astype(dtype.storage)


def read_floats(block: Block, header: Header) -> np.ndarray:
    """Return the bit patterns, each rounded once from the exact value of its text."""
    dtype = header.element.dtype
    out_of_range = f"is out of range for {header.type_name}"

    def read_rare(token: bytes) -> float:
        if NAN.fullmatch(token):
            return np.nan
        if not _HEX_FLOAT.fullmatch(token):
            raise _WrongTokenError("is not a number")
        try:
            return float.fromhex(token.decode())
        except OverflowError:
            raise _WrongTokenError(out_of_range) from None

    def read_nan(token: bytes) -> int:
        if not (spelling := NAN.fullmatch(token)) or (bits := nan_bits(spelling, dtype)) is None:
            raise _WrongTokenError(f"is not a NaN that {header.type_name} has")
        return bits

    values, unparsed = _decimals(block, "float64")
    values[unparsed] = _read_each(block, unparsed, read_rare)
    if (infinite := np.isinf(values)).any():  # `inf` and `infinity` end in a letter
        block.refuse(infinite & (block.codes.take(block.ends - 1) <= ord("9")), out_of_range)
    if dtype.block_bytes < 8:
        ties = _ties(values, dtype)
        values[ties] = _read_each(block, ties, _break_tie)
    try:
        bits = narrow_bits(values, dtype)
    except OutOfRangeError as error:
        raise block.error(error.index, out_of_range) from None
    nans = np.isnan(values)
    bits[nans] = _read_each(block, nans, read_nan)
    return bits


def _decimals(block: Block, dtype: str) -> tuple[np.ndarray, np.ndarray]:
    """Return each token's value, and whether it failed to parse as a decimal of that type."""
    from .arrow import parse_decimals

    too_long = block.ends - block.starts > MAX_NUMBER_LENGTH
    block.refuse(too_long, f"is over {MAX_NUMBER_LENGTH} characters long")
    return parse_decimals(block, dtype)


def _read_each(block: Block, chosen: np.ndarray, read: Callable[[bytes], Any]) -> list[Any]:
    """Return what `read` makes of each chosen token."""
    if not chosen.any():
        return []
    spans = map(slice, block.starts[chosen].tolist(), block.ends[chosen].tolist())
    tokens = list(map(block.text.__getitem__, spans))
    known = dict.fromkeys(tokens)
    for token in known:
        try:
            known[token] = read(token)
        except _WrongTokenError as error:
            raise block.error(np.flatnonzero(chosen)[tokens.index(token)], str(error)) from None
    return list(map(known.__getitem__, tokens))


def _refuse_leading_zeros(block: Block) -> None:
    before, here, after = block.codes[:-2], block.codes[1:-1], block.codes[2:]
    first = (before < ord("0")) | (before == ord("[")) | (before == ord("]"))
    leading = first & (here == ord("0")) & (after - np.uint8(ord("0")) <= 9)
    if leading.any():
        cause = "starts with a zero, which means octal in only one of IREE's dialects; remove it"
        raise block.error(block.index_at(int(leading.argmax()) + 1), cause)


def _ties(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Return which values lie exactly halfway between two of the narrower type."""
    ties = (values.view(np.uint64) << np.uint64(36) == 0) & np.isfinite(values)  # 25 bits at most
    short, (mantissa, min_exponent) = values[ties], LAYOUTS[dtype.name]
    exponents = np.maximum(np.frexp(short)[1] - 1, min_exponent)
    steps = np.ldexp(short, mantissa - exponents)
    ties[ties] = abs(steps - np.rint(steps)) == 0.5
    return ties


def _break_tie(token: bytes) -> float:
    """Return a token's float64, nudged towards its exact value so that it is not a tie."""
    from decimal import Decimal
    from fractions import Fraction

    if parts := _HEX_FLOAT.fullmatch(token):
        sign, whole, fraction, exponent = parts.groups(b"0")
        scale = Fraction(2) ** (int(exponent) - 4 * len(fraction))
        exact = int(sign + whole + fraction, 16) * scale
    else:
        exact = Decimal(token.decode())
    tie = float(exact)
    return tie if exact == tie else nextafter(tie, inf if exact > tie else -inf)

"""Writes whole arrays of elements as text, with a comma after each. orjson writes the digits."""

import numpy as np
import orjson

from ...files import Bytes
from ..arrays import elements, widened
from ..dtypes import DType
from .floats import nan_text
from .header import Dialect

_POWERS = np.array([10**power for power in range(10)], np.float64)


def spell_hex(data: Bytes, size: int, dialect: Dialect) -> bytes:
    text = memoryview(data).hex(",", size).encode() + b","
    return text.upper() if dialect == "current" else text


def spell_integers(data: Bytes, dtype: DType) -> bytes:
    values = elements(dtype, data)
    return _digits(values if dtype.block_elements == 1 else values.astype(np.int8))


def spell_floats(data: Bytes, dtype: DType) -> bytes:
    """Write the fewest digits that read back exactly.

    A narrow float gets the digits of its float32, because IREE reads it as a float32 first.
    """
    values = widened(dtype, data)
    if (finite := np.isfinite(values)).all():
        return _float_digits(values)
    bits = np.frombuffer(data, f"<u{dtype.block_bytes}")[~finite]
    kinds, first, kind_of = np.unique(bits, return_index=True, return_inverse=True)
    words = [
        nan_text(kind, dtype) if np.isnan(value) else b"%g" % value
        for kind, value in zip(kinds.tolist(), values[~finite][first].tolist(), strict=True)
    ]
    return _float_digits(values).replace(b"null", b"%b") % tuple(np.array(words, object)[kind_of])


def spell_six_digits(data: Bytes, dtype: DType, dialect: Dialect) -> bytes:
    """Write floats as C's `%G` or `%g` does."""
    with np.errstate(invalid="ignore"):  # signalling NaNs
        values = widened(dtype, data).astype(np.float64, copy=False)
    # Values that need no exponent are rounded to six digits here; Python formats the others.
    plain = (abs(values) >= 1e-4) & (abs(values) < 999_999) | (values == 0)
    rounded = np.where(plain, values, np.nan)
    with np.errstate(all="ignore"):
        scale = _POWERS.take((5 - np.floor(np.log10(abs(rounded)))).astype(int), mode="clip")
    scaled = rounded * scale
    plain &= abs(scaled - np.rint(scaled)) != 0.5  # the product may have been rounded to a tie
    text = _float_digits(np.where(plain, np.rint(scaled) / scale, np.nan))
    pattern = b"%G" if dialect == "current" else b"%g"
    text = text.replace(b"null", pattern) % tuple(values[~plain].tolist())
    negative = np.signbit(values[np.isnan(values)])
    if dialect == "current" and dtype.block_bytes >= 4 and negative.any():  # Python drops the sign
        return text.replace(b"NAN", b"%bNAN") % tuple(np.where(negative, b"-", b"").tolist())
    return text


def _float_digits(values: np.ndarray) -> bytes:
    """Write the floats, with `1` for 1.0 and `null` for any that is not finite."""
    with np.errstate(invalid="ignore"):
        any_whole = (values == np.rint(values)).any()
    return _digits(values).replace(b".0,", b",") if any_whole else _digits(values)


def _digits(values: np.ndarray) -> bytes:
    aligned = np.require(values, values.dtype.newbyteorder("="), ["C", "A"])
    return orjson.dumps(aligned, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1] + b","

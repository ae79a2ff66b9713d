"""The layout of floats and the spelling of NaNs, which the reader and the printer share.

`nan` has the bits that IREE gives it. `nan(0x5)` is a quiet NaN with a payload, as in C.
`nan(s0x5)` is our spelling of a signalling NaN; C has none, but reads this one as some NaN.
"""

import re

from ..dtypes import DType

NAN = re.compile(rb"([+-]?)nan(?:\((s?)(0x[0-9a-f]+)\))?", re.IGNORECASE)
# The bits of the mantissa, and the least normal exponent.
LAYOUTS = {
    "float64": (52, -1022),
    "float32": (23, -126),
    "float16": (10, -14),
    "bfloat16": (7, -126),
    "float8_e4m3fn": (3, -6),
    "float8_e4m3fnuz": (3, -7),
    "float8_e5m2": (2, -14),
    "float8_e5m2fnuz": (2, -15),
    "float8_e8m0fnu": (0, -127),
}


def nan_bits(spelling: re.Match[bytes], dtype: DType) -> int | None:
    """Return the bits for a match of `NAN`, or None if the type has no such NaN."""
    sign = _sign_bit(dtype) if spelling[1] == b"-" else 0
    if not spelling[3]:
        return sign | _default_nan(dtype)
    quiet, payload, signalling = _quiet_bit(dtype), int(spelling[3], 16), bool(spelling[2])
    if "fn" in dtype.name or payload >= quiet or (signalling and not payload):
        return None
    exponent = _sign_bit(dtype) - 2 * quiet
    return sign | exponent | (0 if signalling else quiet) | payload


def nan_text(bits: int, dtype: DType) -> bytes:
    if bits == _default_nan(dtype):
        return b"nan"
    sign, quiet = b"-" if bits & _sign_bit(dtype) else b"", _quiet_bit(dtype)
    if bits & ~_sign_bit(dtype) == _default_nan(dtype):
        return sign + b"nan"
    return b"%bnan(%b0x%x)" % (sign, b"" if bits & quiet else b"s", bits % quiet)


def _default_nan(dtype: DType) -> int:
    if dtype.block_bytes >= 4:
        return _sign_bit(dtype) - _quiet_bit(dtype)
    if dtype.name.endswith("fnuz"):
        return 0x80
    return 0xFF if dtype.name.endswith("fnu") else _sign_bit(dtype) - 1


def _sign_bit(dtype: DType) -> int:
    return 1 << (8 * dtype.block_bytes - 1)


def _quiet_bit(dtype: DType) -> int:
    return (1 << LAYOUTS[dtype.name][0]) >> 1

"""Casts between float types: rounded once, to nearest and ties to even. Overflow is an error."""

from collections.abc import Iterator

import numpy as np

from ..errors import UserError
from ..files import Bytes
from .arrays import flat_bytes, numpy_dtype, widened
from .dtypes import DTYPES, DType
from .tensor import Tensor

# E8M0 holds only powers of two, with no sign and no zero: it is for scales.
TARGETS = [name for name, dtype in DTYPES.items() if dtype.is_float and "e8m0" not in name]


class OutOfRangeError(UserError):
    """A value that the type cannot hold, at the flat position `index`."""

    def __init__(self, value: float, dtype: DType, index: int) -> None:
        super().__init__(f"{value:.9g} is out of range for {dtype.name}")
        self.args, self.index = (value, dtype, index), index


def cast(tensor: Tensor, dtype: DType) -> Tensor:
    """Return a float tensor as another float type. Scales and other tensors stay as they are."""
    if dtype.name not in TARGETS:
        raise UserError(f"cannot cast to {dtype.name}; choose from {', '.join(TARGETS)}")
    if not tensor.dtype.is_float or tensor.is_scale or tensor.dtype == dtype:
        return tensor

    def pieces() -> Iterator[Bytes]:
        done = 0
        for piece in tensor.slices():
            values = widened(tensor.dtype, piece)
            try:
                yield flat_bytes(narrow_bits(values, dtype))
            except OutOfRangeError as error:
                element = f"tensor {tensor.name!r}, element {done + error.index}"
                raise UserError(f"{element}: {error.cause}; choose a wider dtype") from None
            done += len(values)

    return Tensor(tensor.name, dtype, tensor.shape, pieces)


def narrow_bits(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Return the bit patterns of `narrow`, avoiding the slow import of ml_dtypes for bfloat16."""
    if dtype.name != "bfloat16" or not abs(values).max() < 2.0**127:
        return narrow(values, dtype).view(f"<u{dtype.block_bytes}")
    bits = (_round_to_odd(values) if values.itemsize == 8 else values).view(np.uint32)
    return ((bits + (bits >> 16 & 1) + 0x7FFF) >> 16).astype("<u2")


def narrow(values: np.ndarray, dtype: DType) -> np.ndarray:
    """Round float32 or float64 values to `dtype`. Infinity is an error if the type has none."""
    if values.dtype == numpy_dtype(dtype) or not values.size:
        return values.astype(numpy_dtype(dtype), copy=False)
    with np.errstate(all="ignore"):
        if np.isfinite(_rounded(np.array([values.min(), values.max()]), dtype)).all():
            return _rounded(values, dtype)  # what lies between these is finite too
        nans, bits = np.isnan(values), values.view(f"u{values.itemsize}")
        quiet = bits | (1 << (np.finfo(values.dtype).nmant - 1))  # signalling NaNs are not portable
        result = _rounded(np.where(nans, quiet, bits).view(values.dtype), dtype)
        lost = ~np.isfinite(result) & ~nans & (result.astype(values.dtype) != values)
    if lost.any():
        index = int(lost.argmax())
        raise OutOfRangeError(float(values.flat[index]), dtype, index)
    return result


def _rounded(values: np.ndarray, dtype: DType) -> np.ndarray:
    # numpy rounds float64 directly, but ml_dtypes goes by way of float32.
    twice = values.itemsize == 8 and not hasattr(np, dtype.name)
    return (_round_to_odd(values) if twice else values).astype(numpy_dtype(dtype))


def _round_to_odd(values: np.ndarray) -> np.ndarray:
    """Truncate to float32 and make inexact results odd, so that a second rounding is harmless."""
    nearest = values.astype(np.float32)
    bits = nearest.view(np.uint32)
    bits = (bits - (abs(nearest) > abs(values))) | (nearest != values)
    return bits.view(np.float32)

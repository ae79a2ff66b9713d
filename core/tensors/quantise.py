"""Symmetric int8, with a scale for each index of axis 0, computed exactly as PyTorch does."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..errors import UserError
from ..files import Bytes
from .arrays import flat_bytes, widened
from .dtypes import DTYPES
from .tensor import Tensor

_HALF_RANGE = np.float32(127.5)  # of -128 to 127
_MIN_SCALE = np.finfo(np.float32).eps
_BLOCK_BYTES = 1 << 19  # a block and its scaled copy both stay in the processor's cache


class Quantised(NamedTuple):
    values: Tensor  # int8, computed as it is read
    scale: Tensor  # `NAME.scale`, float32
    error: float  # the largest difference between a value and its int8 times its scale


def can_quantise(tensor: Tensor) -> bool:
    """Return whether int8 would help. A vector would need a scale for each of its elements."""
    return tensor.dtype.is_float and len(tensor.shape) > 1 and not tensor.is_scale


def quantise(tensor: Tensor) -> Quantised:
    """Return the int8 values, their scales and the worst error. The tensor is read in pieces."""
    peaks = _peaks(tensor)
    scales = np.maximum(peaks / _HALF_RANGE, _MIN_SCALE)

    def pieces() -> Iterator[Bytes]:
        for rows, block in _blocks(tensor):
            # PyTorch multiplies by the reciprocal, which can round differently from a division.
            scaled = block * (1 / scales[rows, None])
            np.rint(scaled, out=scaled)
            yield flat_bytes(scaled.clip(-128, 127, out=scaled).astype(np.int8))

    scale_bytes = flat_bytes(scales.astype("<f4"))
    return Quantised(
        Tensor(tensor.name, DTYPES["int8"], tensor.shape, pieces),
        Tensor.of(
            f"{tensor.name}.scale", DTYPES["float32"], scales.shape, scale_bytes, is_scale=True
        ),
        # No value is off by more than half a step, and a row's peak, at 127.5 steps, is that far.
        float(np.minimum(peaks, scales / 2).max(initial=0)),
    )


def _peaks(tensor: Tensor) -> np.ndarray:
    """Return the largest magnitude in each row, a row being one index of axis 0."""
    if not tensor.count and tensor.shape[0]:
        raise UserError(f"quantise: tensor {tensor.name!r} is empty; leave it out")
    peaks = np.zeros(tensor.shape[0], np.float32)
    with np.errstate(invalid="ignore"):
        for rows, block in _blocks(tensor):
            peaks[rows] = np.maximum(peaks[rows], abs(block).max(axis=1))
    if not (finite := np.isfinite(peaks)).all():
        raise UserError(
            f"quantise: tensor {tensor.name!r} has a value that is not a finite float32, "
            f"at index {finite.argmin()} of axis 0"
        )
    return peaks


def _blocks(tensor: Tensor) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield float32 matrices of whole rows, or of part of one row, with the rows they are in."""
    width, done = tensor.count // max(tensor.shape[0], 1), 0
    for piece in tensor.slices(_BLOCK_BYTES):
        with np.errstate(over="ignore", invalid="ignore"):
            values = widened(tensor.dtype, piece).astype(np.float32, copy=False)
        while len(values):
            row, column = divmod(done, width)
            length = min(len(values), width - column)
            count = len(values) // width if length == width else 1
            yield slice(row, row + count), values[: count * length].reshape(count, length)
            values, done = values[count * length :], done + count * length

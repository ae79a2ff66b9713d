"""Measures how two tensors of one shape differ, a piece at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .arrays import elements
from .tensor import Tensor


class Difference(NamedTuple):
    elements: int  # how many differ in value; a NaN equals a NaN
    largest: float  # infinite where only one side is NaN


def difference(first: Tensor, second: Tensor) -> Difference:
    """Compare the values of two tensors of one shape, whose types may differ."""
    count, largest = 0, 0.0
    for left, right in _side_by_side(_values(first), _values(second)):
        with np.errstate(all="ignore"):
            differs, gaps = left != right, _gaps(left, right)
            if np.isnan(gap := gaps.max()):  # from a NaN, or from two equal infinities
                differs &= ~(np.isnan(left) & np.isnan(right))
                gap = np.where(np.isnan(gaps), np.inf, gaps)[differs].max(initial=0)
        count, largest = count + int(np.count_nonzero(differs)), max(largest, float(gap))
    return Difference(count, largest)


def same_bytes(first: Tensor, second: Tensor) -> bool:
    """Return whether two tensors of one type and shape are equal, bit for bit."""
    sides = ((np.frombuffer(piece, np.uint8) for piece in t.slices()) for t in (first, second))
    return all(np.array_equal(left, right) for left, right in _side_by_side(*sides))


def _side_by_side(
    first: Iterator[np.ndarray], second: Iterator[np.ndarray]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Cut two streams of equal length at the same places."""
    right = np.empty(0)
    for left in first:
        while len(left):
            right = right if len(right) else next(second)
            length = min(len(left), len(right))
            yield left[:length], right[:length]
            left, right = left[length:], right[length:]


def _values(tensor: Tensor) -> Iterator[np.ndarray]:
    """Yield the elements in one of numpy's own types, without the padding of a packed type."""
    remaining = tensor.count
    for piece in tensor.slices():
        values = elements(tensor.dtype, piece)[:remaining]
        remaining -= len(values)
        with np.errstate(invalid="ignore"):
            values = values if hasattr(np, tensor.dtype.name) else values.astype(np.float32)
        yield values


def _gaps(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    if left.dtype == right.dtype and left.dtype.kind in "iu":  # exact, even beyond 2**53
        return (np.maximum(left, right) - np.minimum(left, right)).view(f"u{left.itemsize}")
    return abs(np.subtract(left, right, dtype=np.result_type(left, right, np.float32)))

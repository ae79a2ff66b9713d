"""A tensor's range, and how many of its values are not finite, found a piece at a time."""

from typing import NamedTuple

import numpy as np

from .arrays import elements, widened
from .tensor import Tensor


class Summary(NamedTuple):
    least: float | None  # of the finite values, if any; of their magnitudes if they are complex
    greatest: float | None
    nans: int
    infinities: int


def summarise(tensor: Tensor) -> Summary:
    """Return the tensor's range, and its counts of NaNs and infinities."""
    ends, nans, infinities, remaining = [], 0, 0, tensor.count
    is_integer = "int" in tensor.dtype.name or tensor.dtype.name == "bool"
    decode = elements if is_integer else widened
    for piece in tensor.slices():
        values = decode(tensor.dtype, piece)[:remaining]  # a packed type may end with padding
        remaining -= len(values)
        if is_integer:
            values = values if values.itemsize > 1 else values.astype(np.int16)
        else:
            with np.errstate(all="ignore"):
                finite = values[np.isfinite(values)]
                count = int(np.isnan(values).sum())
                nans, infinities = nans + count, infinities + len(values) - len(finite) - count
                values = abs(finite.astype(complex)) if np.iscomplexobj(finite) else finite
        if len(values):
            ends += [values.min(), values.max()]
    if not ends:
        return Summary(None, None, nans, infinities)
    return Summary(_number(min(ends)), _number(max(ends)), nans, infinities)


def _number(value: np.generic) -> float:
    """Convert through the shortest text, so that a float32's 0.1 is not 0.10000000149."""
    return int(value) if isinstance(value, np.integer) else float(str(value))

"""Sparse tensors, which are read as the dense tensors that they stand for."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from ..errors import UserError, about
from ..files import Bytes
from .arrays import elements
from .limits import check_shape
from .scratch import zeros
from .tensor import PIECE, Tensor

# From the positions of some stored values to their coordinates, an array for each dimension.
Locate = Callable[[np.ndarray], Sequence[np.ndarray]]


def scatter(
    values: Tensor, shape: Sequence[int], locator: Callable[[], Locate], path: str
) -> Tensor:
    """Return a tensor of zeros with the flat `values` put in. `locator` is called only for data."""
    name, width = values.name, values.dtype.block_bytes

    def pieces() -> Iterator[Bytes]:
        with about(path):
            target, locate, done = zeros(whole.nbytes), locator(), 0
            cells = elements(values.dtype, target)
            for piece in values.slices(min(PIECE, width << 16)):
                stored = elements(values.dtype, piece)
                try:
                    where = locate(np.arange(done, done := done + len(stored)))
                    cells[np.ravel_multi_index(tuple(where), whole.shape)] = stored
                except (IndexError, ValueError):
                    raise UserError(f"sparse tensor {name!r} has an index out of range") from None
        yield target

    whole = replace(values, shape=check_shape(name, shape), pieces=pieces)
    if values.dtype.block_elements > 1 or not shape:
        raise UserError(f"sparse tensor {name!r} is packed or a scalar; save it as a dense one")
    return whole

"""TFLite's sparse tensors: a tree with a level for each dimension, dense or compressed (CSR)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...binary.flatbuffer import Table
from ...errors import UserError
from ..limits import MAX_RANK
from ..sparse import Locate, dense
from ..tensor import Tensor

_TRAVERSAL, _BLOCK_MAP, _LEVELS = range(3)
_COMPRESSED, _DENSE_SIZE, _SEGMENTS, _INDICES = 0, 1, 2, 4  # a union takes two slots
_INDEX_TYPES = {1: "<i4", 2: "<u2", 3: "<u1"}


class _Level(NamedTuple):
    size: int  # of a dense level; 0 for a compressed one, which has the two arrays
    segments: np.ndarray  # where each parent's children start
    indices: np.ndarray  # each child's coordinate


def expanded(values: Tensor, shape: Sequence[int], sparsity: Table, path: str) -> Tensor:
    # The dimensions are the shape's, then one within the block for each that `blocked` lists.
    order, blocked = sparsity.scalars(_TRAVERSAL, "i"), sparsity.scalars(_BLOCK_MAP, "i")
    levels = [_level(table) for table in sparsity.tables(_LEVELS)]
    sound = (
        len(levels) == len(order) <= 2 * MAX_RANK
        and sorted(order) == list(range(len(shape) + len(blocked)))
        and set(blocked) <= set(range(len(shape)))
        and _leaves(levels) == values.count
    )
    if not sound:
        raise UserError(f"sparse tensor {values.name!r} has an index that does not fit its values")

    def locator() -> Locate:
        starts = [level.segments.astype(np.int64) for level in levels]

        def locate(nodes: np.ndarray) -> list[np.ndarray]:
            found = {}
            for axis, level, first in reversed(list(zip(order, levels, starts, strict=True))):
                if level.size:
                    nodes, found[axis] = np.divmod(nodes, level.size)
                else:
                    found[axis] = level.indices[nodes].astype(np.int64)
                    nodes = first.searchsorted(nodes, "right") - 1
            for inner, axis in enumerate(blocked, len(shape)):
                found[axis] = found[axis] * levels[order.index(inner)].size + found[inner]
            return [found[axis] for axis in range(len(shape))]

        return locate

    return dense(values, shape, locator, path)


def _level(table: Table) -> _Level:
    size = 0 if table.scalar(_COMPRESSED, "b") else table.scalar(_DENSE_SIZE, "I")
    return _Level(size, _vector(table, _SEGMENTS), _vector(table, _INDICES))


def _vector(table: Table, slot: int) -> np.ndarray:
    dtype, holder = (
        np.dtype(_INDEX_TYPES.get(table.scalar(slot, "B"), "<u1")),
        table.table(slot + 1),
    )
    return np.frombuffer(holder.bytes(0, dtype.itemsize) if holder else b"", dtype)


def _leaves(levels: list[_Level]) -> int | None:
    """How many values the tree holds, or None if a level does not fit the one above it."""
    nodes = 1
    for level in levels:
        if not level.size and len(level.segments) != nodes + 1:
            return None
        nodes = nodes * level.size if level.size else len(level.indices)
    return nodes

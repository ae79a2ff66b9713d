"""TFLite's sparse tensors: a tree with a level for each dimension, dense or compressed (CSR)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...binary.flatbuffer import TableView
from ...errors import UserError
from ..limits import MAX_RANK
from ..sparse import Locate, scatter
from ..tensor import Tensor

_INDEX_TYPES = {1: "<i4", 2: "<u2", 3: "<u1"}


class _Level(NamedTuple):
    size: int  # of a dense level; 0 for a compressed one, which has the two arrays
    segments: np.ndarray  # where each parent's children start
    indices: np.ndarray  # each child's coordinate


def to_dense(values: Tensor, shape: Sequence[int], sparsity: TableView, path: str) -> Tensor:
    """Return the dense tensor that the stored values and their index stand for."""
    # The dimensions are the shape's, then one within the block for each that `blocked` lists.
    order, blocked = sparsity["traversal_order"], sparsity["block_map"]
    levels = [_level(table) for table in sparsity["levels"]]
    is_valid = (
        len(levels) == len(order) <= 2 * MAX_RANK
        and sorted(order) == list(range(len(shape) + len(blocked)))
        and set(blocked) <= set(range(len(shape)))
        and _count_values(levels) == values.count
    )
    if not is_valid:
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

    return scatter(values, shape, locator, path)


def _level(table: TableView) -> _Level:
    size = 0 if table["is_compressed"] else table["dense_size"]
    return _Level(size, _index_array(table, "segments"), _index_array(table, "indices"))


def _index_array(level: TableView, field: str) -> np.ndarray:
    dtype, holder = np.dtype(_INDEX_TYPES.get(level[f"{field}_type"], "<u1")), level[field]
    return np.frombuffer(holder.raw("values", dtype.itemsize) if holder else b"", dtype)


def _count_values(levels: list[_Level]) -> int | None:
    """Return how many values the tree holds, or None if a level does not fit the one above it."""
    nodes = 1
    for level in levels:
        if not level.size and len(level.segments) != nodes + 1:
            return None
        nodes = nodes * level.size if level.size else len(level.indices)
    return nodes

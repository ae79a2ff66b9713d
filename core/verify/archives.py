"""Finds the archives (see `emit.archive`) in a binary, and lists their entries by name.

Looking entries up by name works whatever number of shards the build used.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..emit.archive import EXTENTS, START, name_in

_BLOCK_BYTES = 1 << 17
_FIRST_BYTES = START.size + EXTENTS.size


class FoundEntry(NamedTuple):
    head: bytes
    offset: int  # of its data, in the binary
    size: int


def find_entries(data: memoryview) -> dict[bytes, list[FoundEntry]]:
    """Return the entries of all the archives in the data, by name."""
    entries: dict[bytes, list[FoundEntry]] = defaultdict(list)
    for start in _possible_starts(data):
        for name, entry in _entries(data, start):
            entries[name].append(entry)
    return entries


def _possible_starts(data: memoryview) -> Iterator[int]:
    """Yield each offset where an archive may start: the count fits the first head's offset."""
    values = np.frombuffer(data, np.uint8)
    count = len(data) - _FIRST_BYTES
    if count <= 0:
        return
    numbers = np.ndarray((len(data) - 3,), "<u4", data, strides=(1,))
    for start in range(0, count, _BLOCK_BYTES):
        end = min(start + _BLOCK_BYTES, count)
        # A quick filter: the count's high byte is 0, and its low byte fixes the offset's low byte.
        low, high, head = (values[start + at : end + at] for at in (4, 7, 8))
        maybe = start + np.flatnonzero((low * EXTENTS.size + START.size == head) & (high == 0))
        counts, heads = numbers[maybe + 4], numbers[maybe + 8]
        yield from maybe[(counts > 0) & (heads == START.size + EXTENTS.size * counts)].tolist()


def _entries(data: memoryview, start: int) -> Iterator[tuple[bytes, FoundEntry]]:
    """Yield the archive's entries, up to the first damaged one."""
    size, count = START.unpack_from(data, start)
    archive, next_head = data[start : start + size], START.size + EXTENTS.size * count
    if not next_head <= size == len(archive):
        return
    for head_at, head_size, data_at, data_size in EXTENTS.iter_unpack(
        archive[START.size : next_head]
    ):
        if head_at != next_head or not head_at + head_size <= data_at <= size - data_size:
            return
        next_head += head_size
        if (name := name_in(head := bytes(archive[head_at:next_head]))) is None:
            return
        yield name, FoundEntry(head, start + data_at, data_size)

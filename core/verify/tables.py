"""Reads a target's table of tensors. In a stripped file, nothing else identifies each array."""

import re
import struct
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .images import Image

# A `bakein_tensor` is a name, a type, a rank, a shape, the data and its size.
_ROW_LAYOUTS = ("<8xHxxBxxx8xI4xQ", "<4xHxxBxxx4xII", "<4xHBx4xII")  # the last has short enums
_MAX_TABLES = 16


class Row(NamedTuple):
    offset: int | None  # of the data in the file; None if the pointer leads nowhere
    size: int


def find_tables(data: bytes, kinds: Sequence[tuple[int, int]], image: Image) -> Iterator[list[Row]]:
    """Yield the rows of each table in `data` whose tensors have these type tags and ranks."""
    for layout in _ROW_LAYOUTS:
        size, tag_at = len(kinds) * struct.calcsize(layout), int(layout[1])
        matches = re.finditer(re.escape(kinds[0][0].to_bytes(2, "little")), data)
        end, count = 0, 0
        for start in (match.start() - tag_at for match in matches):
            if start < end or start + size > len(data) or count == _MAX_TABLES:
                continue
            rows = struct.iter_unpack(layout, memoryview(data)[start : start + size])
            if all(row[:2] == kind for row, kind in zip(rows, kinds, strict=True)):
                rows = struct.iter_unpack(layout, data[start : start + size])
                yield [Row(image.offset_of(pointer), nbytes) for _, _, pointer, nbytes in rows]
                end, count = start + size, count + 1

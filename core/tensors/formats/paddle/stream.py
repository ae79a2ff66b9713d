"""The tensor stream: how protobuf and PIR models keep their weights, as records without names."""

import struct
from collections.abc import Iterable
from math import prod

from ....binary.cursor import Cursor, pack_numbers
from ....binary.protobuf import parse
from ....errors import UserError
from ....files import Bytes
from ...limits import check_shape
from .program import MESSAGES, Weight, dtype_of, weight


def read(data: Bytes, names: Iterable[str]) -> list[Weight]:
    cursor = Cursor(data)
    weights = [_read_record(cursor, name) for name in names]
    if cursor.remaining:
        raise UserError(
            f"has {cursor.remaining:,} bytes more than the program's {len(weights)} weights take; "
            "is it from another model?"
        )
    return weights


def write(weights: Iterable[Weight]) -> list[Bytes]:
    return [chunk for each in weights for chunk in _write_record(each)]


def _read_record(cursor: Cursor, name: str) -> Weight:
    if not cursor.remaining:
        raise UserError(f"ends before weight {name!r}; is it cut short, or from another model?")
    start = cursor.position
    version, levels = cursor.unpack("IQ")
    if version:
        raise UserError(f"is not a Paddle weights file, or is damaged at weight {name!r}")
    lod = [cursor.numbers("Q", cursor.number("Q") // 8) for _ in range(levels)]
    _, size = cursor.unpack("Ii")
    desc = parse(MESSAGES["Tensor"], cursor.take(size), "a Paddle weights file")
    shape = check_shape(name, desc.dims[:])
    needed = dtype_of(name, desc.data_type).nbytes(prod(shape))
    found = weight(name, desc.data_type, shape, cursor.take(min(needed, cursor.remaining)))
    return found._replace(lod=lod, record=cursor.since(start))


def _write_record(each: Weight) -> list[Bytes]:
    if each.record:
        return [each.record]
    levels = [pack_numbers("Q", [8 * len(level), *level]) for level in each.lod]
    desc = MESSAGES["Tensor"](data_type=each.data_type, dims=each.tensor.shape).SerializeToString()
    head = [struct.pack("<IQ", 0, len(levels)), *levels, struct.pack("<Ii", 0, len(desc)), desc]
    return [b"".join(head), each.tensor.data()]

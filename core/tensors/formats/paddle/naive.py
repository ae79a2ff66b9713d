"""Paddle-Lite's naive encoding: every field of every struct in order, with no tags or padding."""

import struct
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from ....binary.cursor import Cursor, pack_numbers
from ....binary.schema import NUMBER_CODES, Record, parse_schema
from ....errors import UserError
from ....files import Bytes
from .program import LITE_DATA_TYPES, LITE_KINDS, Type, Weight, weight

# `enum` and `unchecked_enum` are this encoding's own types; `_codec` has their readers.
_SCHEMA = parse_schema(
    {
        "Program": "blocks *Block; version Version",
        "Version": "version int64",
        "Block": "idx int32; parent_idx int32; vars *Var; ops *Op; forward_block_idx int32",
        "Var": "name string; type VarType; persistable bool",
        "VarType": """kind enum; selected_rows Tensor; lod_tensor LoD; tensor_array LoD;
            reader Reader; tuple Tuple""",
        "Reader": "lod_tensor *LoD",
        "Tuple": "element_type *enum",
        "LoD": "tensor Tensor; lod_level int32",
        "Tensor": "data_type unchecked_enum; dims *int64",
        "Op": "type string; inputs *Slot; outputs *Slot; attrs *Attr; is_target bool",
        "Slot": "parameter string; arguments *string",
        "Attr": """name string; type int32; i int32; f float; s bytes; ints *int32;
            floats *float; strings *bytes; b bool; bools *bool; block_idx int32; l int64;
            blocks_idx *int32; longs *int64""",
        "Weights": "params *Param",
        "Param": """name string; model_version uint32; lod_level uint64; lod *Level;
            tensor_version uint32; data_type enum; dims *int64; data view""",
        "Level": "offsets *uint64",
    }
)
# This encoding numbers the types in its own order.
_TYPES = [*LITE_DATA_TYPES, *LITE_KINDS, Type.RAW, Type.TUPLE]
_COUNT = struct.Struct("<Q")


def read_program(data: Bytes) -> Record:
    return _read_whole("Program", data)


def write_program(program: Record) -> bytes:
    return b"".join(_write_whole("Program", program))


def read_weights(data: Bytes) -> list[Weight]:
    return [
        weight(p["name"], p["data_type"], p["dims"], p["data"])._replace(
            lod=[level["offsets"] for level in p["lod"]]
        )
        for p in _read_whole("Weights", data)["params"]
    ]


def write_weights(weights: list[Weight]) -> list[Bytes]:
    params = [
        {
            "name": tensor.name,
            "lod_level": len(lod),
            "lod": [{"offsets": level} for level in lod],
            "data_type": data_type,
            "dims": tensor.shape,
            "data": tensor.data(),
        }
        for tensor, data_type, lod, _ in weights
    ]
    return _write_whole("Weights", {"params": params})


def _read_whole(name: str, data: Bytes) -> Record:
    cursor = Cursor(data)
    record = _codec(name).read(cursor)
    cursor.expect_end(f"the {name.lower()}")
    return record


def _write_whole(name: str, record: Record) -> list[Bytes]:
    chunks: list[Bytes] = []
    _codec(name).write(record, chunks.append)
    return chunks


Emit = Callable[[Bytes], None]


class _Codec(NamedTuple):
    """How to read and write one type, and the value that an absent field of it has."""

    read: Callable[[Cursor], Any]
    write: Callable[[Any, Emit], None]
    zero: Any


@cache
def _codec(name: str, is_list: bool = False) -> _Codec:
    if is_list:
        return _numbers(NUMBER_CODES[name]) if name in NUMBER_CODES else _list(_codec(name))
    if name in NUMBER_CODES:
        return _number(NUMBER_CODES[name])
    if name in _SCHEMA:
        return _struct({f.name: _codec(f.type, f.is_list) for f in _SCHEMA[name].values()})
    return {
        "view": _Codec(_read_sized, _write_sized, b""),
        "bytes": _Codec(lambda cursor: bytes(_read_sized(cursor)), _write_sized, b""),
        "string": _Codec(lambda cursor: cursor.text("Q"), _write_text, ""),
        "enum": _Codec(_read_type, _write_type, 0),
        "unchecked_enum": _Codec(_read_unchecked_type, _write_type, 0),
    }[name]


def _struct(fields: dict[str, _Codec]) -> _Codec:
    def write(record: Record, emit: Emit) -> None:
        for name, codec in fields.items():
            codec.write(record.get(name, codec.zero), emit)

    return _Codec(lambda cursor: {name: c.read(cursor) for name, c in fields.items()}, write, {})


def _list(item: _Codec) -> _Codec:
    def write(items: list[Any], emit: Emit) -> None:
        emit(_COUNT.pack(len(items)))
        for value in items:
            item.write(value, emit)

    # Each item takes some bytes, so a damaged count fails at the end of the data.
    return _Codec(lambda cursor: [item.read(cursor) for _ in range(_count(cursor))], write, ())


def _number(code: str) -> _Codec:
    form = struct.Struct(f"<{code}")
    return _Codec(
        lambda cursor: form.unpack(cursor.take(form.size))[0],
        lambda number, emit: emit(form.pack(number)),
        0,
    )


def _numbers(code: str) -> _Codec:
    return _Codec(
        lambda cursor: cursor.numbers(code, count) if (count := _count(cursor)) else (),
        lambda numbers, emit: emit(struct.pack(f"<Q{len(numbers)}{code}", len(numbers), *numbers)),
        (),
    )


def _count(cursor: Cursor) -> int:
    return _COUNT.unpack(cursor.take(_COUNT.size))[0]


def _read_sized(cursor: Cursor) -> memoryview:
    return cursor.take(_count(cursor))


def _write_sized(data: Bytes, emit: Emit) -> None:
    emit(_COUNT.pack(len(data)))
    emit(data)


def _write_text(text: str, emit: Emit) -> None:
    _write_sized(text.encode(), emit)


def _read_type(cursor: Cursor) -> int:
    number = cursor.number("I")
    if number >= len(_TYPES):
        raise UserError(f"is damaged: {number} is neither a data type nor a kind of variable")
    return int(_TYPES[number])


def _read_unchecked_type(cursor: Cursor) -> int:
    """Read a variable's data type. opt never sets it, and may leave stray memory there."""
    number = cursor.number("I")
    return int(LITE_DATA_TYPES[number]) if number < len(LITE_DATA_TYPES) else 0


def _write_type(number: int, emit: Emit) -> None:
    emit(pack_numbers("I", [_TYPES.index(number)]))

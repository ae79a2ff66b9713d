"""Paddle-Lite's FlatBuffers encoding, as in `.nb` files with meta_version 1 and 2."""

import struct
import sys
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from ....binary import flatbuffer
from ....errors import UserError
from ....files import Bytes
from .layout import CODES, Cursor, Field, Record, pack, parse_rows
from .program import VALUE_FIELDS, Weight, weight

MAX_STREAMED_WEIGHTS = 0xFFFF
MAX_BUFFER_BYTES = 2**31 - 1
_MAX_SHARED_TEXT = 200  # bytes; sharing longer ones would look like an attack to our reader

# A field's place in its row is its slot.
_TABLES = parse_rows(
    {
        "Program": "blocks [Block]; version Version; op_version_map OpVersions",
        "Version": "version i64",
        "OpVersions": "pair [OpVersionPair]",
        "OpVersionPair": "op_name str; op_version OpVersion",
        "OpVersion": "version i32",
        "Block": "idx i32; parent_idx i32; vars [Var]; ops [Op]; forward_block_idx i32=-1",
        "Var": "name str; type VarType; persistable bool; need_check_feed bool",
        "VarType": """kind i32; selected_rows Tensor; lod_tensor LoD; tensor_array LoD;
            reader Reader; tuple Tuple""",
        "Reader": "lod_tensor [LoD]",
        "Tuple": "element_type [i32]",
        "LoD": "tensor Tensor; lod_level i32",
        "Tensor": "data_type i32; dims [i64]",
        "Op": "type str; inputs [Slot]; outputs [Slot]; attrs [Attr]; is_target bool",
        "Slot": "parameter str; arguments [str]",
        "Attr": """name str; type i32; i i32; f f32; s bytes; ints [i32]; floats [f32];
            strings [str]; b bool; bools [bool]; block_idx i32; l i64; blocks_idx [i32];
            longs [i64]; float64 f64; float64s [f64]""",
        "Weights": "params [Param]",
        "Param": "version OpVersion; name str; tag u8; tensor Data",
        "Data": "lod_level i32; lod [i64]; dim [i64]; data_type i32; data view",
    }
)
_ATTR_SLOTS = {field.name: slot for slot, field in enumerate(_TABLES["Attr"])}
_STREAM_HEAD = struct.Struct("<HI")  # how many weights, and the size of the largest


def read_program(data: Bytes) -> Record:
    return _read_table(flatbuffer.root(data), "Program")


def write_program(program: Record) -> bytes:
    return b"".join(_Writer().finish("Program", program))


def read_weights(data: Bytes) -> list[Weight]:
    """Meta_version 1 has all weights in one buffer."""
    return [_weight(param) for param in _read_table(flatbuffer.root(data), "Weights")["params"]]


def write_weights(weights: list[Weight]) -> list[Bytes]:
    return _Writer().finish("Weights", {"params": [_param(each) for each in weights]})


def read_stream(data: Bytes) -> list[Weight]:
    """Meta_version 2 has a buffer for each weight."""
    cursor = Cursor(data)
    version, reserved = cursor.unpack("<HH")
    if version:
        raise UserError(f"is damaged, or too new: its weights are of version {version}")
    cursor.take(reserved)
    count, _ = Cursor(cursor.take(*cursor.unpack("<H"))).unpack(_STREAM_HEAD.format)
    weights = []
    for _ in range(count):
        record = Cursor(cursor.take(*cursor.unpack("<I")))
        record.take(record.unpack("<I")[0] - 4)
        weights.append(_weight(_read_table(flatbuffer.root(record.take(record.left)), "Param")))
    cursor.finish("the last weight")
    return weights


def write_stream(weights: list[Weight]) -> list[Bytes]:
    if len(weights) > MAX_STREAMED_WEIGHTS:
        raise UserError(
            f"has {len(weights):,} weights, and nb holds {MAX_STREAMED_WEIGHTS:,}; choose nb1"
        )
    chunks: list[Bytes] = []
    for each in weights:
        buffer = _Writer().finish("Param", _param(each))
        chunks += [struct.pack("<II", sum(map(len, buffer)) + 4, 4), *buffer]
    largest = max((each.tensor.nbytes for each in weights), default=0)
    head = struct.pack("<HHH", 0, 0, _STREAM_HEAD.size) + _STREAM_HEAD.pack(len(weights), largest)
    return [head, *chunks]


def _weight(param: Record) -> Weight:
    if param["tag"] != 1 or not (tensor := param.get("tensor")):
        raise UserError(f"is damaged: weight {param['name']!r} has no tensor")
    return weight(param["name"], tensor["data_type"], tensor["dim"], tensor["data"])


def _param(each: Weight) -> Record:
    tensor = {"dim": each.tensor.shape, "data_type": each.data_type, "data": each.tensor.data()}
    return {"name": each.tensor.name, "tag": 1, "tensor": tensor}


def _read_table(table: flatbuffer.Table, name: str) -> Record:
    fields = _TABLES[name]
    slots = range(len(fields))
    if name == "Attr":  # opt writes all its lists, and one field at most is of use
        own = _ATTR_SLOTS.get(VALUE_FIELDS.get(table.scalar(1, "i"), ""))
        slots = (0, 1) if own is None else (0, 1, own)
    values = ((fields[slot].name, _read_field(table, slot, fields[slot])) for slot in slots)
    return {field: value for field, value in values if value is not None}


def _read_field(table: flatbuffer.Table, slot: int, field: Field) -> Any:
    _, kind, is_list, default = field
    if code := CODES.get(kind):
        return table.scalars(slot, code) if is_list else table.scalar(slot, code, default)
    if kind == "str":
        return table.strings(slot) if is_list else table.string(slot)
    if kind not in _TABLES:
        return table.bytes(slot) if kind == "view" else bytes(table.bytes(slot))
    if is_list:
        return [_read_table(child, kind) for child in table.tables(slot)]
    return (child := table.table(slot)) and _read_table(child, kind)


@cache
def _library() -> Any:
    """A private copy of the flatbuffers package that does without numpy, as it is able to.

    Importing numpy takes longer than converting most models. The user's copy stays as it is.
    """
    name = f"{__name__}_library"
    spec = find_spec("flatbuffers")
    assert spec, "flatbuffers is a dependency"
    package = sys.modules[name] = type(sys)(name)
    package.__path__ = list(spec.submodule_search_locations or ())
    vars(import_module(f"{name}.compat"))["import_numpy"] = lambda: None
    return import_module(f"{name}.builder")


class _Writer:
    """One buffer. The library builds from the end backwards, and counts offsets from the end."""

    def __init__(self) -> None:
        self._builder = _library().Builder(256)
        self._written: dict[object, int] = {}
        # Weights' data follows what the library builds, at negative offsets, and is never copied.
        self._tail: list[Bytes] = []
        self._tail_size = 0

    def finish(self, name: str, record: Record) -> list[Bytes]:
        self._builder.Finish(self._table(name, record))
        self._check_size()
        return [self._builder.Output(), *self._tail]

    def _check_size(self) -> None:
        if self._builder.Offset() + self._tail_size > MAX_BUFFER_BYTES:
            raise UserError("is too large: nb holds 2 GiB in each weight, and nb1 2 GiB in all")

    def _table(self, name: str, record: Record) -> int:
        if known := self._written.get(id(record)):
            return known
        builder, fields = self._builder, _TABLES[name]
        slots = []
        for slot, field in enumerate(fields):
            value = record.get(field.name)
            if field.is_list:  # an absent list aborts the runtime, so an empty one is written
                slots.append((slot, "offset", self._vector(field.type, value or ())))
            elif value is not None and field.type in CODES:
                slots.append((slot, field.type, value))
            elif value is not None:
                slots.append((slot, "offset", self._child(field.type, value)))
        builder.StartObject(len(fields))
        for slot, kind, value in slots:
            getattr(builder, _PREPEND[kind])(value)
            builder.Slot(slot)
        offset = self._written[id(record)] = builder.EndObject()
        return offset

    def _child(self, kind: str, value: Any) -> int:
        if kind in _TABLES:
            return self._table(kind, value)
        if kind == "view":
            return self._append(value)
        text = value.encode() if isinstance(value, str) else value
        if len(text) > _MAX_SHARED_TEXT:
            return self._builder.CreateString(text)
        return self._builder.CreateSharedString(text)

    def _vector(self, kind: str, items: Any) -> int:
        if not items and (known := self._written.get(())):
            return known
        builder, code = self._builder, CODES.get(kind, "I")
        if kind not in CODES:
            items = [self._child(kind, item) for item in items]
        size = struct.calcsize(code)
        end = builder.StartVector(size, len(items), size if items else 8) + size * len(items)
        if kind not in CODES:  # each offset counts from its own place
            items = [end - 4 * index - offset for index, offset in enumerate(items)]
        data = pack(code, items)  # all at once: the library would take them one by one
        builder.head -= len(data)
        builder.Bytes[builder.head : builder.head + len(data)] = data
        offset = builder.EndVector()
        if not items:
            self._written[()] = offset
        return offset

    def _append(self, data: Bytes) -> int:
        offset, padding = -self._tail_size, -len(data) % 4
        self._tail_size += 4 + len(data) + padding
        self._check_size()
        self._tail += [pack("I", [len(data)]), data, bytes(padding)]
        return offset


_PREPEND = {
    "offset": "PrependUOffsetTRelative",
    "bool": "PrependBool",
    "u8": "PrependUint8",
    "i32": "PrependInt32",
    "i64": "PrependInt64",
    "f32": "PrependFloat32",
    "f64": "PrependFloat64",
}

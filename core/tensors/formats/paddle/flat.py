"""Paddle-Lite's FlatBuffers encoding, as in `.nb` files with meta_version 1 and 2."""

import struct

from ....binary import flatbuffer, flatbuffer_writer
from ....binary.cursor import Cursor
from ....binary.schema import Record, parse_schema
from ....errors import UserError
from ....files import Bytes
from .program import VALUE_FIELDS, Weight, weight

MAX_STREAMED_WEIGHTS = 0xFFFF

_SCHEMA = parse_schema(
    {
        "Program": "blocks *Block; version Version; op_version_map OpVersions",
        "Version": "version int64",
        "OpVersions": "pair *OpVersionPair",
        "OpVersionPair": "op_name string; op_version OpVersion",
        "OpVersion": "version int32",
        "Block": """idx int32; parent_idx int32; vars *Var; ops *Op;
            forward_block_idx int32=-1""",
        "Var": "name string; type VarType; persistable bool; need_check_feed bool",
        "VarType": """kind int32; selected_rows Tensor; lod_tensor LoD; tensor_array LoD;
            reader Reader; tuple Tuple""",
        "Reader": "lod_tensor *LoD",
        "Tuple": "element_type *int32",
        "LoD": "tensor Tensor; lod_level int32",
        "Tensor": "data_type int32; dims *int64",
        "Op": "type string; inputs *Slot; outputs *Slot; attrs *Attr; is_target bool",
        "Slot": "parameter string; arguments *string",
        "Attr": """name string; type int32; i int32; f float; s bytes; ints *int32;
            floats *float; strings *string; b bool; bools *bool; block_idx int32; l int64;
            blocks_idx *int32; longs *int64; float64 double; float64s *double""",
        "Weights": "params *Param",
        "Param": "version OpVersion; name string; tag uint8; tensor Data",
        "Data": "lod_level int32; lod *int64; dim *int64; data_type int32; data view",
    }
)
_STREAM_HEAD = struct.Struct("<HI")  # how many weights, and the size of the largest


def read_program(data: Bytes) -> Record:
    return _read("Program", data)


def write_program(program: Record) -> bytes:
    return b"".join(_write("Program", program))


def read_weights(data: Bytes) -> list[Weight]:
    """Return the weights of meta_version 1, which are all in one buffer."""
    return [_weight(param) for param in _read("Weights", data)["params"]]


def write_weights(weights: list[Weight]) -> list[Bytes]:
    return _write("Weights", {"params": [_param(each) for each in weights]})


def read_stream(data: Bytes) -> list[Weight]:
    """Return the weights of meta_version 2, which have a buffer each."""
    cursor = Cursor(data)
    version, reserved = cursor.unpack("HH")
    if version:
        raise UserError(f"is damaged, or too new: its weights are of version {version}")
    cursor.take(reserved)
    count, _ = Cursor(cursor.sized("H")).unpack("HI")
    weights = []
    for _ in range(count):
        record = Cursor(cursor.sized("I"))
        record.take(record.number("I") - 4)
        weights.append(_weight(_read("Param", record.take(record.remaining))))
    cursor.expect_end("the last weight")
    return weights


def write_stream(weights: list[Weight]) -> list[Bytes]:
    if len(weights) > MAX_STREAMED_WEIGHTS:
        raise UserError(
            f"has {len(weights):,} weights, and nb holds {MAX_STREAMED_WEIGHTS:,}; choose nb1"
        )
    chunks: list[Bytes] = []
    for each in weights:
        buffer = _write("Param", _param(each))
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


def _read(type_name: str, data: Bytes) -> Record:
    return flatbuffer.view(_SCHEMA, type_name, data).record(_fields_in_use)


def _fields_in_use(table: flatbuffer.TableView) -> list[str] | None:
    """Pick the one field that holds an attribute's value, since opt writes all its lists."""
    if table.type_name != "Attr":
        return None
    field = VALUE_FIELDS.get(table["type"], "")
    return ["name", "type", field] if field in _SCHEMA["Attr"] else ["name", "type"]


def _write(type_name: str, record: Record) -> list[Bytes]:
    try:
        return flatbuffer_writer.write(_SCHEMA, type_name, record)
    except flatbuffer_writer.TooLargeError:
        raise UserError(
            "is too large: nb holds 2 GiB in each weight, and nb1 2 GiB in all"
        ) from None

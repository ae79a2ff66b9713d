"""A model in memory. Whatever its form, its program is held as Paddle's protobuf message."""

from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

from ....binary.protobuf import message_classes
from ....errors import UserError
from ....files import Bytes
from ...dtypes import DTYPES, DType
from ...limits import checked
from ...tensor import Tensor

Message = Any  # an instance of a class in MESSAGES; never changed once it is read

MESSAGES = message_classes(
    {
        "Program": "1 blocks *Block; 4 version Version; 5 op_version_map OpVersions",
        "Version": "1 version int64",
        "OpVersions": "1 pair *OpVersionPair",
        "OpVersionPair": "1 op_name !string; 2 op_version !OpVersion",
        "OpVersion": "1 version !int32",
        "Block": """1 idx !int32; 2 parent_idx !int32; 3 vars *Var; 4 ops *Op;
            5 forward_block_idx int32=-1""",
        "Op": "1 inputs *Slot; 2 outputs *Slot; 3 type !string; 4 attrs *Attr; 5 is_target bool",
        "Slot": "1 parameter !string; 2 arguments *string",
        "Attr": """1 name !string; 2 type !int32; 3 i int32; 4 f float; 5 s bytes; 6 ints *int32;
            7 floats *float; 8 strings *bytes; 10 b bool; 11 bools *bool; 12 block_idx int32;
            13 l int64; 14 blocks_idx *int32; 15 longs *int64; 16 float64s *double;
            17 var_name string; 18 var_names *string; 19 float64 double; 20 scalar Scalar;
            21 scalars *Scalar""",
        "Scalar": "1 type !int32; 2 b bool; 3 i int64; 4 r double; 5 c Complex",
        "Complex": "1 r !double; 2 i !double",
        "Var": """1 name !string; 2 type !VarType; 3 persistable bool; 4 need_check_feed bool;
            5 is_parameter bool; 6 stop_gradient bool; 7 attrs *VarAttr""",
        "VarAttr": "1 name !string; 2 type !int32; 3 i int32; 4 s bytes; 5 ints *int32",
        "VarType": """1 kind !int32; 2 selected_rows Tensor; 3 lod_tensor LoD; 4 tensor_array LoD;
            5 reader Reader; 7 tuple Tuple; 8 string Tensor; 9 strings Tensor; 10 vocab Tensor;
            11 sparse_coo Tensor; 12 sparse_csr Tensor""",
        "Reader": "1 lod_tensor *LoD",
        "Tuple": "1 element_type *int32",
        "LoD": "1 tensor !Tensor; 2 lod_level int32",
        "Tensor": "1 data_type !int32; 2 dims *int64",
    }
)


class AttrType(IntEnum):
    INT, FLOAT, STRING, INTS, FLOATS, STRINGS, BOOLEAN, BOOLEANS, BLOCK = range(9)
    LONG, BLOCKS, LONGS, FLOAT64S, VAR, VARS, FLOAT64, SCALAR, SCALARS = range(9, 18)


class Type(IntEnum):
    """Data types and kinds of variable share one numbering."""

    BOOL, INT16, INT32, INT64, FP16, FP32, FP64 = range(7)
    LOD_TENSOR, SELECTED_ROWS, FEED_MINIBATCH, FETCH_LIST, STEP_SCOPES = range(7, 12)
    LOD_RANK_TABLE, LOD_TENSOR_ARRAY, PLACE_LIST, READER = range(12, 16)
    RAW, TUPLE, SIZE_T, UINT8, INT8, BF16, COMPLEX64, COMPLEX128 = range(17, 25)
    STRING, STRINGS, VOCAB, FEED_LIST, PSTRING, SPARSE_COO, SPARSE_CSR = range(25, 32)
    FP8_E4M3FN, FP8_E5M2 = range(32, 34)
    UINT16, UINT32, UINT64 = range(36, 39)


LITE_DATA_TYPES = (*range(Type.FP64 + 1), Type.SIZE_T, Type.UINT8, Type.INT8)
LITE_KINDS = range(Type.LOD_TENSOR, Type.READER + 1)
# For each AttrType, the field of Attr that holds the value. Both are declared in the same order.
VALUE_FIELDS = dict(enumerate(field.name for field in MESSAGES["Attr"].DESCRIPTOR.fields[2:]))
# For each type of Scalar, the field that holds the value, and the type's name.
SCALAR_FIELDS = {1: ("b", "BOOLEAN"), 2: ("i", "LONG"), 3: ("r", "FLOAT64"), 4: ("c", "COMPLEX128")}
# The field of VarType that describes each kind of variable.
KIND_FIELDS = {
    Type.LOD_TENSOR: "lod_tensor",
    Type.SELECTED_ROWS: "selected_rows",
    Type.LOD_TENSOR_ARRAY: "tensor_array",
    Type.READER: "reader",
    Type.TUPLE: "tuple",
}
KERNEL = "__@kernel_type_attr@__"  # opt's choice for each op: op/alias/target/precision/layout

_SPELLINGS = {"SIZE_T": "uint64", "BF16": "bfloat16"}
DATA_TYPES: dict[int, DType] = {
    member.value: DTYPES[name]
    for member in Type
    if (name := _SPELLINGS.get(member.name, member.name.lower().replace("fp", "float"))) in DTYPES
}


class Weight(NamedTuple):
    tensor: Tensor
    data_type: int
    lod: Sequence[Sequence[int]] = ()
    record: Bytes | None = None  # its original bytes, if it came from a protobuf model


class Model(NamedTuple):
    form: str
    paths: tuple[str, ...]  # the program's file, then any combined weights file
    program: Message
    weights: list[Weight]
    lite_version: str = ""  # from the header of a .nb file
    # A protobuf program's bytes as read. Re-encoding would move unknown fields and unpack lists.
    original: bytes | None = None


def label(enumeration: type[IntEnum], number: int) -> str:
    """Return the name of a type's number, for messages."""
    try:
        return enumeration(number).name
    except ValueError:
        return f"type {number}"


def dtype_of(name: str, data_type: int) -> DType:
    if data_type not in DATA_TYPES:
        raise UserError(f"weight {name!r} has {label(Type, data_type)} for its data type")
    return DATA_TYPES[data_type]


def weight(name: str, data_type: int, dims: Sequence[int], data: Bytes) -> Weight:
    return Weight(checked(name, dtype_of(name, data_type), dims, data), data_type)


def tensor_of(var_type: Message) -> Message | None:
    """Return a variable's data type and dimensions, if its kind has them and they are known."""
    if var_type.kind == Type.SELECTED_ROWS:
        return var_type.selected_rows if var_type.HasField("selected_rows") else None
    field = "tensor_array" if var_type.kind == Type.LOD_TENSOR_ARRAY else "lod_tensor"
    return getattr(var_type, field).tensor if var_type.HasField(field) else None


def copy_program(program: Message) -> Message:
    """Return a copy that may be changed."""
    copy = MESSAGES["Program"]()
    copy.CopyFrom(program)
    return copy


def variables(program: Message) -> Iterator[Message]:
    return (var for block in program.blocks for var in block.vars)


def ops(program: Message) -> Iterator[Message]:
    return (op for block in program.blocks for op in block.ops)


def weight_variables(program: Message) -> list[Message]:
    """Return the weights' variables, once each and in the order of a combined weights file."""
    found: dict[str, Message] = {}
    for var in variables(program):
        if var.persistable and var.type.kind == Type.LOD_TENSOR:
            found.setdefault(var.name, var)
    return [found[name] for name in sorted(found)]


def attribute(op: Message, name: str) -> Message | None:
    return next((attr for attr in op.attrs if attr.name == name), None)


def arguments(slots: Iterable[Message]) -> list[str]:
    return [name for slot in slots for name in slot.arguments[:]]


def is_optimised(program: Message) -> bool:
    return all(attribute(op, KERNEL) for op in program.blocks[0].ops)


def describe_op(block: Message, index: int) -> str:
    """Return the words that name an op in a message."""
    return f"op {index} ({block.ops[index].type!r}) of block {block.idx}"

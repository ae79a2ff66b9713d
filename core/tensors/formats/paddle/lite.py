"""Between a program and the records that Paddle-Lite's two encodings hold."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, TypeVar

from ....errors import UserError
from .layout import Record
from .lowering import Abilities, abilities, check_values, lower_attribute
from .program import (
    LITE_DATA_TYPES,
    LITE_KINDS,
    MESSAGES,
    VALUE_FIELDS,
    AttrType,
    Message,
    Model,
    Type,
    Weight,
    about_op,
    label,
    tensor_of,
    variables,
)

T = TypeVar("T")

# Equal parts up to this size become one record, which is encoded once. Sharing larger ones would
# look like an attack to our FlatBuffers reader.
_MAX_SHARED_BYTES = 64
_OWN_FIELDS = {
    Type.LOD_TENSOR: "lod_tensor",
    Type.SELECTED_ROWS: "selected_rows",
    Type.LOD_TENSOR_ARRAY: "tensor_array",
    Type.READER: "reader",
    Type.TUPLE: "tuple",
}


def lower(model: Model, form: str, runtime: str) -> Record:
    """The program as `form` holds it, or an error if something that matters would be lost."""
    able = abilities(form, runtime)
    for weight in model.weights:
        _check_weight(weight, able)
    program, lowering = model.program, _Lowering(able)
    record: Record = {"blocks": [lowering.block(block) for block in program.blocks]}
    if program.HasField("version"):
        record["version"] = {"version": program.version.version}
    if program.HasField("op_version_map"):
        pairs = [_plain(pair) for pair in program.op_version_map.pair]
        record["op_version_map"] = {"pair": sorted(pairs, key=itemgetter("op_name"))}
    return record


def restore(record: Record, is_naive: bool) -> Message:
    """The program, without the fields that the encoding has to fill but does not use."""
    for block in record["blocks"]:
        for var in block["vars"]:
            if "type" in var:
                var["type"] = _restore_type(var["type"])
        for op in block["ops"]:
            op["attrs"] = [_restore_attribute(attr) for attr in op["attrs"]]
    program = MESSAGES["Program"](**record)
    if not (program.blocks and program.IsInitialized()):
        raise UserError("is damaged: a part of the program is missing")
    if is_naive and _is_undescribed(program):
        for var in variables(program):
            var.type.CopyFrom(MESSAGES["VarType"](kind=var.type.kind))
    return program


def _is_undescribed(program: Message) -> bool:
    """In the naive encoding, opt gives no dimensions, and zeros or stray memory for data types."""
    tensors = [tensor for var in variables(program) if (tensor := tensor_of(var.type))]
    return not any(t.dims for t in tensors) and not all(t.data_type for t in tensors)


def _restore_attribute(attr: Record) -> Record:
    field = VALUE_FIELDS.get(attr["type"])
    kept = {name: attr[name] for name in ("name", "type", field) if name in attr}
    if strings := kept.get("strings"):
        kept["strings"] = [text.encode() if isinstance(text, str) else text for text in strings]
    return kept


def _restore_type(fields: Record) -> Record:
    kind = fields["kind"]
    if not (field := _OWN_FIELDS.get(kind)):
        return {"kind": kind}
    own = fields.get(field)
    if _is_zero(own) and kind in (Type.SELECTED_ROWS, Type.LOD_TENSOR_ARRAY):
        dense = fields.get("lod_tensor", {})  # where opt keeps their shapes too
        own = dense.get("tensor") if kind == Type.SELECTED_ROWS else dense or None
    return {"kind": kind, field: own} if own else {"kind": kind}


def _is_zero(value: object) -> bool:
    return all(map(_is_zero, value.values())) if isinstance(value, dict) else not value


def _plain(message: Message) -> Record:
    record = {}
    for field, value in message.ListFields():
        if not field.message_type:
            record[field.name] = value
        else:
            is_one = hasattr(value, "ListFields")
            record[field.name] = _plain(value) if is_one else [_plain(item) for item in value]
    return record


def _check_weight(weight: Weight, able: Abilities) -> None:
    name, dtype = weight.tensor.name, weight.tensor.dtype.name
    if weight.data_type not in able.weight_types:
        raise UserError(
            f"weight {name!r} is {dtype}, which Paddle-Lite cannot load from {able.name}"
        )
    if weight.lod and not able.lod:
        raise UserError(
            f"weight {name!r} has LoD, which Paddle-Lite ignores in {able.name}; choose nb0"
        )


class _Lowering:
    def __init__(self, able: Abilities) -> None:
        self._able = able
        self._shared: dict[tuple[object, bytes], Any] = {}

    def block(self, block: Message) -> Record:
        ops = []
        for index, op in enumerate(block.ops):
            try:
                ops.append(self._op(op))
            except UserError as error:
                raise UserError(f"{about_op(block, index)}: {error.cause}") from None
        return {
            "idx": block.idx,
            "parent_idx": block.parent_idx,
            "vars": [self._var(var) for var in block.vars],
            "ops": ops,
            "forward_block_idx": block.forward_block_idx,
        }

    def _once(self, convert: Callable[[Message], T], part: Message) -> T:
        data = part.SerializeToString()
        if len(data) > _MAX_SHARED_BYTES:
            return convert(part)
        if (key := (convert, data)) not in self._shared:
            self._shared[key] = convert(part)
        return self._shared[key]

    def _var(self, var: Message) -> Record:
        if not (var_type := self._once(_lower_type, var.type)):
            tensor = tensor_of(var.type)
            culprit = tensor.data_type if tensor and var.type.kind in LITE_KINDS else var.type.kind
            raise UserError(
                f"variable {var.name!r} is {label(Type, culprit)}, which Paddle-Lite lacks"
            )
        flags = {flag: True for flag in ("persistable", "need_check_feed") if getattr(var, flag)}
        return {"name": var.name, "type": var_type, **flags}

    def _op(self, op: Message) -> Record:
        check_values(op)
        held, lowered = [], {}
        for attr in op.attrs:
            if record := self._once(self._attribute, attr):
                held.append(record)
            elif record := lower_attribute(op, attr, self._able):
                lowered[record["name"]] = record
        return {
            "type": op.type,
            "inputs": self._slots(op.inputs),
            "outputs": self._slots(op.outputs),
            "attrs": _sorted(_by_key(held, "name") | lowered),
            **({"is_target": True} if op.is_target else {}),
        }

    def _slots(self, slots: list[Message]) -> list[Record]:
        return _sorted(_by_key([self._once(_plain, slot) for slot in slots], "parameter"))

    def _attribute(self, attr: Message) -> Record | None:
        """None for one that needs more than copying."""
        if not self._able.holds(attr):
            return None
        field = VALUE_FIELDS[attr.type]
        record = {"name": attr.name, "type": attr.type, field: getattr(attr, field)}
        # Devices read a block's index from the INT's place, and Paddle insists on the type BLOCK.
        return record | {"i": attr.block_idx} if attr.type == AttrType.BLOCK else record


def _lower_type(var_type: Message) -> Record | None:
    """None for one that Paddle-Lite does not have."""
    kind, tensor = var_type.kind, tensor_of(var_type)
    tensors = [tensor, *(lod.tensor for lod in var_type.reader.lod_tensor)]
    if kind not in LITE_KINDS or any(
        each and each.data_type not in LITE_DATA_TYPES for each in tensors
    ):
        return None
    field = _OWN_FIELDS.get(kind)
    own = {field: _plain(getattr(var_type, field))} if field and var_type.HasField(field) else {}
    # Paddle-Lite looks for the shape of every kind of variable in a dense tensor's place.
    return {"kind": kind, "lod_tensor": {"tensor": _plain(tensor) if tensor else {}}, **own}


def _by_key(records: list[Record], key: str) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for record in records:
        if record[key] in found:
            raise UserError(f"has {record[key]!r} twice")
        found[record[key]] = record
    return found


def _sorted(records: dict[str, Record]) -> list[Record]:
    """The runtime finds them by binary search."""
    return [records[name] for name in sorted(records)]

"""Turns a program into the records that Paddle-Lite's two encodings hold."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, TypeVar

from ..binary.schema import Record
from ..errors import UserError
from ..tensors.formats.paddle.program import (
    KIND_FIELDS,
    LITE_DATA_TYPES,
    LITE_KINDS,
    VALUE_FIELDS,
    AttrType,
    Message,
    Model,
    Type,
    Weight,
    describe_op,
    label,
    tensor_of,
)
from .abilities import Abilities, abilities_of, check_values, lower_attribute

T = TypeVar("T")

# Equal parts up to this size become one record, which is encoded once. Sharing larger ones could
# make a file exceed the FlatBuffer reader's limit on shared parts.
_MAX_SHARED_BYTES = 64


def lower(model: Model, form: str, runtime: str) -> Record:
    """Return the program as `form` stores it. Raise an error if that would change its meaning."""
    abilities = abilities_of(form, runtime)
    for weight in model.weights:
        _check_weight(weight, abilities)
    program, lowering = model.program, _Lowering(abilities)
    record: Record = {"blocks": [lowering.block(block) for block in program.blocks]}
    if program.HasField("version"):
        record["version"] = {"version": program.version.version}
    if program.HasField("op_version_map"):
        pairs = [_to_record(pair) for pair in program.op_version_map.pair]
        record["op_version_map"] = {"pair": sorted(pairs, key=itemgetter("op_name"))}
    return record


def _to_record(message: Message) -> Record:
    record = {}
    for field, value in message.ListFields():
        if not field.message_type:
            record[field.name] = value
        else:
            is_one = hasattr(value, "ListFields")
            record[field.name] = (
                _to_record(value) if is_one else [_to_record(item) for item in value]
            )
    return record


def _check_weight(weight: Weight, abilities: Abilities) -> None:
    name, dtype = weight.tensor.name, weight.tensor.dtype.name
    if weight.data_type not in abilities.weight_types:
        raise UserError(
            f"weight {name!r} is {dtype}, which Paddle-Lite cannot load from {abilities.name}"
        )
    if weight.lod and not abilities.lod:
        raise UserError(
            f"weight {name!r} has LoD, which Paddle-Lite ignores in {abilities.name}; choose nb0"
        )


class _Lowering:
    def __init__(self, abilities: Abilities) -> None:
        self._abilities = abilities
        self._shared: dict[tuple[object, bytes], Any] = {}

    def block(self, block: Message) -> Record:
        ops = []
        for index, op in enumerate(block.ops):
            try:
                ops.append(self._op(op))
            except UserError as error:
                raise UserError(f"{describe_op(block, index)}: {error.cause}") from None
        return {
            "idx": block.idx,
            "parent_idx": block.parent_idx,
            "vars": [self._var(var) for var in block.vars],
            "ops": ops,
            "forward_block_idx": block.forward_block_idx,
        }

    def _shared_record(self, convert: Callable[[Message], T], part: Message) -> T:
        """Return `convert(part)`, reusing the result for small parts that are equal."""
        data = part.SerializeToString()
        if len(data) > _MAX_SHARED_BYTES:
            return convert(part)
        if (key := (convert, data)) not in self._shared:
            self._shared[key] = convert(part)
        return self._shared[key]

    def _var(self, var: Message) -> Record:
        if not (var_type := self._shared_record(_lower_type, var.type)):
            tensor = tensor_of(var.type)
            culprit = tensor.data_type if tensor and var.type.kind in LITE_KINDS else var.type.kind
            raise UserError(
                f"variable {var.name!r} is {label(Type, culprit)}, which Paddle-Lite lacks"
            )
        flags = {flag: True for flag in ("persistable", "need_check_feed") if getattr(var, flag)}
        return {"name": var.name, "type": var_type, **flags}

    def _op(self, op: Message) -> Record:
        check_values(op)
        unchanged, lowered = [], {}
        for attr in op.attrs:
            if record := self._shared_record(self._attribute, attr):
                unchanged.append(record)
            elif record := lower_attribute(op, attr, self._abilities):
                lowered[record["name"]] = record
        return {
            "type": op.type,
            "inputs": self._slots(op.inputs),
            "outputs": self._slots(op.outputs),
            "attrs": _sorted_by_name(_by_key(unchanged, "name") | lowered),
            **({"is_target": True} if op.is_target else {}),
        }

    def _slots(self, slots: list[Message]) -> list[Record]:
        return _sorted_by_name(
            _by_key([self._shared_record(_to_record, slot) for slot in slots], "parameter")
        )

    def _attribute(self, attr: Message) -> Record | None:
        """Return the attribute as it is, or None if the form cannot hold it."""
        if not self._abilities.holds(attr):
            return None
        field = VALUE_FIELDS[attr.type]
        record = {"name": attr.name, "type": attr.type, field: getattr(attr, field)}
        # Paddle requires the type BLOCK, but Paddle-Lite reads the index from the INT field.
        return record | {"i": attr.block_idx} if attr.type == AttrType.BLOCK else record


def _lower_type(var_type: Message) -> Record | None:
    """Return a variable's type as a record, or None if Paddle-Lite lacks that type."""
    kind, tensor = var_type.kind, tensor_of(var_type)
    tensors = [tensor, *(lod.tensor for lod in var_type.reader.lod_tensor)]
    if kind not in LITE_KINDS or any(
        each and each.data_type not in LITE_DATA_TYPES for each in tensors
    ):
        return None
    field = KIND_FIELDS.get(kind)
    own = (
        {field: _to_record(getattr(var_type, field))} if field and var_type.HasField(field) else {}
    )
    # Paddle-Lite reads every variable's shape from `lod_tensor`, whatever its kind.
    return {"kind": kind, "lod_tensor": {"tensor": _to_record(tensor) if tensor else {}}, **own}


def _by_key(records: list[Record], key: str) -> dict[str, Record]:
    found: dict[str, Record] = {}
    for record in records:
        if record[key] in found:
            raise UserError(f"has {record[key]!r} twice")
        found[record[key]] = record
    return found


def _sorted_by_name(records: dict[str, Record]) -> list[Record]:
    """Return the records in order of name, since the runtime finds them by binary search."""
    return [records[name] for name in sorted(records)]

"""Lists what Paddle-Lite can load from each form, and replaces or refuses other attributes."""

from typing import NamedTuple

from ..binary.schema import Record
from ..errors import UserError
from ..tensors.formats.paddle.locate import NAIVE_FORMS
from ..tensors.formats.paddle.program import (
    MESSAGES,
    SCALAR_FIELDS,
    VALUE_FIELDS,
    AttrType,
    Message,
    Type,
    arguments,
    attribute,
    label,
)
from .versions import is_before

_BASIC_ATTRIBUTES = frozenset(
    {*range(AttrType.BOOLEAN + 1), AttrType.BLOCK, AttrType.LONG, AttrType.LONGS}
)
_DOUBLES = frozenset({AttrType.FLOAT64, AttrType.FLOAT64S})
_BASIC_WEIGHTS = frozenset({Type.INT8, Type.UINT8, Type.INT16, Type.INT32, Type.INT64, Type.FP32})
_NEVER_READ = {"op_callstack", "op_namescope", "op_role", "op_role_var", "workspace_size_MB"}
_LISTS = {AttrType.BOOLEANS, AttrType.BLOCKS, AttrType.FLOAT64S, AttrType.VARS, AttrType.SCALARS}

# Before the SCALARS type existed, an op kept its `values` in a list that depended on its `dtype`.
# Each row has that attribute's name, its type, and the function that casts a value to it.
_VALUE_LISTS = {
    Type.BOOL: ("bool_values", AttrType.INTS, lambda value: int(bool(value))),
    Type.INT32: ("int32_values", AttrType.INTS, int),
    Type.INT64: ("int64_values", AttrType.LONGS, int),
    Type.FP32: ("fp32_values", AttrType.FLOATS, float),
}
_TYPED_VALUES = {
    "assign_value": _VALUE_LISTS,
    "set_value": _VALUE_LISTS | {Type.FP64: ("fp64_values", AttrType.FLOAT64S, float)},
}


class Abilities(NamedTuple):
    """What a runtime can load from one form."""

    name: str
    attribute_types: frozenset[int]
    weight_types: frozenset[int]
    lod: bool  # whether a weight keeps its LoD
    any_bytes: bool  # whether a list of strings may hold bytes that are not UTF-8

    def holds(self, attr: Message) -> bool:
        """Return whether the form can store this attribute unchanged."""
        if attr.type == AttrType.STRINGS and not self.any_bytes:
            text = b"\n".join(attr.strings)
            return text.decode(errors="ignore").encode() == text
        return attr.type in self.attribute_types


def abilities_of(form: str, runtime: str) -> Abilities:
    if form in NAIVE_FORMS:
        return Abilities(
            form, _BASIC_ATTRIBUTES, _BASIC_WEIGHTS | {Type.FP64}, lod=True, any_bytes=True
        )
    old = is_before(runtime, (2, 13))
    return Abilities(
        f"{form} in {runtime}" if old else form,
        _BASIC_ATTRIBUTES if old else _BASIC_ATTRIBUTES | _DOUBLES,
        _BASIC_WEIGHTS | {Type.BOOL, Type.FP16},
        lod=False,
        any_bytes=False,
    )


def lower_attribute(op: Message, attr: Message, abilities: Abilities) -> Record | None:
    """Return a replacement for an attribute that the form cannot hold, or None to drop it."""
    is_empty = attr.type in _LISTS and not getattr(attr, VALUE_FIELDS[attr.type])
    if is_empty or attr.name in _NEVER_READ:
        return None
    if (attr.name, attr.type) == ("values", AttrType.SCALARS):
        typed = _typed_values(op, attr)
        if typed and typed["type"] in abilities.attribute_types:
            return typed
    kind = "not UTF-8" if attr.type == AttrType.STRINGS else label(AttrType, attr.type)
    raise UserError(
        f"attribute {attr.name!r} is {kind}, which Paddle-Lite cannot load from {abilities.name}"
    )


def check_values(op: Message) -> None:
    """Refuse an op that has lost its `values`. opt silently turns SCALARS into the INT 0."""
    values = attribute(op, "values") if op.type in _TYPED_VALUES else None
    if values and values.type == AttrType.INT:
        lists = (attr for attr in op.attrs if attr.name.endswith("_values"))
        tensors = arguments(slot for slot in op.inputs if slot.parameter == "ValueTensor")
        if not tensors and not any(a.ints or a.longs or a.floats or a.float64s for a in lists):
            raise UserError(
                "opt lost attribute 'values', so the op would crash; before opt, convert the "
                "model to nb with --unoptimised and back to protobuf, which stores the values in "
                "a list that opt keeps"
            )


def _typed_values(op: Message, attr: Message) -> Record | None:
    """Return SCALARS as the older list for the op's `dtype`, or None if none can hold them."""
    dtype = attribute(op, "dtype")
    if not dtype or not (found := _TYPED_VALUES.get(op.type, {}).get(dtype.i)):
        return None
    name, kind, cast = found
    try:
        values = [cast(getattr(scalar, SCALAR_FIELDS[scalar.type][0])) for scalar in attr.scalars]
        field = VALUE_FIELDS[kind]
        narrowed = MESSAGES["Attr"](**{field: values})
    except (KeyError, TypeError, ValueError, OverflowError):  # complex, or out of range
        return None
    return {"name": name, "type": kind, field: getattr(narrowed, field)}

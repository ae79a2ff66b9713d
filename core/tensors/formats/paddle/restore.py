"""Turns the records that Paddle-Lite's two encodings hold into a program."""

from ....binary.schema import Record
from ....errors import UserError
from .program import KIND_FIELDS, MESSAGES, VALUE_FIELDS, Message, Type, tensor_of, variables


def restore_program(record: Record, is_naive: bool) -> Message:
    """Return the program, without the placeholders that the encoding writes in unused fields."""
    for block in record["blocks"]:
        for var in block["vars"]:
            if "type" in var:
                var["type"] = _restore_type(var["type"])
        for op in block["ops"]:
            op["attrs"] = [_restore_attribute(attr) for attr in op["attrs"]]
    program = MESSAGES["Program"](**record)
    if not (program.blocks and program.IsInitialized()):
        raise UserError("is damaged: a part of the program is missing")
    if is_naive and _lacks_tensor_types(program):
        for var in variables(program):
            var.type.CopyFrom(MESSAGES["VarType"](kind=var.type.kind))
    return program


def _lacks_tensor_types(program: Message) -> bool:
    """Return whether the tensors are as opt leaves them: no shapes, and zero or stray types."""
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
    if not (field := KIND_FIELDS.get(kind)):
        return {"kind": kind}
    own = fields.get(field)
    if _is_zero(own) and kind in (Type.SELECTED_ROWS, Type.LOD_TENSOR_ARRAY):
        dense = fields.get("lod_tensor", {})  # opt stores these kinds' shapes there too
        own = dense.get("tensor") if kind == Type.SELECTED_ROWS else dense or None
    return {"kind": kind, field: own} if own else {"kind": kind}


def _is_zero(value: object) -> bool:
    return all(map(_is_zero, value.values())) if isinstance(value, dict) else not value

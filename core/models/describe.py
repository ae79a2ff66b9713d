"""Describes a model in plain dicts and lists, for `bakein inspect` and its JSON."""

import math
from collections import Counter
from typing import Any

from ..binary.schema import Record
from ..tensors.formats.paddle.program import (
    DATA_TYPES,
    KERNEL,
    SCALAR_FIELDS,
    VALUE_FIELDS,
    AttrType,
    Message,
    Model,
    Type,
    arguments,
    attribute,
    is_optimised,
    label,
    ops,
    tensor_of,
    variables,
)

# Paddle-Lite's targets, by number.
_TARGETS = """unknown host x86 cuda arm opencl any fpga npu xpu bm mlu rknpu apu huawei_ascend_npu
    imagination_nna intel_fpga metal nnadapter"""
_FLAGS = ("need_check_feed", "is_parameter", "stop_gradient")


def summary(model: Model, whole: bool) -> Record:
    """Return the facts about a model, with its program too if `whole` is true."""
    program = model.program
    return {
        "form": model.form,
        "lite_version": model.lite_version or None,
        "optimised": is_optimised(program),
        "targets": _targets(program),
        "inputs": _ports(program, "feed"),
        "outputs": _ports(program, "fetch"),
        "op_counts": dict(Counter(op.type for op in ops(program)).most_common()),
        "lod": {w.tensor.name: [list(level) for level in w.lod] for w in model.weights if w.lod},
        **({"program": _program(program)} if whole else {}),
    }


def _program(program: Message) -> Record:
    versions = {pair.op_name: pair.op_version.version for pair in program.op_version_map.pair}
    blocks = [
        {
            "idx": block.idx,
            "parent_idx": block.parent_idx,
            "forward_block_idx": block.forward_block_idx,
            "vars": [_variable(var) for var in block.vars],
            "ops": [_op(op) for op in block.ops],
        }
        for block in program.blocks
    ]
    return {"version": program.version.version, "op_versions": versions, "blocks": blocks}


def _ports(program: Message, kind: str) -> list[Record]:
    """Return the inputs ("feed") or outputs ("fetch"), in the runtime's order."""
    declared = {var.name: var for var in variables(program)}
    found = [op for op in program.blocks[0].ops if op.type == kind]
    found.sort(key=lambda op: col.i if (col := attribute(op, "col")) else 0)
    names = [
        name for op in found for name in arguments(op.outputs if kind == "feed" else op.inputs)
    ]
    return [{"name": n, **(_tensor(declared[n].type) if n in declared else {})} for n in names]


def _targets(program: Message) -> list[str]:
    """Return the targets that opt chose kernels for. Omit "host" if there are others."""
    names = {str(number).encode(): name for number, name in enumerate(_TARGETS.split())}
    kernels = (kernel.s.split(b"/") for op in ops(program) if (kernel := attribute(op, KERNEL)))
    found = {names.get(parts[-3], "unknown") for parts in kernels if len(parts) >= 3}
    return sorted(found - {"host", "any"} or found)


def _variable(var: Message) -> Record:
    levels = var.type.lod_tensor.lod_level or var.type.tensor_array.lod_level
    return {
        "name": var.name,
        "kind": label(Type, var.type.kind),
        "persistable": var.persistable,
        **_tensor(var.type),
        **({"lod_level": levels} if levels else {}),
        **{flag: True for flag in _FLAGS if getattr(var, flag)},
        **({"attrs": _attributes(var)} if var.attrs else {}),
    }


def _tensor(var_type: Message) -> Record:
    if not (tensor := tensor_of(var_type)):
        return {}
    dtype = DATA_TYPES.get(tensor.data_type)
    return {
        "dtype": dtype.name if dtype else label(Type, tensor.data_type),
        "shape": tensor.dims[:],
    }


def _op(op: Message) -> Record:
    return {
        "type": op.type,
        "inputs": {slot.parameter: slot.arguments[:] for slot in op.inputs},
        "outputs": {slot.parameter: slot.arguments[:] for slot in op.outputs},
        "attrs": _attributes(op),
        **({"is_target": True} if op.is_target else {}),
    }


def _attributes(owner: Message) -> Record:
    return {
        a.name: [label(AttrType, a.type), _value(getattr(a, VALUE_FIELDS.get(a.type, ""), None))]
        for a in owner.attrs
    }


def _value(value: Any) -> Any:
    if isinstance(value, float):  # JSON has no numbers for these
        return value if math.isfinite(value) else str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if value is None or isinstance(value, int | str):
        return value
    if hasattr(value, "type"):  # a Scalar
        field, name = SCALAR_FIELDS.get(value.type, ("", f"type {value.type}"))
        inner = [value.c.r, value.c.i] if field == "c" else getattr(value, field, None)
        return {"type": name, "value": _value(inner)}
    return [_value(item) for item in value]

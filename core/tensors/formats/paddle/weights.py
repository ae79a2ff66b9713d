"""A model as a plain set of tensors."""

from collections.abc import Iterator
from dataclasses import replace

from ....binary.cursor import pack_numbers
from ....errors import UserError, about
from ...dtypes import DTYPES
from ...tensor import Tensor
from .program import Message, Model, Type, Weight, arguments, ops
from .weight_checks import check_weights


def tensors(model: Model) -> list[Tensor]:
    """Return the weights, then the scales that ops hold for those that are quantised."""
    with about(model.paths[0]):
        check_weights(model)
    quantised = {w.tensor.name for w in model.weights if w.data_type in (Type.INT8, Type.INT16)}
    scales: dict[str, bytes] = {}
    for op in ops(model.program) if quantised else ():
        for name, data in _scales(op, quantised):
            if scales.setdefault(name, data) != data:
                raise UserError(f"two ops give weight {name!r} different scales", model.paths[0])
    return mark_scales(model.weights, set(_scale_variables(model.program))) + [
        Tensor.of(f"{name}.scale", DTYPES["float32"], [len(data) // 4], data, is_scale=True)
        for name, data in sorted(scales.items())
    ]


def mark_scales(weights: list[Weight], scales: set[str]) -> list[Tensor]:
    """Return the weights' tensors, with those that `scales` names marked as scales."""
    found = (weight.tensor for weight in weights)
    return [replace(each, is_scale=True) if each.name in scales else each for each in found]


def _scale_variables(program: Message) -> Iterator[str]:
    """Yield the variables that quantising ops take for their scales."""
    for op in ops(program):
        if "quantize" in op.type or op.type == "moving_average_abs_max_scale":
            yield from arguments(s for s in (*op.inputs, *op.outputs) if "Scale" in s.parameter)


def _scales(op: Message, quantised: set[str]) -> Iterator[tuple[str, bytes]]:
    lists = {attr.name: attr.floats for attr in op.attrs if attr.floats}
    for slot in op.inputs:
        for index, name in enumerate(slot.arguments):
            # opt's names for scales: with --quant_model, for int8 kernels, and for them before 2.7.
            spellings = (f"{name}_quant_scale", f"{slot.parameter}{index}_scale", "weight_scale")
            if name in quantised and (found := next(filter(None, map(lists.get, spellings)), None)):
                yield name, pack_numbers("f", found)

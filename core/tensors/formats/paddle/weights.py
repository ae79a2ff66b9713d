"""A model as a plain set of tensors."""

from collections.abc import Iterator

from ....errors import UserError, about
from ...dtypes import DTYPES
from ...tensor import Tensor
from .checks import check_weights
from .layout import pack
from .program import Message, Model, Type, ops


def tensors(model: Model) -> list[Tensor]:
    """The weights, then their scales, without which a quantised weight means nothing."""
    with about(model.paths[0]):
        check_weights(model)
    quantised = {w.tensor.name for w in model.weights if w.data_type in (Type.INT8, Type.INT16)}
    scales: dict[str, bytes] = {}
    for op in ops(model.program) if quantised else ():
        for name, data in _scales(op, quantised):
            if scales.setdefault(name, data) != data:
                raise UserError(f"two ops give weight {name!r} different scales", model.paths[0])
    return [weight.tensor for weight in model.weights] + [
        Tensor.of(f"{name}.scale", DTYPES["float32"], [len(data) // 4], data)
        for name, data in sorted(scales.items())
    ]


def _scales(op: Message, quantised: set[str]) -> Iterator[tuple[str, bytes]]:
    lists = {attr.name: attr.floats for attr in op.attrs if attr.floats}
    for slot in op.inputs:
        for index, name in enumerate(slot.arguments):
            # As opt names them: for weights alone, for int8 kernels, and for those before 2.7.
            spellings = (f"{name}_quant_scale", f"{slot.parameter}{index}_scale", "weight_scale")
            if name in quantised and (found := next(filter(None, map(lists.get, spellings)), None)):
                yield name, pack("f", found)

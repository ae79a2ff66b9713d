"""Checks that a model's weights are the ones that its program declares."""

from collections.abc import Iterator, Sequence

from ....errors import UserError
from ...tensor import Tensor
from .program import Message, Model, is_optimised, ops, tensor_of, weight_variables

_CONVOLUTIONS = {"conv2d", "depthwise_conv2d"}
_PRODUCTS = {"fc", "mul", "matmul", "matmul_v2", "lookup_table", "lookup_table_v2"}


def check_weights(model: Model) -> None:
    """Refuse a weight that is missing, repeated or of the wrong shape."""
    tensors: dict[str, Tensor] = {}
    for tensor, *_ in model.weights:
        if tensors.setdefault(tensor.name, tensor) is not tensor:
            raise UserError(f"holds two weights named {tensor.name!r}")
    shapes: dict[str, list[int]] = {}
    for var in weight_variables(model.program):
        if var.name not in tensors:
            raise UserError(f"weight {var.name!r} is missing; export the model again")
        shapes[var.name] = declared.dims[:] if (declared := tensor_of(var.type)) else []
    if is_optimised(model.program):
        shapes = dict(_shapes_after_opt(model.program, shapes, tensors))
    for name, shape in shapes.items():
        check_shape_matches(tensors[name], shape)


def check_shape_matches(tensor: Tensor, declared: Sequence[int]) -> None:
    """Refuse a shape other than the declared one.

    Dimensions of 1 are ignored, since Paddle's versions disagree on them. An empty declared shape
    is accepted, since it may mean that the shape is unknown.
    """
    known = declared and min(declared) >= 0
    if known and [n for n in declared if n != 1] != [n for n in tensor.shape if n != 1]:
        raise UserError(
            f"weight {tensor.name!r} has shape {list(tensor.shape)}, but the program needs "
            f"{list(declared)}; are the weights from another model?"
        )


def _shapes_after_opt(
    program: Message, declared: dict[str, list[int]], tensors: dict[str, Tensor]
) -> Iterator[tuple[str, list[int]]]:
    """Yield the weights of an optimised model whose shapes can still be checked, with each shape.

    As it fuses ops, opt reshapes weights and leaves their declarations as they were. It may
    transpose a matrix, or change a convolution's number of filters.
    """
    for op in ops(program):
        slots = {slot.parameter: name for slot in op.inputs for name in slot.arguments[:1]}
        names = {slot: name for slot, name in slots.items() if declared.get(name)}
        if op.type in _CONVOLUTIONS and "Filter" in names:
            filters = tensors[names["Filter"]].shape[:1]
            yield names["Filter"], [*filters, *declared[names["Filter"]][1:]]
            if "Bias" in names and tensors[names["Bias"]].count != 1:
                yield names["Bias"], [*filters]
        elif op.type in _PRODUCTS:
            for name in filter(None, map(names.get, ("W", "Y", "Bias"))):
                if list(tensors[name].shape) != declared[name][::-1]:
                    yield name, declared[name]

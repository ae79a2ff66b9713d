"""Finds what would crash any runtime, whichever form the model is written in."""

from collections.abc import Iterator, Sequence

from ....errors import UserError
from ...tensor import Tensor
from .program import (
    AttrType,
    Message,
    Model,
    about_op,
    arguments,
    attribute,
    is_optimised,
    ops,
    tensor_of,
    variables,
    weight_variables,
)

_NO_VARIABLE = {"", "@EMPTY@"}  # Paddle's ways to leave a gap in a list of arguments
_CONVOLUTIONS = {"conv2d", "depthwise_conv2d"}
_PRODUCTS = {"fc", "mul", "matmul", "matmul_v2", "lookup_table", "lookup_table_v2"}
_REFERENCES = {AttrType.BLOCK, AttrType.BLOCKS, AttrType.VAR, AttrType.VARS}


def check_model(model: Model) -> None:
    check_weights(model)
    blocks = model.program.blocks
    # Paddle-Lite puts all blocks' variables in one scope, and opt relies on that.
    declared = _NO_VARIABLE | {var.name for var in variables(model.program)}
    for index, block in enumerate(blocks):
        if block.idx != index:
            raise UserError(f"block {index} says that it is block {block.idx}")
        for other in (block.parent_idx, block.forward_block_idx):
            if not -1 <= other < len(blocks):
                raise UserError(f"block {index} refers to block {other}, which does not exist")
    calls = {block.idx: _check_ops(block, declared, len(blocks)) for block in blocks}
    _check_no_recursion(calls)
    for kind in ("feed", "fetch"):
        _check_ports(blocks[0], kind)


def check_weights(model: Model) -> None:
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
    """Sizes of 1 aside, which Paddle's versions disagree on. No dimensions may mean unknown."""
    known = declared and min(declared) >= 0
    if known and [n for n in declared if n != 1] != [n for n in tensor.shape if n != 1]:
        raise UserError(
            f"weight {tensor.name!r} has shape {list(tensor.shape)}, but the program needs "
            f"{list(declared)}; are the weights from another model?"
        )


def _shapes_after_opt(
    program: Message, declared: dict[str, list[int]], tensors: dict[str, Tensor]
) -> Iterator[tuple[str, list[int]]]:
    """Opt reshapes weights as it fuses ops, and leaves them declared as they were. This is what
    can still be said: it may transpose a matrix, or change a convolution's number of filters."""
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


def _check_ops(block: Message, declared: set[str], block_count: int) -> list[int]:
    """Return the blocks that these ops run."""
    calls: list[int] = []
    for index, op in enumerate(block.ops):
        names = arguments(op.inputs) + arguments(op.outputs)
        for attr in op.attrs:
            if attr.type in _REFERENCES or attr.name == "sub_block":  # opt makes that an INT
                names += [attr.var_name, *attr.var_names]
                one = {AttrType.BLOCK: attr.block_idx, AttrType.INT: attr.i}.get(attr.type)
                for called in attr.blocks_idx if one is None else [one]:
                    if not 0 <= called < block_count:
                        raise UserError(
                            f"{about_op(block, index)}: attribute {attr.name!r} refers to "
                            f"block {called}, which does not exist"
                        )
                    calls.append(called)
        if not declared.issuperset(names):
            name = next(name for name in names if name not in declared)
            raise UserError(f"{about_op(block, index)} uses {name!r}, which no block declares")
    return calls


def _check_no_recursion(calls: dict[int, list[int]]) -> None:
    from graphlib import CycleError, TopologicalSorter

    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        raise UserError(f"block {error.args[1][0]} is a sub-block of itself") from None


def _check_ports(block: Message, kind: str) -> None:
    """The runtime indexes an array by each `col`, and takes each op's first argument."""
    ports = {index: op for index, op in enumerate(block.ops) if op.type == kind}
    free = set(range(len(ports)))
    for index, op in ports.items():
        col = attribute(op, "col")
        if not col or col.type != AttrType.INT or col.i not in free:
            raise UserError(
                f"{about_op(block, index)}: attribute 'col' must be an INT from 0 to "
                f"{len(ports) - 1} that no other {kind} op has"
            )
        if not (arguments(op.inputs) and arguments(op.outputs)):
            raise UserError(f"{about_op(block, index)} lacks its input or its output")
        free.remove(col.i)

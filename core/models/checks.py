"""Finds what would crash any runtime, whichever form the model is written in."""

from graphlib import CycleError, TopologicalSorter

from ..errors import UserError
from ..tensors.formats.paddle.program import (
    AttrType,
    Message,
    Model,
    arguments,
    attribute,
    describe_op,
    variables,
)
from ..tensors.formats.paddle.weight_checks import check_weights

_NO_VARIABLE = {"", "@EMPTY@"}  # Paddle's ways to leave a gap in a list of arguments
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


def _check_ops(block: Message, declared: set[str], block_count: int) -> list[int]:
    """Check what the block's ops refer to, and return the blocks that they run."""
    calls: list[int] = []
    for index, op in enumerate(block.ops):
        names = arguments(op.inputs) + arguments(op.outputs)
        for attr in op.attrs:
            if attr.type in _REFERENCES or attr.name == "sub_block":  # opt stores it as an INT
                names += [attr.var_name, *attr.var_names]
                single = {AttrType.BLOCK: attr.block_idx, AttrType.INT: attr.i}.get(attr.type)
                for called in attr.blocks_idx if single is None else [single]:
                    if not 0 <= called < block_count:
                        raise UserError(
                            f"{describe_op(block, index)}: attribute {attr.name!r} refers to "
                            f"block {called}, which does not exist"
                        )
                    calls.append(called)
        if not declared.issuperset(names):
            name = next(name for name in names if name not in declared)
            raise UserError(f"{describe_op(block, index)} uses {name!r}, which no block declares")
    return calls


def _check_no_recursion(calls: dict[int, list[int]]) -> None:
    try:
        TopologicalSorter(calls).prepare()
    except CycleError as error:
        raise UserError(f"block {error.args[1][0]} is a sub-block of itself") from None


def _check_ports(block: Message, kind: str) -> None:
    """Check the feed or fetch ops. The runtime uses their `col` as an index, unchecked."""
    ports = {index: op for index, op in enumerate(block.ops) if op.type == kind}
    free = set(range(len(ports)))
    for index, op in ports.items():
        col = attribute(op, "col")
        if not col or col.type != AttrType.INT or col.i not in free:
            raise UserError(
                f"{describe_op(block, index)}: attribute 'col' must be an INT from 0 to "
                f"{len(ports) - 1} that no other {kind} op has"
            )
        if not (arguments(op.inputs) and arguments(op.outputs)):
            raise UserError(f"{describe_op(block, index)} lacks its input or its output")
        free.remove(col.i)

"""Checks the count of a tensor's tokens, and its brackets, against its shape.

Both checks use the data's outline: its brackets, with a `v` for each value. The outline of
`[1 2][3 4]` is `[vv][vv]`.
"""

from math import prod

import numpy as np

from ...wording import counted
from ..limits import MAX_RANK
from .tokens import Block, Span, TextError

_OPEN, _CLOSE, _VALUE = b"[]v"
_TO_OUTLINE = bytes(code if code in b"[]" else _VALUE for code in range(256))


def outline(block: Block) -> bytes:
    if b"[" not in block.text and b"]" not in block.text:
        return b"v" * block.count
    marks = block.codes.take(_positions(block))
    return marks.tobytes().translate(_TO_OUTLINE)


def check_outline(found: bytes, shape: tuple[int, ...], span: Span, header: str) -> None:
    """Accept one token for each element, or one for all, with brackets only around sub-arrays."""
    count, tokens = prod(shape), found.count(b"v")
    if tokens == 1 and count:
        depth = found.index(b"v")
        expected = b"[" * depth + b"v" + b"]" * depth
    elif tokens == count:
        expected = _expected(found, shape)
    else:
        cause = f"{header} takes {counted(count, 'value')}, but there are {tokens:,}"
        if tokens < count:
            raise TextError(cause, span.start)
        values = np.flatnonzero(np.frombuffer(found, np.uint8) == _VALUE)
        raise TextError(cause, _offset(span, int(values[count])))
    if found != expected:
        length = min(len(found), len(expected))
        differs = np.frombuffer(found, "u1", length) != np.frombuffer(expected, "u1", length)
        first = int(differs.argmax()) if differs.any() else min(length, len(found) - 1)
        raise TextError(f"the brackets do not fit the shape of {header}", _offset(span, first))


def _expected(found: bytes, shape: tuple[int, ...]) -> bytes:
    """Return the shape's outline, with brackets on the axes where `found` starts with them."""
    if 0 in shape:
        shape = shape[: shape.index(0) + 1]
    start = found[:MAX_RANK]
    unclosed = len(start) - len(start.lstrip(b"["))
    group = b"v"
    for size in reversed(shape):
        # A group that is longer than `found` cannot match it, so its size is capped.
        group *= min(size, len(found) // max(len(group), 1) + 1)
        if unclosed and found.startswith(b"]", unclosed + len(group)):
            group, unclosed = b"[" + group + b"]", unclosed - 1
    return group


def _positions(block: Block) -> np.ndarray:
    """Return where each bracket and token starts."""
    marked = (block.codes == _OPEN) | (block.codes == _CLOSE)
    marked[1:] |= block.in_token[1:] > block.in_token[:-1]
    return np.flatnonzero(marked)


def _offset(span: Span, index: int) -> int:
    """Return where the outline's character at `index` is in the file."""
    for block in span.blocks():
        positions = _positions(block)
        if index < len(positions):
            return block.offset + int(positions[index])
        index -= len(positions)
    return span.start

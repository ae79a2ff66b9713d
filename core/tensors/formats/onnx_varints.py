"""Decodes the varints in which ONNX keeps integers and bit patterns outside `raw_data`."""

from collections.abc import Iterable, Iterator

import numpy as np

from ...binary.protobuf_view import MAX_VARINT_LENGTH
from ...errors import UserError
from ...files import Bytes

_STEP = 1 << 17


def decode(name: str, parts: Iterable[Bytes], count: int, width: int) -> Iterator[np.ndarray]:
    """Yield exactly `count` numbers, as unsigned integers of `width` bytes, a piece at a time."""
    for part in parts:
        rest = np.frombuffer(part, np.uint8)
        while len(rest):
            ends = np.flatnonzero(rest[:_STEP] < 0x80) + 1
            lengths = np.diff(ends, prepend=0)
            count -= len(ends)
            if count < 0 or not len(ends) or lengths.max() > MAX_VARINT_LENGTH:
                raise UserError(f"tensor {name!r} has damaged values, or more than its shape holds")
            starts = ends - lengths
            positions = np.arange(ends[-1]) - np.repeat(starts, lengths)
            digits = (rest[: ends[-1]] & 0x7F).astype(np.int64) << 7 * positions
            values = np.bitwise_or.reduceat(digits, starts)
            if int(values.min()) < -(256**width // 2) or int(values.max()) >= 256**width:
                raise UserError(f"tensor {name!r} has a value that its type cannot hold")
            yield values.astype(f"<u{width}")
            rest = rest[ends[-1] :]
    if count:
        raise UserError(f"tensor {name!r} has fewer values than its shape holds")

"""A tensor that is a view of a flat run of elements, as PyTorch and numpy describe one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod

from ....errors import UserError
from ....files import Bytes
from ...dtypes import DType
from ...limits import check_shape
from ...scratch import as_one_buffer
from ...tensor import Tensor


def row_major_strides(shape: Sequence[int]) -> list[int]:
    return [prod(shape[axis + 1 :]) for axis in range(len(shape))]


def view(flat: Tensor, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Tensor:
    """Return a view of `flat`. The offset and the strides count elements."""
    shape = check_shape(flat.name, shape)
    if len(strides) != len(shape) or any(type(n) is not int or n < 0 for n in (offset, *strides)):
        raise UserError(f"is damaged: tensor {flat.name!r} has a bad offset or stride")
    if 0 in shape:
        return replace(flat, shape=shape, pieces=lambda: (b"",))
    # The stride of an axis of length 1 is never used, so it may be anything.
    axes = [(size, stride) for size, stride in zip(shape, strides, strict=True) if size > 1]
    end = offset + 1 + sum((size - 1) * stride for size, stride in axes)
    if end > flat.count:
        raise UserError(f"is damaged: tensor {flat.name!r} runs past the end of its storage")
    sizes, steps = [size for size, _ in axes], [stride for _, stride in axes]
    width = flat.dtype.block_bytes

    def pieces() -> Iterable[Bytes]:
        data = as_one_buffer(flat.pieces(), flat.nbytes)[offset * width : end * width]
        if steps == row_major_strides(sizes):
            return (data,)
        return _reordered(data, flat.dtype, sizes, steps)

    return Tensor(flat.name, flat.dtype, shape, pieces)


def _reordered(data: Bytes, dtype: DType, shape: list[int], strides: list[int]) -> Iterator[Bytes]:
    import numpy as np

    from ...arrays import row_major

    width = dtype.block_bytes
    bits = "<c16" if width == 16 else f"<u{width}"
    return row_major(np.ndarray(shape, bits, data, strides=[width * step for step in strides]))

"""The limits that all tensor readers share, and the check of a shape against its data."""

import re
from collections.abc import Iterable, Sequence
from math import prod

from ..errors import UserError
from ..files import Bytes
from .dtypes import DTYPES, GGML_BLOCKS, DType
from .tensor import Tensor

MAX_RANK = 32
MAX_TENSORS = 1_000_000  # in one file
MAX_HEADER = 100_000_000  # bytes of names and shapes; the safetensors library's own limit
MAX_ELEMENTS = 1 << 48  # zero dimensions aside, so that no stride or size can overflow
MAX_EXPANSION = 1 << 32  # bytes that one file's sparse tensors or splats stand for


class Expansion:
    """Limits the total size of one file's sparse tensors, counted as dense ones."""

    def __init__(self) -> None:
        self._total = 0

    def add(self, tensor: Tensor) -> Tensor:
        self._total += tensor.nbytes
        if self._total > MAX_EXPANSION:
            raise UserError(f"its sparse tensors are over the limit of {MAX_EXPANSION:,} bytes")
        return tensor


def check_count(tensors: int) -> None:
    if tensors > MAX_TENSORS:
        raise UserError(f"holds more than {MAX_TENSORS:,} tensors, which is the limit")


def check_names(tensors: Iterable[Tensor]) -> None:
    names: set[str] = set()
    for tensor in tensors:
        if tensor.name in names:
            raise UserError(f"two tensors are named {tensor.name!r}")
        names.add(tensor.name)
    if broken := re.search("[\0\ud800-\udfff]", "".join(names)):
        raise UserError(f"a tensor's name holds {broken[0]!a}, which is not text")


def check_shape(name: str, shape: Sequence[int]) -> tuple[int, ...]:
    if len(shape) > MAX_RANK:
        raise UserError(f"tensor {name!r} has over {MAX_RANK} dimensions, which is the limit")
    for size in shape:
        if type(size) is not int or size < 0:
            raise UserError(f"tensor {name!r} has a dimension that is negative or not a number")
    if prod(filter(None, shape)) > MAX_ELEMENTS:
        raise UserError(f"tensor {name!r} has a shape of more than {MAX_ELEMENTS:,} elements")
    return tuple(shape)


def check_size(name: str, dtype: DType, shape: Sequence[int], size: int) -> None:
    if dtype.name in GGML_BLOCKS and (shape or (1,))[-1] % dtype.block_elements:
        raise UserError(f"tensor {name!r} has rows that are not whole {dtype.name} blocks")
    if size != (needed := dtype.nbytes(prod(shape))):
        raise UserError(
            f"is cut short or damaged: tensor {name!r} has {size:,} bytes of data, "
            f"but {dtype.name} {list(shape)} takes {needed:,}"
        )


def checked(name: str, dtype: DType, shape: Sequence[int], data: Bytes) -> Tensor:
    """Return a tensor over the bytes. Its shape must be valid, and fit them exactly."""
    shape = check_shape(name, shape)
    check_size(name, dtype, shape, len(data))
    return Tensor(name, dtype, shape, lambda: (data,))


def unusable(name: str, kind: str, shape: Sequence[int], path: str, why: str = "") -> Tensor:
    """Return a tensor that is listed but is an error to use, such as one of strings."""
    why = why or (
        f"holds {kind} values, which bakein has no type for; "
        "leave it out with `exclude`, or with --exclude for `bakein convert`"
    )

    def refuse() -> Iterable[Bytes]:
        raise UserError(f"tensor {name!r} {why}", path)

    return Tensor(name, DType(kind, "<u1", 1), check_shape(name, shape), refuse)


def is_usable(tensor: Tensor) -> bool:
    return tensor.dtype.name in DTYPES


def check_usable(tensor: Tensor) -> None:
    if not is_usable(tensor):
        tensor.pieces()  # raises, saying why

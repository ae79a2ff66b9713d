"""Tensors whose file has lost their type, as a .npy does for bfloat16 and FP8."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from ..errors import UserError
from ..files import Bytes
from .dtypes import DType
from .tensor import Tensor


class _UntypedPieces(NamedTuple):
    """Stands in for a tensor's `pieces`, and refuses to give them until the type is stated."""

    stored: Tensor
    path: str

    def __call__(self) -> Iterable[Bytes]:
        likely = "bfloat16" if self.stored.dtype.block_bytes == 2 else "float8_e4m3fn"
        raise UserError(
            f"tensor {self.stored.name!r} has lost its type, as bfloat16 and FP8 do in a .npy; "
            f'state it, as in dtype = "{likely}" or --dtype {likely}, or save it as .safetensors',
            self.path,
        )


def untyped(bits: Tensor, path: str) -> Tensor:
    """Return a tensor of these bit patterns that is listed, but unusable until it has a type."""
    pieces: Callable[[], Iterable[Bytes]] = _UntypedPieces(bits, path)
    return replace(bits, dtype=DType("untyped", "<u1", 1), pieces=pieces)


def is_untyped(tensor: Tensor) -> bool:
    return isinstance(tensor.pieces, _UntypedPieces)


def with_stated_dtype(tensor: Tensor, dtype: DType) -> Tensor:
    """Give an untyped tensor the user's `dtype`, if it can have had that. Leave others alone."""
    if isinstance(pieces := tensor.pieces, _UntypedPieces):
        is_lost_by_numpy = dtype.name.startswith(("bfloat16", "float8"))
        if is_lost_by_numpy and dtype.block_bytes == pieces.stored.dtype.block_bytes:
            return replace(tensor, dtype=dtype, pieces=pieces.stored.pieces)
    return tensor

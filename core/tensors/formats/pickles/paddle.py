"""What is particular to the pickles that `paddle.save` writes."""

from dataclasses import replace
from typing import Any

from ....errors import UserError
from ...dtypes import DTYPES
from ...limits import check_shape, check_size
from ...tensor import Tensor
from .inert import fields

SUFFIXES = (".pdparams", ".pdopt", ".pdema")
_SLICED = "UnpackBigParamInfor@@"


def restore_bfloat16(tensor: Tensor) -> Tensor:
    """Return a uint16 tensor as bfloat16, which Paddle saves as that. It has no uint16 itself."""
    return replace(tensor, dtype=DTYPES["bfloat16"]) if tensor.dtype.name == "uint16" else tensor


def join_slices(tensors: list[Tensor], pickled: Any) -> list[Tensor]:
    """Put together each array of over 1 GiB, which protocols 2 and 3 save as flat slices."""
    if not (sliced := fields(fields(pickled).get(_SLICED))):
        return tensors
    others, joined = {tensor.name: tensor for tensor in tensors}, []
    for name, details in sliced.items():
        try:
            slices = [others.pop(part) for part in fields(details)["slices"]]
            joined.append(_joined(name, slices, fields(details)["OriginShape"]))
        except (KeyError, TypeError, ValueError):
            raise UserError(f"is damaged: the slices of {name!r} do not make one array") from None
    return [*others.values(), *joined]


def _joined(name: str, slices: list[Tensor], shape: Any) -> Tensor:
    (dtype,), shape = {part.dtype for part in slices}, check_shape(name, shape)
    check_size(name, dtype, shape, sum(part.nbytes for part in slices))
    return Tensor(name, dtype, shape, lambda: (piece for part in slices for piece in part.pieces()))

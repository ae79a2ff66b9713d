"""Raw files: one tensor's little-endian, row-major bytes, and nothing else."""

import posixpath
from collections.abc import Iterable, Sequence
from math import prod

from ..errors import UserError, about
from ..files import Bytes, Files
from .dtypes import DType
from .limits import check_shape, checked
from .tensor import Tensor

NPY_MAGIC = b"\x93NUMPY"


def read_raw(files: Files, path: str, dtype: DType, shape: Sequence[int]) -> Tensor:
    name, data = stem(path), files.map(path)
    with about(path):
        if data[: len(NPY_MAGIC)] == NPY_MAGIC:
            raise UserError("is a .npy file, which has its own shape; do not state one")
        if len(data) != (needed := dtype.nbytes(prod(check_shape(name, shape)))):
            raise UserError(
                f"has {len(data):,} bytes, but raw {dtype.name} {list(shape)} takes {needed:,}; "
                "correct the type or the shape, or state none if the file is not raw"
            )
        return checked(name, dtype, shape, data)


def write(tensors: Sequence[Tensor]) -> Iterable[Bytes]:
    return only(tensors, "a raw file").pieces()


def stem(path: str) -> str:
    """The name of a tensor whose file gives it none."""
    return posixpath.splitext(posixpath.basename(path))[0]


def only(tensors: Sequence[Tensor], holder: str) -> Tensor:
    if len(tensors) != 1:
        raise UserError(
            f"{holder} holds one tensor, and there are {len(tensors)}; "
            "pick one with --tensor, or write .safetensors or .npz"
        )
    return tensors[0]

"""Raw files: one tensor's little-endian, row-major bytes, and nothing else."""

import posixpath
from collections.abc import Iterable, Sequence

from ..errors import UserError, about
from ..files import Bytes, Files
from .dtypes import DType
from .limits import checked
from .tensor import Tensor


def read_raw(files: Files, path: str, dtype: DType, shape: Sequence[int]) -> Tensor:
    with about(path):
        return checked(stem(path), dtype, shape, files.map(path))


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

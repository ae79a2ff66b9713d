"""Raw files: one tensor's little-endian, row-major bytes, and nothing else."""

import posixpath
import unicodedata
from collections.abc import Iterable, Sequence
from math import prod

from ..errors import UserError, about
from ..files import Bytes, Files
from .dtypes import DType
from .limits import check_shape, checked
from .tensor import Tensor

NPY_MAGIC = b"\x93NUMPY"


def read_raw(files: Files, path: str, dtype: DType, shape: Sequence[int]) -> Tensor:
    """Return the file's bytes as a tensor of the given type and shape, named after the file."""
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
    return single_tensor(tensors, "a raw file").pieces()


def stem(path: str) -> str:
    """Return the file's name without its suffix, which names a tensor that has no other."""
    name = posixpath.splitext(posixpath.basename(path))[0]
    return unicodedata.normalize("NFC", name)  # macOS lists names in their decomposed form


def single_tensor(tensors: Sequence[Tensor], holder: str) -> Tensor:
    """Return the one tensor that a file can hold. `holder` names that kind of file in the error."""
    if len(tensors) != 1:
        raise UserError(
            f"{holder} holds one tensor, and there are {len(tensors)}; "
            "pick one with --tensor, or write .safetensors or .npz"
        )
    return tensors[0]

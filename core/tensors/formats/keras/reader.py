"""Reads the tensors of a `.h5`, `.weights.h5` or `.keras` file."""

from ....errors import UserError
from ....files import Files
from ...scratch import gathered
from ...tensor import Tensor
from ..zips import ZIP_MAGIC, StoredMember, read_members
from .hdf5 import Hdf5, read_hdf5
from .names import name_by_layer

_WEIGHTS = "model.weights.h5"


def read(files: Files, path: str) -> list[Tensor]:
    data = files.map(path)
    if data[:4] == ZIP_MAGIC:
        return name_by_layer(*_read_archive(path, data))
    return name_by_layer(*read_hdf5(path, data, verify=lambda: None))


def _read_archive(path: str, data: memoryview) -> Hdf5:
    for member in read_members(path, data):
        if member.name == _WEIGHTS:
            if isinstance(member, StoredMember):
                return read_hdf5(path, member.data, verify=member.pieces)
            return read_hdf5(path, gathered(member.pieces(), member.size), verify=lambda: None)
    raise UserError(f"is a zip archive with no {_WEIGHTS} in it, so it is not a Keras model")

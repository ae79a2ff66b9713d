"""numpy's .npz: a zip archive of .npy files, stored or deflated."""

from functools import partial

from ...errors import UserError
from ...files import Files
from ..raw import NPY_MAGIC
from ..tensor import Tensor
from . import npy
from .numpy_layout import stored_tensor
from .zips import Member, read_members

_USUAL_HEADER = 256  # bytes; one read of this size nearly always holds the whole header


def read(files: Files, path: str) -> list[Tensor]:
    return [_tensor(path, member) for member in read_members(path, files.map(path))]


def _tensor(path: str, member: Member) -> Tensor:
    name = member.name.removesuffix(".npy")
    if (start := member.head(_USUAL_HEADER))[:6] != NPY_MAGIC:
        raise UserError(f"holds {member.name!r}, which is not a .npy file")
    if (size := npy.header_size(start)) > len(start):
        start = member.head(size)
    layout = npy.parse_header(name, start, size)
    return stored_tensor(path, name, layout, member.size - size, partial(member.pieces, size))

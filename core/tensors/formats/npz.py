"""numpy's .npz: a zip archive of .npy files, stored or deflated."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

from ...errors import UserError, about
from ...files import Bytes, Files
from ..limits import check_count
from ..raw import NPY_MAGIC
from ..tensor import PIECE, Tensor
from . import npy

_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the sizes of the name and of the extra fields
_MAX_DEFLATION = 1032  # the best ratio that deflate can reach
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, struct.error)


def read(files: Files, path: str) -> list[Tensor]:
    data = files.map(path)
    with _unzipping(path):
        archive = zipfile.ZipFile(_Source(data))
        check_count(len(archive.filelist))
        if sum(member.compress_size for member in archive.filelist) > len(data):
            raise zipfile.BadZipFile("its members overlap")
        return [_tensor(path, data, archive, m) for m in archive.filelist if _counts(m.filename)]


def _counts(member: str) -> bool:
    """Folders, and what the Finder adds to an archive, are not tensors."""
    return not member.endswith("/") and not member.startswith("__MACOSX/")


def _tensor(path: str, data: memoryview, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Tensor:
    name = info.filename.removesuffix(".npy")
    if info.compress_type == zipfile.ZIP_STORED:
        member = _Stored(path, data, info)
    elif info.compress_type == zipfile.ZIP_DEFLATED:
        member = _Deflated(path, archive, info)
    else:
        raise UserError(f"{name!r} is compressed in a way that numpy never writes; save it again")
    if (start := member.start())[:6] != NPY_MAGIC:
        raise UserError(f"holds {info.filename!r}, which is not a .npy file")
    header = npy.parse_header(name, start)
    size = info.file_size - header.size
    return npy.stored_tensor(path, name, header, size, partial(member.after, header.size))


class _Stored:
    """A member that is used where it lies, which zipfile has no way to do."""

    __slots__ = ("_bytes", "_checked", "_info", "_path")

    def __init__(self, path: str, data: memoryview, info: zipfile.ZipInfo) -> None:
        if not 0 <= (place := info.header_offset) < len(data):
            raise zipfile.BadZipFile(f"{info.filename!r} lies outside the file")
        place += _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(data, place))
        self._bytes = data[place : place + info.compress_size]
        if len(self._bytes) != info.file_size:
            raise zipfile.BadZipFile(f"{info.filename!r} ends early")
        self._path, self._info, self._checked = path, info, False

    def start(self) -> Bytes:
        return self._bytes

    def after(self, skipped: int) -> tuple[Bytes]:
        if not self._checked and zlib.crc32(self._bytes) != self._info.CRC:
            raise UserError(f"is damaged: {self._info.filename!r} fails its checksum", self._path)
        self._checked = True
        return (self._bytes[skipped:],)


class _Deflated(NamedTuple):
    path: str
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo

    def start(self) -> Bytes:
        """The member's .npy header, if it has one."""
        if self.info.file_size > _MAX_DEFLATION * self.info.compress_size:
            raise zipfile.BadZipFile(f"{self.info.filename!r} claims an impossible size")
        with self.archive.open(self.info) as member:
            if not (start := member.read(12)).startswith(NPY_MAGIC):
                return start
            return start + member.read(max(0, npy.header_size(start) - 12))

    def after(self, skipped: int) -> Iterator[Bytes]:
        with _unzipping(self.path), self.archive.open(self.info) as member:
            member.read(skipped)
            for left in range(self.info.file_size - skipped, 0, -PIECE):
                if len(piece := member.read(PIECE)) != min(PIECE, left):
                    raise zipfile.BadZipFile(f"{self.info.filename!r} ends early")
                yield piece


class _Source(io.RawIOBase):
    """A mapped file, as the stream that zipfile reads."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._place = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if (place := offset + (0, self._place, len(self._data))[whence]) < 0:
            raise OSError("is damaged: an offset points before the start")
        self._place = place
        return place

    def read(self, size: int = -1) -> bytes:
        piece = self._data[self._place : None if size < 0 else self._place + size]
        self._place += len(piece)
        return bytes(piece)


@contextmanager
def _unzipping(path: str) -> Iterator[None]:
    try:
        with about(path):
            yield
    except _DAMAGE as error:
        raise UserError(f"is cut short, damaged or not a .npz file ({error})", path) from None

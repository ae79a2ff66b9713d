"""Zip archives, which numpy, PyTorch and Keras all save. Stored members are not copied."""

import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from deflate import crc32  # several times faster than zlib's

from ...binary.mapped_stream import MappedStream
from ...errors import UserError, about
from ...files import Bytes
from ..limits import check_count
from ..tensor import PIECE

ZIP_MAGIC = b"PK\x03\x04"
_LOCAL_HEADER = struct.Struct("<26xHH")  # ends with the sizes of the name and of the extra fields
MAX_DEFLATION = 1032  # the best ratio that deflate can reach
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, struct.error)


class StoredMember:
    """A member that is read where it lies in the mapped file, which zipfile cannot do."""

    __slots__ = ("_checked", "_info", "_path", "data", "name", "size")

    def __init__(self, path: str, archive: memoryview, info: zipfile.ZipInfo) -> None:
        if not 0 <= (start := info.header_offset) < len(archive):
            raise zipfile.BadZipFile(f"{info.filename!r} lies outside the file")
        start += _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(archive, start))
        self.data = archive[start : start + info.compress_size]
        if len(self.data) != info.file_size:
            raise zipfile.BadZipFile(f"{info.filename!r} ends early")
        self.name, self.size = info.filename, info.file_size
        self._path, self._info = path, info
        self._checked = info.CRC == 0  # PyTorch can be told not to compute checksums

    def head(self, size: int) -> Bytes:
        """Return the first `size` bytes, without verifying the checksum."""
        return self.data[:size]

    def pieces(self, start: int = 0) -> tuple[Bytes]:
        """Return the bytes from `start` on, as one piece."""
        if not self._checked and crc32(self.data) != self._info.CRC:
            raise UserError(f"is damaged: {self.name!r} fails its checksum", self._path)
        self._checked = True
        return (self.data[start:],)


class DeflatedMember:
    """A member that is inflated each time that it is read."""

    __slots__ = ("_archive", "_info", "_path", "name", "size")

    def __init__(self, path: str, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> None:
        if info.file_size > MAX_DEFLATION * info.compress_size:
            raise zipfile.BadZipFile(f"{info.filename!r} claims an impossible size")
        self.name, self.size = info.filename, info.file_size
        self._path, self._archive, self._info = path, archive, info

    def head(self, size: int) -> Bytes:
        """Return the first `size` bytes."""
        with _unzipping(self._path), self._archive.open(self._info) as member:
            return member.read(size)

    def pieces(self, start: int = 0) -> Iterator[Bytes]:
        """Yield the bytes from `start` on."""
        with _unzipping(self._path), self._archive.open(self._info) as member:
            member.read(start)
            for left in range(self.size - start, 0, -PIECE):
                if len(piece := member.read(PIECE)) != min(PIECE, left):
                    raise zipfile.BadZipFile(f"{self.name!r} ends early")
                yield piece


Member = StoredMember | DeflatedMember


def read_members(path: str, data: memoryview) -> list[Member]:
    """Return the files in an archive, apart from those that macOS's Finder adds."""
    with _unzipping(path):
        archive = zipfile.ZipFile(MappedStream(data))
        check_count(len(archive.filelist))
        if sum(info.compress_size for info in archive.filelist) > len(data):
            raise zipfile.BadZipFile("its members overlap")
        return [
            _member(path, data, archive, info)
            for info in archive.filelist
            if not info.filename.endswith("/") and not info.filename.startswith("__MACOSX/")
        ]


def _member(path: str, data: memoryview, archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> Member:
    if info.compress_type == zipfile.ZIP_STORED:
        return StoredMember(path, data, info)
    if info.compress_type == zipfile.ZIP_DEFLATED:
        return DeflatedMember(path, archive, info)
    raise UserError(f"{info.filename!r} is compressed, but not with deflate; save it again")


@contextmanager
def _unzipping(path: str) -> Iterator[None]:
    try:
        with about(path):
            yield
    except _DAMAGE as error:
        raise UserError(f"is cut short, damaged or not a zip archive ({error})", path) from None

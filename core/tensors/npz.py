"""numpy's .npz: a zip archive of .npy files, stored or deflated."""

import io
import struct
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache

from ..errors import UserError, about
from ..files import Bytes, Files
from . import npy
from .limits import check_count
from .tensor import PIECE, Tensor

_MOST_DEFLATION = 1032  # the best ratio that deflate can reach
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, struct.error)


class _Source(io.RawIOBase):
    """A mapped file, as the stream that zipfile reads."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._place = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        self._place = max(0, offset + (0, self._place, len(self._data))[whence])
        return self._place

    def read(self, size: int = -1) -> bytes:
        piece = self._data[self._place : None if size < 0 else self._place + size]
        self._place += len(piece)
        return bytes(piece)


class _Sink:
    """Collects what zipfile writes, without copying it."""

    def __init__(self) -> None:
        self._pieces: list[Bytes] = []

    def write(self, data: Bytes) -> int:
        self._pieces.append(data)
        return len(data)

    def flush(self) -> None:
        pass

    def drain(self) -> list[Bytes]:
        pieces, self._pieces = self._pieces, []
        return pieces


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
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise UserError(f"{name!r} is compressed in a way that numpy never writes; save it again")
    if info.file_size > _MOST_DEFLATION * info.compress_size:
        raise zipfile.BadZipFile(f"{name!r} claims an impossible size")
    with archive.open(info) as member:
        if not (start := member.read(12)).startswith(npy.MAGIC):
            raise UserError(f"holds {info.filename!r}, which is not a .npy file")
        header = npy.parse_header(name, start + member.read(max(0, npy.header_size(start) - 12)))
    size = info.file_size - header.size

    def inflated() -> Iterator[Bytes]:
        with _unzipping(path), archive.open(info) as member:
            member.read(header.size)
            for done in range(0, size, PIECE):
                if len(piece := member.read(PIECE)) != min(PIECE, size - done):
                    raise zipfile.BadZipFile(f"{name!r} ends early")
                yield piece

    @cache
    def mapped() -> tuple[Bytes]:
        start = (
            info.header_offset + 30 + sum(struct.unpack_from("<HH", data, info.header_offset + 26))
        )
        whole = data[start : start + info.file_size]
        if len(whole) != info.file_size or zlib.crc32(whole) != info.CRC:
            raise UserError(f"is damaged: tensor {name!r} fails its checksum", path)
        return (whole[header.size :],)

    return npy.stored_tensor(path, name, header, size, inflated if info.compress_type else mapped)


@contextmanager
def _unzipping(path: str) -> Iterator[None]:
    try:
        with about(path):
            yield
    except _DAMAGE as error:
        raise UserError(f"is cut short, damaged or not a .npz file ({error})", path) from None


def write(tensors: Sequence[Tensor]) -> Iterator[Bytes]:
    """Stored, not deflated: that can be mapped, and is the same under every version of zlib."""
    headers = [npy.format_header(tensor) for tensor in tensors]
    sink = _Sink()
    with zipfile.ZipFile(sink, "w") as archive:  # pyright: ignore
        for tensor, header in zip(tensors, headers, strict=True):
            info = zipfile.ZipInfo(f"{tensor.name}.npy")  # dated 1980
            if info.filename != f"{tensor.name}.npy" or len(info.filename.encode()) >= 1 << 16:
                raise UserError(f"a zip archive cannot hold the name {tensor.name!r}")
            info.create_system, info.file_size = 3, len(header) + tensor.nbytes
            with archive.open(info, "w") as member:
                member.write(header)
                for piece in tensor.slices():
                    member.write(piece)
                    yield from sink.drain()
    yield from sink.drain()

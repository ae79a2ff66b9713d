"""Writes .npz without compression, so that it can be mapped and does not depend on zlib."""

import io
import zipfile
from collections.abc import Iterator, Sequence

from ...errors import UserError
from ...files import Bytes
from ..tensor import Tensor
from . import npy


class _HeaderRecorder(io.RawIOBase):
    """A stand-in for the file that keeps what zipfile writes around the members' data.

    On a stream, zipfile would put each size and checksum after its data, where readers that go from
    front to back, as those for C++ do, cannot use them. So the data is read twice.
    """

    def __init__(self) -> None:
        self._offset = 0
        self.written: dict[int, Bytes] = {}
        self.in_data = False

    def seek(self, offset: int, whence: int = 0) -> int:
        self._offset = offset
        return offset

    def tell(self) -> int:
        return self._offset

    def write(self, data: Bytes) -> int:  # pyright: ignore[reportIncompatibleMethodOverride]
        if not self.in_data:
            self.written[self._offset] = data
        self._offset += len(data)
        return len(data)


def write(tensors: Sequence[Tensor]) -> Iterator[Bytes]:
    headers = [npy.format_header(tensor) for tensor in tensors]
    recorder = _HeaderRecorder()
    with zipfile.ZipFile(recorder, "w") as archive:
        for tensor, header in zip(tensors, headers, strict=True):
            with archive.open(_entry(tensor, len(header)), "w") as member:
                recorder.in_data = True
                member.write(header)
                member.writelines(tensor.pieces())
                recorder.in_data = False
            yield recorder.written.popitem()[1]
            yield header
            yield from tensor.pieces()
    yield from recorder.written.values()


def _entry(tensor: Tensor, header_size: int) -> zipfile.ZipInfo:
    info = zipfile.ZipInfo(name := f"{tensor.name}.npy")  # dated 1980
    if info.filename != name or len(name.encode()) >= 1 << 16:
        raise UserError(f"a zip archive cannot hold the name {tensor.name!r}")
    info.create_system, info.file_size = 3, header_size + tensor.nbytes
    return info

"""A file object over bytes, which unlike `io.BytesIO` does not copy them."""

import io
from typing import Any


class MappedStream(io.RawIOBase):
    """A mapped file as a stream, for libraries that read from one."""

    def __init__(self, data: memoryview) -> None:
        self._data, self._position = data, 0

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = 0) -> int:
        if (position := offset + (0, self._position, len(self._data))[whence]) < 0:
            raise OSError("is damaged: an offset points before the start")
        self._position = position
        return position

    def read(self, size: int = -1) -> bytes:
        piece = self._data[self._position : None if size < 0 else self._position + size]
        self._position += len(piece)
        return bytes(piece)

    def readinto(self, buffer: Any) -> int:
        piece = self.read(len(buffer))
        memoryview(buffer).cast("B")[: len(piece)] = piece
        return len(piece)

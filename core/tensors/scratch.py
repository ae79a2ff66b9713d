"""Room to put a whole tensor in order, for the few layouts that cannot be read in order."""

import mmap
from collections.abc import Iterable
from tempfile import TemporaryFile

from ..files import Bytes
from .tensor import PIECE

MAX_IN_MEMORY = 16 * PIECE


def gathered(pieces: Iterable[Bytes], size: int) -> memoryview:
    """The pieces, of `size` bytes in all, as one writable buffer; a large one is a mapped file."""
    if size <= MAX_IN_MEMORY:
        return memoryview(bytearray().join(pieces))
    with TemporaryFile() as file:
        file.writelines(pieces)
        file.flush()
        return memoryview(mmap.mmap(file.fileno(), 0))


def zeros(size: int) -> memoryview:
    # Really written: a full disk is then an error, where a write to a mapped hole is a crash.
    return gathered((bytes(min(PIECE, size - done)) for done in range(0, size, PIECE)), size)

"""Buffers for a whole tensor, for the few layouts that cannot be read from front to back."""

import mmap
from collections.abc import Iterable
from tempfile import TemporaryFile

from ..files import Bytes
from .tensor import PIECE

MAX_IN_MEMORY = 16 * PIECE


def gathered(pieces: Iterable[Bytes], size: int) -> memoryview:
    """Return the pieces, `size` bytes in all, as one writable buffer. A large one is a file."""
    if size <= MAX_IN_MEMORY:
        return memoryview(bytearray().join(pieces))
    with TemporaryFile() as file:
        file.writelines(pieces)
        file.flush()
        return memoryview(mmap.mmap(file.fileno(), 0))


def zeros(size: int) -> memoryview:
    # The zeros are really written, so that a full disk is an error and not a crash later on.
    return gathered((bytes(min(PIECE, size - done)) for done in range(0, size, PIECE)), size)

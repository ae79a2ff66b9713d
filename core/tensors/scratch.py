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


def as_one_buffer(pieces: Iterable[Bytes], size: int) -> memoryview:
    """Return the pieces as one buffer. A tuple holds one mapped piece, which is not copied."""
    return memoryview(pieces[0]) if isinstance(pieces, tuple) else gathered(pieces, size)


def zeros(size: int) -> memoryview:
    """Return a buffer of zeros. They are written out, so a full disk is an error, not a crash."""
    return gathered((bytes(min(PIECE, size - done)) for done in range(0, size, PIECE)), size)

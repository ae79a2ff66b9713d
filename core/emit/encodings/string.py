"""The `string` encoding: bytes as rows of octal strings."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ...chunks import blocks
from ...digests import Bytes
from ..arrays import Array
from ..byte_strings import MAX_ROW_BYTES, string_rows
from ..storage import Storage
from . import Locations
from .c_source import Initialiser, c_source

if TYPE_CHECKING:
    import numpy as np

_BLOCK_ROWS = 32  # their text stays in the processor's cache


def source(prefix: str, arrays: Sequence[Array], storage: Storage, _: Locations) -> Iterator[Bytes]:
    return c_source(prefix, arrays, storage, lambda array: string_initialiser(array, storage))


def string_initialiser(array: Array, storage: Storage) -> Initialiser:
    return Initialiser("text", _rows(array, storage.endian))


def _rows(array: Array, endian: str) -> Iterator[Bytes]:
    """Yield `{ "row", ... }, "rest"`, or for a short array only the rest."""
    left = array.rows * MAX_ROW_BYTES
    # Only a large array repays the import of numpy.
    full_rows = _by_table if array.rows >= _BLOCK_ROWS else _by_translation
    if array.rows:
        yield b"{\n"
    for block in blocks(array.stored(endian), _BLOCK_ROWS * MAX_ROW_BYTES):
        rows, rest = block[:left], block[left:]
        left -= len(rows)
        if rows:
            yield full_rows(rows)
        if rest:
            yield b"},\n" * bool(array.rows) + _by_translation(rest)


def _by_translation(data: Bytes) -> Bytes:
    return f"{string_rows(bytes(data)).text},\n".encode()


def _by_table(data: Bytes) -> Bytes:
    import numpy as np

    pairs = np.frombuffer(data, "<u2").reshape(-1, MAX_ROW_BYTES // 2)
    text = np.empty((len(pairs), 4 * MAX_ROW_BYTES + 4), np.uint8)
    text[:, :1], text[:, -3:] = list(b'"'), list(b'",\n')
    text[:, 1:-3] = _escaped_pairs().take(pairs).view(np.uint8)
    return text.ravel().data


@cache
def _escaped_pairs() -> "np.ndarray":
    import numpy as np

    escapes = np.array([b"\\%03o" % byte for byte in range(256)]).view("<u4").astype("<u8")
    return (escapes[:, None] << 32 | escapes).astype("<u8").ravel()

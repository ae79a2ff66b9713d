"""A tensor as C declares and places it."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple
from zlib import crc32

from ..files import Bytes
from ..tensors.dtypes import DType
from ..tensors.tensor import Tensor
from .byte_strings import MAX_ROW_BYTES

_FLOAT_TYPES = {"<f4": "float", "<f8": "double"}


class Style(NamedTuple):
    """How a target's arrays are written and placed. None of it shows in the header."""

    encoding: str
    align: int
    section: str | None
    endian: str = "little"

    def alignment(self, array: "Array") -> int:
        return max(self.align, array.unit)


class Array(NamedTuple):
    """A tensor's storage: a union of its values and of the forms that can initialise them."""

    tensor: Tensor
    name: str  # the macro that users write
    symbol: str  # what the linker sees
    ctype: str
    unit: int  # bytes in one `ctype`
    nbytes: int
    length: int  # units in the declaration; C has no empty arrays, so at least one
    rows: int  # full string rows, which leave from 1 to MAX_ROW_BYTES bytes for `rest`
    rest: int
    row_bytes: int = MAX_ROW_BYTES

    @staticmethod
    def of(tensor: Tensor, prefix: str, name: str) -> "Array":
        storage, nbytes = tensor.dtype.storage, tensor.nbytes
        unit = int(storage[2:])
        ctype = _FLOAT_TYPES.get(storage) or f"{'u' * (storage[1] == 'u')}int{8 * unit}_t"
        rows, rest = divmod(max(nbytes, 1) - 1, MAX_ROW_BYTES)
        # The length keeps `c` of target `a_b` apart from `b_c` of target `a`.
        symbol = f"bakein{len(prefix)}_{name}"
        length = max(nbytes // unit, 1)
        return Array(tensor, name, symbol, ctype, unit, nbytes, length, rows, rest + 1)

    def stored(self, endian: str) -> Iterable[Bytes]:
        """The bytes as they lie in the memory of a machine with this byte order."""
        pieces = self.tensor.pieces()
        return pieces if endian == "little" or self.unit == 1 else _swapped(pieces, self.unit)


def dtype_tag(dtype: DType) -> int:
    """The value in `enum bakein_dtype`. It follows from the name alone and fits a 16-bit int."""
    return crc32(dtype.name.encode()) & 0x7FFF


def blocks(pieces: Iterable[Bytes], size: int) -> Iterator[Bytes]:
    """The same bytes in blocks of exactly `size`, apart from the last."""
    held = b""
    for piece in pieces:
        view = memoryview(piece)
        if held:
            missing = size - len(held)
            held, view = held + view[:missing], view[missing:]
            if len(held) < size:
                continue
            yield held
        whole = len(view) - len(view) % size
        for start in range(0, whole, size):
            yield view[start : start + size]
        held = bytes(view[whole:])
    if held:
        yield held


def _swapped(pieces: Iterable[Bytes], unit: int) -> Iterator[Bytes]:
    import numpy as np

    for block in blocks(pieces, 1 << 18):
        yield np.frombuffer(block, f"u{unit}").byteswap().tobytes()

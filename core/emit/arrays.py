"""A tensor as C declares and places it."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple
from zlib import crc32

from ..chunks import Chunks, blocks
from ..digests import Bytes, digest
from ..tensors.dtypes import DTYPES, DType
from ..tensors.tensor import Tensor
from .byte_strings import MAX_ROW_BYTES
from .storage import Storage

POINTER_BYTES = 8 + 24  # with its relocation, in 64-bit position-independent code
_FLOAT_TYPES = {"<f4": "float", "<f8": "double"}


class Array(NamedTuple):
    """A tensor's storage: a union of its values and of the forms that can initialise them."""

    tensor: Tensor
    name: str  # the macro that users write, and the union's tag
    symbol: str  # what the linker sees
    ctype: str
    unit: int  # bytes in one `ctype`
    nbytes: int
    length: int  # units in the declaration; C has no empty arrays, so at least one
    rows: int  # full string rows, which leave from 1 to MAX_ROW_BYTES bytes for `rest`
    rest: int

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

    @staticmethod
    def of_bytes(prefix: str, name: str, size: int, chunks: Chunks) -> "Array":
        return Array.of(Tensor(name, DTYPES["uint8"], (size,), chunks), prefix, name)

    def union(self) -> str:
        """Return the C type. Link-time optimisation needs it spelled the same in every file."""
        length, rows = self.length, f"rows[{self.rows}][{MAX_ROW_BYTES}], " if self.rows else ""
        return (
            f"union {self.name} {{ {self.ctype} values[{length}]; "
            f"uint{8 * self.unit}_t bits[{length}]; uint8_t bytes[{length * self.unit}];\n"
            f"  struct {{ uint8_t {rows}rest[{self.rest}]; }} text; }}"
        )

    def alignment(self, storage: Storage) -> int:
        return max(storage.align, self.unit)

    def stored(self, endian: str) -> Iterable[Bytes]:
        """Return the bytes as they lie in the memory of a machine with this byte order."""
        pieces = self.tensor.pieces()
        return pieces if endian == "little" or self.unit == 1 else _swapped(pieces, self.unit)


def layout_digest(arrays: Sequence[Array]) -> str:
    """Return a digest of the arrays' names, types and shapes."""
    layout = [(a.symbol, a.tensor.name, a.tensor.dtype.name, a.tensor.shape) for a in arrays]
    return digest(ascii(layout).encode())


def size_in_binary(arrays: Sequence[Array], storage: Storage) -> int:
    """Return the most bytes that the arrays span, with the padding between them."""
    sizes = [array.length * array.unit for array in arrays]
    gaps = [-size % array.alignment(storage) for array, size in zip(arrays, sizes, strict=True)]
    return sum(sizes) + sum(gaps) - min(gaps)


def dtype_tag(dtype: DType) -> int:
    """Return the value in `enum bakein_dtype`, which follows from the name and fits 15 bits."""
    return crc32(dtype.name.encode()) & 0x7FFF


def _swapped(pieces: Iterable[Bytes], unit: int) -> Iterator[Bytes]:
    import numpy as np

    for block in blocks(pieces, 1 << 18):
        yield np.frombuffer(block, f"u{unit}").byteswap().tobytes()

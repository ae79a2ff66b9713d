"""Elements that are stored as numpy describes them: a type code, a byte order, an axis order."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from math import prod
from typing import NamedTuple

from ...files import Bytes
from ..dtypes import DTYPES, DType
from ..limits import check_size, unusable
from ..tensor import Tensor
from ..untyped import untyped

_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
DTYPES_BY_CODE = {
    f"{letter}{size}": DTYPES[f"{kind}{8 * size}"]
    for letter, kind in _KINDS.items()
    for size in (1, 2, 4, 8, 16)
    if f"{kind}{8 * size}" in DTYPES
} | {"b1": DTYPES["bool"]}
_UNTYPED_CODES = {"V1": "u1", "f1": "u1", "V2": "u2"}  # what numpy writes for ml_dtypes' types
STRUCTURED = "["  # the code of a record type, which numpy describes with a list
_OTHER_KINDS = {
    "U": "string",
    "S": "string",
    "M": "datetime",
    "m": "timedelta",
    STRUCTURED: "structured",
}


class Layout(NamedTuple):
    code: str  # such as `f4`
    shape: tuple[int, ...]
    big_endian: bool = False
    fortran: bool = False

    @property
    def stored_dtype(self) -> DType | None:
        """The elements' type, or that of their bit patterns. None if they are not numbers."""
        return DTYPES_BY_CODE.get(_UNTYPED_CODES.get(self.code, self.code))


def stored_tensor(
    path: str, name: str, layout: Layout, size: int, stored: Callable[[], Iterable[Bytes]]
) -> Tensor:
    """Return the tensor whose `size` bytes have this layout.

    `stored` gives those bytes: a tuple of one piece if they are mapped, or an iterator if they are
    being inflated.
    """
    if not (dtype := layout.stored_dtype):
        return _not_numbers(path, name, layout)
    check_size(name, dtype, layout.shape, size)
    tensor = Tensor(name, dtype, layout.shape, stored)
    if layout.fortran and prod(layout.shape) > max(layout.shape, default=1):
        tensor = _from_fortran_order(tensor, layout.big_endian)
    elif layout.big_endian:
        tensor = from_big_endian(tensor)
    return untyped(tensor, path) if layout.code in _UNTYPED_CODES else tensor


def from_big_endian(stored: Tensor) -> Tensor:
    """Return the tensor with the bytes of each number reversed."""

    def pieces() -> Iterator[Bytes]:
        import numpy as np

        from ..arrays import row_major

        width = int(stored.dtype.storage[2:])
        for piece in stored.pieces():
            yield from row_major(np.frombuffer(piece, f">u{width}", len(piece) // width))

    return replace(stored, pieces=pieces)


def _from_fortran_order(stored: Tensor, big_endian: bool) -> Tensor:
    def pieces() -> Iterator[Bytes]:
        import numpy as np

        from ..arrays import numpy_dtype, row_major
        from ..scratch import as_one_buffer

        data = as_one_buffer(stored.pieces(), stored.nbytes)
        dtype = numpy_dtype(stored.dtype).newbyteorder(">" if big_endian else "<")
        yield from row_major(np.frombuffer(data, dtype).reshape(stored.shape, order="F"))

    return replace(stored, pieces=pieces)


def _not_numbers(path: str, name: str, layout: Layout) -> Tensor:
    if layout.code.startswith("O"):
        why = (
            "holds pickled Python objects, not numbers; save each array on its own with numpy.savez"
        )
        return unusable(name, "object", layout.shape, path, why)
    kind = _OTHER_KINDS.get(layout.code[0], f"numpy {layout.code!a}")
    return unusable(name, kind, layout.shape, path)

"""The calls that numpy pickles an array as, read without numpy."""

import codecs
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from math import prod
from typing import Any

from ....errors import UserError
from ....files import Bytes
from ...dtypes import DTYPES
from ...limits import check_shape, is_usable, unusable
from ...tensor import PIECE, Tensor
from ..numpy_layout import STRUCTURED, Layout, stored_tensor
from .inert import Inert
from .strided import row_major_strides, view


def is_array(value: Inert) -> bool:
    return value.name in ("_reconstruct", "_frombuffer") and value.module.startswith("numpy")


def read_array(path: str, name: str, array: Inert) -> Tensor:
    match array:
        case Inert("_reconstruct", state=(_, tuple() as shape, dtype, fortran, data)):
            return _tensor(path, name, dtype, shape, bool(fortran), data)
        case Inert("_reconstruct", state=(_, tuple() as shape, _, _, _, _, _)):
            return unusable(name, "masked", shape, path)
        case Inert("_frombuffer", (data, dtype, tuple() as shape, "K", tuple() as axes)):
            stored = _tensor(path, name, dtype, shape, False, data)
            if len(axes) == len(shape) and all(axis in axes for axis in range(len(shape))):
                return _transposed(stored, [axes.index(axis) for axis in range(len(axes))])
        case Inert("_frombuffer", (data, dtype, tuple() as shape, "C" | "F" as order, *_)):
            return _tensor(path, name, dtype, shape, order == "F", data)
    raise _damaged(name)


def _transposed(stored: Tensor, positions: Sequence[int]) -> Tensor:
    """Return the tensor with each of its axes moved to the place that is given for it."""
    if not is_usable(stored):
        return stored
    axes = sorted(zip(positions, stored.shape, row_major_strides(stored.shape), strict=True))
    return view(stored, 0, [size for _, size, _ in axes], [stride for _, _, stride in axes])


def _tensor(
    path: str, name: str, dtype: Any, shape: Sequence[int], fortran: bool, data: Any
) -> Tensor:
    shape = check_shape(name, shape)
    match dtype:
        case Inert("dtype", (str() as code, *_), state=(_, str() as byte_order, *_)):
            narrow = None
        case Inert("dtype", (Inert(kind), *_), state=(_, str() as byte_order, *_)):  # of ml_dtypes
            narrow = DTYPES.get(kind)
            code = narrow.storage[1:] if narrow and narrow.is_float else kind
        case _:
            raise _damaged(name)
    layout = Layout(code[:32] or STRUCTURED, shape, byte_order == ">", fortran)
    size, pieces = _stored_bytes(path, name, data, prod(shape) * _element_size(code))
    tensor = stored_tensor(path, name, layout, size, pieces)
    return replace(tensor, dtype=narrow) if narrow and is_usable(tensor) else tensor


def _element_size(code: str) -> int:
    """Return the size in a type code such as `f4`, or 0 if the code has none."""
    return int(code[1:]) if len(code) <= 3 and code[1:].isdecimal() else 0


def _stored_bytes(
    path: str, name: str, data: Any, expected: int
) -> tuple[int, Callable[[], Iterable[Bytes]]]:
    """Return the size of an array's data, and a function that gives the data in pieces."""
    match data:
        case memoryview():
            return len(data), lambda: (data,)
        # Python 2 saved bytes as a string. Python 3 does too, up to protocol 2.
        case (str() as text) | Inert("encode", (str() as text, _)):
            return len(text), lambda: _from_latin1(
                path, name, text.encode(errors="surrogatepass"), len(text)
            )
        case Inert("encode", (memoryview() as utf8, _)) if expected <= len(utf8):
            return expected, lambda: _from_latin1(path, name, utf8, expected)
    return 0, lambda: (b"",)  # an empty array, an array of objects, or damage


def _from_latin1(path: str, name: str, utf8: Bytes, size: int) -> Iterator[Bytes]:
    """Yield, in pieces of whole elements, the `size` bytes that the text's characters stand for."""
    chunks = (utf8[start : start + PIECE] for start in range(0, len(utf8), PIECE))
    pending = b""
    try:
        for text in codecs.iterdecode(map(bytes, chunks), "utf-8"):
            pending += text.encode("latin-1")
            if len(pending) > size:
                raise _damaged(name, path)
            if len(pending) > PIECE:
                yield pending[:PIECE]
                pending, size = pending[PIECE:], size - PIECE
    except UnicodeError:
        raise _damaged(name, path) from None
    if len(pending) != size:
        raise _damaged(name, path)
    yield pending


def _damaged(name: str, path: str | None = None) -> UserError:
    return UserError(f"is damaged: array {name!r} is not pickled as numpy pickles one", path)

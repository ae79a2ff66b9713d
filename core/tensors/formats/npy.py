"""numpy's .npy: a Python dict as text, then the elements in either order and either byte order."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from math import prod
from typing import NamedTuple

from ...errors import UserError
from ...files import Bytes, Files
from ..dtypes import DTYPES, DType
from ..limits import check_shape, check_size, check_usable, unusable
from ..raw import NPY_MAGIC, only, stem
from ..tensor import Tensor

MAX_HEADER = 1 << 16
_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
_TYPES = {
    f"{letter}{size}": DTYPES[f"{kind}{8 * size}"]
    for letter, kind in _KINDS.items()
    for size in (1, 2, 4, 8, 16)
    if f"{kind}{8 * size}" in DTYPES
} | {"b1": DTYPES["bool"]}
_CODES = {dtype: code for code, dtype in _TYPES.items()}
_OTHER_KINDS = {"U": "string", "S": "string", "M": "datetime", "m": "timedelta", "[": "structured"}
_DESCR = re.compile(r"""['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]+)['"]|\[)""")
_ORDER = re.compile(r"""['"]fortran_order['"]\s*:\s*(True|False)""")
_SHAPE = re.compile(r"""['"]shape['"]\s*:\s*\(((?:\s*+[0-9]{1,20}L?\s*+(?:,|(?=\))))*+)\s*\)""")


class Header(NamedTuple):
    size: int  # where the elements start
    byte_order: str
    code: str
    fortran: bool
    shape: tuple[int, ...]


def read(files: Files, path: str) -> list[Tensor]:
    data, name = files.map(path), stem(path)
    header = parse_header(name, data)
    body = data[header.size :]
    tensor = stored_tensor(path, name, header, len(body), lambda: (body,))
    check_usable(tensor)  # it is all that the file holds
    return [tensor]


def header_size(start: Bytes) -> int:
    """Where the elements start, from the first 12 bytes."""
    if start[:6] != NPY_MAGIC or start[6:7] not in (b"\1", b"\2", b"\3"):
        raise UserError("is not a .npy file of version 1, 2 or 3")
    text = 10 if start[6] == 1 else 12
    if (size := text + int.from_bytes(start[8:text], "little")) > MAX_HEADER:
        raise UserError(f"has a header of {size:,} bytes; the limit is {MAX_HEADER:,}")
    return size


def parse_header(name: str, start: Bytes) -> Header:
    size = header_size(start)
    if len(start) < size or not (header := _parsed(str(start[:size], "latin-1"))):
        raise UserError(f"is cut short or damaged: tensor {name!r} has no sound .npy header")
    check_shape(name, header.shape)
    return header


@lru_cache  # the members of an archive have few shapes between them
def _parsed(text: str) -> Header | None:
    descr, order, shape = _DESCR.search(text), _ORDER.search(text), _SHAPE.search(text)
    if not (descr and order and shape):
        return None
    sizes = tuple(map(int, re.findall("[0-9]+", shape[1])))
    byte_order = ">" if descr[1] == ">" else "<"
    return Header(len(text), byte_order, descr[2] or "[", order[1] == "True", sizes)


def stored_tensor(
    path: str, name: str, header: Header, size: int, stored: Callable[[], Iterable[Bytes]]
) -> Tensor:
    """The tensor whose `size` bytes, laid out as the header says, `stored` gives.

    It gives a tuple of one piece if they are mapped, and an iterator if they are inflated.
    """
    if not (dtype := _TYPES.get(header.code)):
        return _not_numbers(path, name, header)
    check_size(name, dtype, header.shape, size)
    transposed = header.fortran and prod(header.shape) > max(header.shape, default=1)
    if not transposed and header.byte_order != ">":
        return Tensor(name, dtype, header.shape, stored)

    def pieces() -> Iterator[Bytes]:
        import numpy as np

        from ..arrays import row_major
        from ..scratch import gathered

        runs = stored()
        if transposed and not isinstance(runs, tuple):
            runs = [gathered(runs, size)]
        for piece in runs:
            array = np.frombuffer(piece, header.byte_order + header.code)
            yield from row_major(array.reshape(header.shape, order="F") if transposed else array)

    return Tensor(name, dtype, header.shape, pieces)


def _not_numbers(path: str, name: str, header: Header) -> Tensor:
    if header.code.startswith("O"):
        from .pickles import advice

        return unusable(name, "object", header.shape, path, advice(path))
    if header.code in ("V1", "V2", "f1"):
        why = "has lost its type, as bfloat16 and FP8 do in a .npy; save it as .safetensors"
        return unusable(name, "untyped", header.shape, path, why)
    kind = _OTHER_KINDS.get(header.code[0], f"numpy {header.code!a}")
    return unusable(name, kind, header.shape, path)


def write(tensors: Sequence[Tensor]) -> Iterator[Bytes]:
    tensor = only(tensors, "a .npy file")
    yield format_header(tensor)
    yield from tensor.pieces()


def format_header(tensor: Tensor) -> bytes:
    descr = ("|" if tensor.dtype.block_bytes == 1 else "<") + _code(tensor.name, tensor.dtype)
    text = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': {tensor.shape}, }}"
    text += " " * (-(len(text) + 11) % 64) + "\n"
    return NPY_MAGIC + b"\1\0" + len(text).to_bytes(2, "little") + text.encode()


def _code(name: str, dtype: DType) -> str:
    if dtype not in _CODES:
        fix = "write .safetensors, or cast with --dtype" if dtype.is_float else "write it raw"
        raise UserError(f"numpy has no type for tensor {name!r}, which is {dtype.name}; {fix}")
    return _CODES[dtype]

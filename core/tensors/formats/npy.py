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
from ..raw import NPY_MAGIC, single_tensor, stem
from ..tensor import Tensor
from ..untyped import is_untyped, untyped

MAX_HEADER = 1 << 16
_KINDS = {"i": "int", "u": "uint", "f": "float", "c": "complex"}
_TYPES = {
    f"{letter}{size}": DTYPES[f"{kind}{8 * size}"]
    for letter, kind in _KINDS.items()
    for size in (1, 2, 4, 8, 16)
    if f"{kind}{8 * size}" in DTYPES
} | {"b1": DTYPES["bool"]}
_CODES = {dtype: code for code, dtype in _TYPES.items()}
_UNTYPED_CODES = {"V1": "u1", "f1": "u1", "V2": "u2"}  # what numpy writes for ml_dtypes' types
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
    _check_one_array(header, body)
    tensor = stored_tensor(path, name, header, len(body), lambda: (body,))
    if not is_untyped(tensor):
        check_usable(tensor)  # refuse at once, since the file holds nothing else
    return [tensor]


def _check_one_array(header: Header, body: memoryview) -> None:
    """Refuse a file that `numpy.save` wrote to several times. Its later arrays have no names."""
    if dtype := _TYPES.get(_UNTYPED_CODES.get(header.code, header.code)):
        rest = body[dtype.nbytes(prod(header.shape)) :]
        if rest[: len(NPY_MAGIC)] == NPY_MAGIC:
            raise UserError(
                "holds several arrays, one after another; "
                "save them with numpy.savez, or each to a file of its own"
            )


def header_size(start: Bytes) -> int:
    """Return where the elements start, given the file's first 12 bytes."""
    if start[:6] != NPY_MAGIC or start[6:7] not in (b"\1", b"\2", b"\3"):
        raise UserError("is not a .npy file of version 1, 2 or 3")
    text = 10 if start[6] == 1 else 12
    if (size := text + int.from_bytes(start[8:text], "little")) > MAX_HEADER:
        raise UserError(f"has a header of {size:,} bytes; the limit is {MAX_HEADER:,}")
    return size


def parse_header(name: str, start: Bytes) -> Header:
    size = header_size(start)
    if len(start) < size or not (header := _parse_header_text(str(start[:size], "latin-1"))):
        raise UserError(f"is cut short or damaged: tensor {name!r} has no valid .npy header")
    check_shape(name, header.shape)
    return header


@lru_cache  # many members of an archive have the same header
def _parse_header_text(text: str) -> Header | None:
    descr, order, shape = _DESCR.search(text), _ORDER.search(text), _SHAPE.search(text)
    if not (descr and order and shape):
        return None
    sizes = tuple(map(int, re.findall("[0-9]+", shape[1])))
    byte_order = ">" if descr[1] == ">" else "<"
    return Header(len(text), byte_order, descr[2] or "[", order[1] == "True", sizes)


def stored_tensor(
    path: str, name: str, header: Header, size: int, stored: Callable[[], Iterable[Bytes]]
) -> Tensor:
    """Return the tensor whose `size` bytes are laid out as the header says.

    `stored` gives those bytes: a tuple of one piece if they are mapped, or an iterator if they are
    being inflated.
    """
    if bits := _UNTYPED_CODES.get(header.code):
        return untyped(stored_tensor(path, name, header._replace(code=bits), size, stored), path)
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
        why = (
            "holds pickled Python objects, not numbers; save each array on its own with numpy.savez"
        )
        return unusable(name, "object", header.shape, path, why)
    kind = _OTHER_KINDS.get(header.code[0], f"numpy {header.code!a}")
    return unusable(name, kind, header.shape, path)


def write(tensors: Sequence[Tensor]) -> Iterator[Bytes]:
    tensor = single_tensor(tensors, "a .npy file")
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

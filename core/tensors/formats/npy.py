"""numpy's .npy: a Python dict as text, then the elements in either order and either byte order."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from math import prod

from ...errors import UserError
from ...files import Bytes, Files
from ..dtypes import DType
from ..limits import check_shape, check_usable
from ..raw import NPY_MAGIC, single_tensor, stem
from ..tensor import Tensor
from ..untyped import is_untyped
from .numpy_layout import DTYPES_BY_CODE, STRUCTURED, Layout, stored_tensor

MAX_NPY_HEADER = 1 << 16
_CODES = {dtype: code for code, dtype in DTYPES_BY_CODE.items()}
_DESCR = re.compile(r"""['"]descr['"]\s*:\s*(?:['"]([<>|=]?)([^'"]+)['"]|\[)""")
_ORDER = re.compile(r"""['"]fortran_order['"]\s*:\s*(True|False)""")
_SHAPE = re.compile(r"""['"]shape['"]\s*:\s*\(((?:\s*+[0-9]{1,20}L?\s*+(?:,|(?=\))))*+)\s*\)""")


def read(files: Files, path: str) -> list[Tensor]:
    """Return the file's one tensor, named after the file."""
    data, name = files.map(path), stem(path)
    size = header_size(data)
    layout, body = parse_header(name, data, size), data[size:]
    _check_one_array(layout, body)
    tensor = stored_tensor(path, name, layout, len(body), lambda: (body,))
    if not is_untyped(tensor):
        check_usable(tensor)  # refuse at once, since the file holds nothing else
    return [tensor]


def _check_one_array(layout: Layout, body: memoryview) -> None:
    """Refuse a file that `numpy.save` wrote to several times. Its later arrays have no names."""
    if dtype := layout.stored_dtype:
        rest = body[dtype.nbytes(prod(layout.shape)) :]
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
    if (size := text + int.from_bytes(start[8:text], "little")) > MAX_NPY_HEADER:
        raise UserError(f"has a header of {size:,} bytes; the limit is {MAX_NPY_HEADER:,}")
    return size


def parse_header(name: str, start: Bytes, size: int) -> Layout:
    """Return the layout that the header, the first `size` bytes, describes."""
    if len(start) < size or not (layout := _parse_header_text(str(start[:size], "latin-1"))):
        raise UserError(f"is cut short or damaged: tensor {name!r} has no valid .npy header")
    check_shape(name, layout.shape)
    return layout


@lru_cache  # many members of an archive have the same header
def _parse_header_text(text: str) -> Layout | None:
    descr, order, shape = _DESCR.search(text), _ORDER.search(text), _SHAPE.search(text)
    if not (descr and order and shape):
        return None
    sizes = tuple(map(int, re.findall("[0-9]+", shape[1])))
    return Layout(descr[2] or STRUCTURED, sizes, descr[1] == ">", order[1] == "True")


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

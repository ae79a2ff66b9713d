"""Reads a tensor's header, the text before the `=`: dimensions and a type, in either dialect."""

import re
from math import prod
from typing import Literal, NamedTuple

from ...errors import UserError, suggestion
from ..dtypes import DTYPES, DType
from ..limits import MAX_RANK
from .tokens import TextError, quoted

Dialect = Literal["current", "2019"]
# "signless" accepts both the signed and the unsigned range. "hex" is one token for each element.
# "stream" is hex that may be split between any two bytes.
Notation = Literal["signless", "integer", "boolean", "float", "hex", "stream"]


class ElementType(NamedTuple):
    dtype: DType
    notation: Notation
    dialect: Dialect | None = None  # None if both dialects have the type
    extra_dims: tuple[int, ...] = ()  # if no dtype has the element's size: an axis for its bytes

    @property
    def size(self) -> int:
        """The number of bytes that one token stands for."""
        return self.dtype.block_bytes * prod(self.extra_dims)


def _element(dtype: str, notation: Notation, dialect: Dialect | None = "current") -> ElementType:
    return ElementType(DTYPES[dtype], notation, dialect)


HOW_TO_START = "a tensor starts like 2x3xf32= or name: 2x3xf32="
_BITS = (8, 16, 32, 64)
# Where a dialect has two names for a dtype, it prints the first.
TYPES = {
    "i1": _element("bool", "boolean"),
    **{f"i{bits}": _element(f"int{bits}", "signless") for bits in (2, 4)},
    **{f"i{bits}": _element(f"int{bits}", "signless", None) for bits in _BITS},
    **{f"si{bits}": _element(f"int{bits}", "integer") for bits in (2, 4, *_BITS)},
    **{f"ui{bits}": _element(f"uint{bits}", "integer") for bits in (2, 4, *_BITS)},
    **{f"u{bits}": _element(f"uint{bits}", "integer", "2019") for bits in _BITS},
    "f16": _element("float16", "float"),
    "bf16": _element("bfloat16", "float"),
    "f32": _element("float32", "float", None),
    "f64": _element("float64", "float", None),
    **{
        f"f8{layout}": _element(f"float8_{layout.lower()}", "float")
        for layout in ("E4M3FN", "E4M3FNUZ", "E5M2", "E5M2FNUZ", "E8M0FNU")
    },
    "cf64": _element("complex64", "hex"),
    "cf128": _element("complex128", "hex"),
    **{str(size): _element(f"uint{8 * size}", "stream", "2019") for size in (1, 2, 4, 8)},
}
_OPAQUE = re.compile(r"(?:\*|[su]?i|c?f)([1-9][0-9]{0,3})")
_DIMENSION = re.compile(rb"0|[1-9][0-9]{0,17}")


class Header(NamedTuple):
    shape: tuple[int, ...]
    type_name: str
    element: ElementType

    def __str__(self) -> str:
        return header_text(self.shape, self.type_name)


def header_text(shape: tuple[int, ...], type_name: str) -> str:
    return "x".join([*map(str, shape), type_name])


def packed_shape(dtype: DType, shape: tuple[int, ...]) -> tuple[int, ...]:
    """Return the shape that hex tokens form, when one byte may hold several elements."""
    if not shape or shape[-1] % dtype.block_elements:
        return (-(-prod(shape) // dtype.block_elements),)
    return (*shape[:-1], shape[-1] // dtype.block_elements)


def parse_header(text: bytes, offset: int) -> Header:
    *dims, last = text.split(b"x", MAX_RANK + 1)
    if len(dims) > MAX_RANK:
        raise TextError(f"has more than {MAX_RANK} dimensions, which is the limit", offset)
    for dim in dims:
        if not _DIMENSION.fullmatch(dim):
            raise TextError(f"{quoted(dim)} is not a dimension; {HOW_TO_START}", offset)
        offset += len(dim) + 1
    name = last[:40].decode(errors="replace")
    return Header(tuple(map(int, dims)), name, _element_named(name, offset))


def type_name(dtype: DType, dialect: Dialect) -> str:
    """Return a dialect's name for a dtype."""
    for name, element in TYPES.items():
        if element.dtype == dtype and element.dialect in (dialect, None):
            return name
    known = any(element.dtype == dtype for element in TYPES.values())
    fix = "use the current dialect" if known else "write another format"
    raise UserError(f"the {dialect} dialect of tensor text has no type for {dtype.name}; {fix}")


def _element_named(name: str, offset: int) -> ElementType:
    if name in TYPES:
        return TYPES[name]
    if (opaque := _OPAQUE.fullmatch(name)) and (bits := int(opaque[1])) % 8 == 0:
        if bits in _BITS:
            return _element(f"uint{bits}", "hex")
        return ElementType(DTYPES["uint8"], "hex", "current", (bits // 8,))
    if not re.fullmatch(r"[A-Za-z*]+[0-9]\w*", name):  # plain numbers, say, or `name = ...`
        raise TextError(f"expected an element type; {HOW_TO_START}", offset)
    raise TextError(f"unknown element type {name!a}; {suggestion(name, TYPES)}", offset)

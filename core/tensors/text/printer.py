"""Prints tensors in either dialect. By default, the text reads back bit for bit."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from math import prod
from typing import Literal, get_args

import numpy as np

from ...errors import UserError, suggestion
from ...files import Bytes
from ..arrays import from_numpy, to_numpy
from ..dtypes import DTYPES, DType
from ..tensor import Tensor
from .header import TYPES, Dialect, header_text, packed_shape, type_name
from .spelling import spell_floats, spell_hex, spell_integers, spell_six_digits
from .tokens import repeated

# "auto" follows the dtype. The others show the same bits as another type of the same size.
Mode = Literal["auto", "signed", "unsigned", "float", "hex"]

_CHUNK_ELEMENTS = 1 << 14
_MAX_EMPTY_ROWS = 1 << 16  # held in memory at once; an empty tensor with more gets no brackets
_PLAIN_NAME = re.compile(r"[\w./-]+(?::[0-9]+)?", re.ASCII)
_FIRST_MARK = 0x80  # this byte plus N is a placeholder for closing and reopening N brackets


@dataclass(frozen=True)
class Style:
    dialect: Dialect = "current"
    mode: Mode = "auto"
    max_elements: int | None = None  # for each tensor; `...` stands for the rest
    six_digits: bool = False  # IREE's own floats, which lose precision

    def __post_init__(self) -> None:
        for what, value, known in (("dialect", self.dialect, Dialect), ("mode", self.mode, Mode)):
            if value not in get_args(known):
                raise UserError(f"unknown {what} {value!r}; {suggestion(value, get_args(known))}")
        if self.max_elements is not None and self.max_elements < 0:
            raise UserError("the number of elements to print cannot be negative")


_EXACT = Style()


def write(tensors: Sequence[Tensor], style: Style = _EXACT) -> Iterator[Bytes]:
    """Yield a whole file. A lone tensor named "" gets no `name: `, so that IREE can read it."""
    if not tensors:
        raise UserError("there are no tensors to write")
    for tensor in tensors:
        if tensor.name or len(tensors) > 1:
            plain = _PLAIN_NAME.fullmatch(tensor.name)
            yield f"{tensor.name if plain else json.dumps(tensor.name)}: ".encode()
        yield from _text(tensor, style)
        yield b"\n"


def format_tensor(tensor: Tensor, style: Style = _EXACT) -> str:
    """Return the tensor's text, without its name."""
    return b"".join(_text(tensor, style)).decode()


def _text(tensor: Tensor, style: Style) -> Iterator[Bytes]:
    try:
        name, dtype, is_hex = _shown_as(tensor.dtype, style)
    except UserError as error:
        raise UserError(f"tensor {tensor.name!r}: {error.cause}") from None
    yield f"{header_text(tensor.shape, name)}=".encode()

    # Clear the spare bits of a lone packed element, or its byte could read as a number: `ui4=12`.
    if dtype.block_elements > tensor.count == 1:
        tensor = from_numpy(tensor.name, to_numpy(tensor))
    shape, budget = tensor.shape, style.max_elements
    per_block = 1 if is_hex else dtype.block_elements
    if is_hex:
        spell = partial(spell_hex, size=dtype.block_bytes, dialect=style.dialect)
        shape = (tensor.count,) if style.dialect == "2019" else packed_shape(dtype, shape)
        budget = budget and -(-budget // dtype.block_elements)
    elif not dtype.is_float:
        spell = partial(spell_integers, dtype=dtype)
    elif style.six_digits:
        spell = partial(spell_six_digits, dtype=dtype, dialect=style.dialect)
    else:
        spell = partial(spell_floats, dtype=dtype)

    shape = shape or (1,)
    shown = prod(shape) if budget is None else min(prod(shape), budget)
    if shown:
        step = min(_CHUNK_ELEMENTS, -(-shown // per_block)) * dtype.block_bytes
        yield b"[" * (len(shape) - 1)
        yield from _elements(tensor.slices(step), spell, shape, shown)
        yield from _ending(shape, shown)
    elif 0 not in shape or prod(shape[: shape.index(0)]) <= _MAX_EMPTY_ROWS:
        yield from _left_out(shape)


def _shown_as(dtype: DType, style: Style) -> tuple[str, DType, bool]:
    """Return the type's name to print, the type to read the bytes as, and whether to use hex."""
    bits = 8 * dtype.block_bytes // dtype.block_elements
    if style.mode == "auto" or (style.mode == "float" and dtype.is_float):
        is_hex = dtype.name.startswith(("bool", "complex")) or dtype.block_elements > 1
        return type_name(dtype, style.dialect), dtype, is_hex
    if dtype.block_elements > 1:
        name = type_name(dtype, style.dialect)  # raises for a packed type with no text form
        if style.mode == "hex":
            return name, dtype, True
    if style.mode == "hex" and style.dialect == "current":
        return f"*{bits}", dtype, True
    if style.mode == "hex" and str(dtype.block_bytes) in TYPES:
        return str(dtype.block_bytes), dtype, True
    kind = {"signed": "int", "unsigned": "uint"}.get(style.mode, style.mode)
    if not (other := DTYPES.get(f"{kind}{bits}")):
        raise UserError(f"the {style.dialect} dialect has no {style.mode} type of {bits} bits")
    return type_name(other, style.dialect), other, False


def _elements(
    chunks: Iterable[Bytes], spell: Callable[[Bytes], bytes], shape: tuple[int, ...], shown: int
) -> Iterator[Bytes]:
    """Yield the first `shown` elements, with the spaces and brackets between them."""
    # For each size of sub-array, smallest first: how many brackets close at its end.
    depths = {prod(shape[-depth:]): depth for depth in range(1, len(shape))}
    done = 0
    for chunk in chunks:
        text = bytearray(spell(chunk))
        codes = np.frombuffer(text, np.uint8)
        gaps = np.flatnonzero(codes == ord(","))[: shown - done]
        codes[gaps] = ord(" ")
        for run, depth in depths.items():
            codes[gaps[(run - 1 - done) % run :: run]] = _FIRST_MARK + depth
        done += len(gaps)
        if done == shown:
            text = text[: gaps[-1]]
        for depth in depths.values():
            text = text.replace(bytes([_FIRST_MARK + depth]), b"]" * depth + b"[" * depth)
        yield text
        if done == shown:
            return


def _ending(shape: tuple[int, ...], shown: int) -> Iterator[bytes]:
    """Yield what follows the last element shown: closing brackets, and rows left out."""
    before, column = divmod(shown - 1, shape[-1])
    yield from _left_out((shape[-1] - 1 - column,))
    for axis in reversed(range(len(shape) - 1)):
        before, index = divmod(before, shape[axis])
        yield b"]"
        yield from _left_out((shape[axis] - 1 - index, *shape[axis + 1 :]))


def _left_out(shape: tuple[int, ...]) -> Iterator[bytes]:
    """Yield the brackets of an array whose elements are not shown, with `...` for each row."""
    if len(shape) == 1 or not shape[0]:
        yield b"..." if shape[0] else b""
    elif prod(shape[1:-1]) <= _MAX_EMPTY_ROWS:
        yield from repeated(b"[%b]" % b"".join(_left_out(shape[1:])), shape[0])
    else:
        for _ in range(shape[0]):
            yield from chain([b"["], _left_out(shape[1:]), [b"]"])

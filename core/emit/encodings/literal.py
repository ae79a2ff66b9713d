"""The `literal` encoding: values as rows of hex literals.

Every value of a type takes the same width. Its text is the OR of a few table rows, each looked
up by one field of its bits, so numpy formats a whole block with a handful of calls.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ...chunks import blocks
from ...digests import Bytes
from ..arrays import Array
from ..storage import Storage
from . import Locations
from .c_source import Initialiser, c_source

_COLUMNS = 80
_INDENT = "  "
_BLOCK_VALUES = 1 << 16  # their text stays in the processor's cache
_MAX_TABLE = 1 << 17

Lookup = np.ndarray  # a row of text for each value of a field, with NULs where other fields write


class _Form(NamedTuple):
    """How one type is spelled: in cells, each of which follows from the bits of one key."""

    key: str  # numpy's code
    tables: list[Lookup]  # from the key's lowest field to its highest
    tail: str  # the same text after every cell
    line: np.ndarray  # a row whose cells are yet to be filled in
    cells_per_line: int


def source(prefix: str, arrays: Sequence[Array], storage: Storage, _: Locations) -> Iterator[Bytes]:
    return c_source(prefix, arrays, storage, literal_initialiser)


def literal_initialiser(array: Array) -> Initialiser:
    """Return the values as numbers, or their bit patterns if a value has no literal."""
    storage = array.tensor.dtype.storage
    if storage[1] != "u" and array.unit > 1:
        for block in array.tensor.slices():
            if not _have_literals(np.frombuffer(block, storage)):
                return Initialiser("bits", _rows(array, f"<u{array.unit}"))
    return Initialiser("values", _rows(array, storage))


def _have_literals(values: np.ndarray) -> bool:
    """Return whether C99 can spell them all. It cannot an infinity, a NaN or the least integer."""
    if values.dtype.kind == "f":
        return bool(np.isfinite(values).all())
    return values.min() > np.iinfo(values.dtype).min


def _rows(array: Array, storage: str) -> Iterator[Bytes]:
    form = _form(storage)
    per_line = form.cells_per_line * int(form.key[2:])  # bytes of data
    for block in blocks(array.tensor.pieces(), _BLOCK_VALUES * max(2, array.unit)):
        spare = -len(block) % per_line
        keys = np.frombuffer(bytes(block) + bytes(spare) if spare else block, form.key)
        if storage[1] == "i" and array.unit > 1:  # as sign and magnitude
            sign = 1 << (8 * array.unit - 1)
            keys = abs(keys.view(storage)).view(form.key) | (keys & sign)
        text = _lines(form, _cells(form.tables, keys))
        if spare:  # drop the zeros that filled the last row
            last = bytes(text[-len(form.line) :]).rsplit(b",", spare // array.unit + 1)[0]
            text = b"".join([text[: -len(form.line)], last, b",\n"])
        yield text


def _cells(tables: list[Lookup], keys: np.ndarray) -> np.ndarray:
    lowest, *higher = tables
    cells = lowest.take(keys & (len(lowest) - 1) if higher else keys, axis=0)
    for below, table in zip(tables, higher, strict=False):
        keys = keys >> (len(below).bit_length() - 1)
        cells |= table.take(keys & (len(table) - 1), axis=0)
    return cells


def _lines(form: _Form, cells: np.ndarray) -> memoryview:
    count, width = cells.shape
    text = np.empty((count // form.cells_per_line, len(form.line)), np.uint8)
    text[:] = form.line
    # Cells with nothing between them move a row at a time.
    run = width if form.tail else width * form.cells_per_line
    runs = cells.reshape(len(text), -1).view(f"V{run}")
    strides = len(form.line), width + len(form.tail) + 1
    np.ndarray(runs.shape, runs.dtype, text, len(_INDENT), strides)[:] = runs
    return text.ravel().data


@cache
def _form(storage: str) -> _Form:
    kind, size = storage[1], int(storage[2:])
    fields = (_byte_pair if size == 1 else _float if kind == "f" else _integer)(storage)
    # Without its tail a float32 cell has 16 bytes, which numpy moves fastest.
    tail = {"<f4": "f,", "<f8": ","}.get(storage, "")
    cell = " " * fields[0].shape[1] + tail
    gap = " " if tail else ""
    fitting = (_COLUMNS - len(_INDENT)) // len(cell + gap)
    count = 1 << (fitting.bit_length() - 1)
    line = np.frombuffer(f"{_INDENT}{gap.join([cell] * count)}\n".encode(), np.uint8)
    return _Form(f"<u{max(size, 2)}", _merged(fields), tail, line, count)


def _byte_pair(storage: str) -> list[Lookup]:
    """Return the tables for cells of two values each, which halves the look-ups."""
    spec = "+#05x" if storage[1] == "i" else "#04x"
    texts = [f"{value:{spec}}," for value in np.frombuffer(bytes(range(256)), storage).tolist()]
    other = "\0" * len(texts[0])
    return [_table(text + other for text in texts), _table(other + text for text in texts)]


def _integer(storage: str) -> list[Lookup]:
    size = int(storage[2:])
    if storage[1] == "u":
        heads, suffix = [f" 0x{digit:x}" for digit in range(16)], ","
    else:  # without the suffix, a magnitude could be unsigned
        heads = [f" {sign}0x{digit}" for sign in "+-" for digit in range(8)]
        suffix = "L" * (size // 4) + ","
    return _with_digits([(head, suffix) for head in heads], 8 * size - 4)


def _float(storage: str) -> list[Lookup]:
    info = np.finfo(storage)
    bias = info.maxexp - 1
    ends = [
        (f"{sign}0x{min(exponent, 1)}.", f"p{max(exponent, 1) - bias:+0{len(str(bias)) + 1}}")
        for sign in "+-"
        for exponent in range(1 << info.nexp)
    ]
    return _with_digits(ends, info.nmant)


def _with_digits(ends: list[tuple[str, str]], bits: int) -> list[Lookup]:
    """Return a table for each hex digit of a key's low `bits`, and one for the text around them.

    The key's top bits choose that text from `ends`.
    """
    blank = "\0" * -(-bits // 4)
    top = _table(before + blank + after for before, after in ends)
    fields = [top]
    for column, left in enumerate(range(bits, 0, -4), len(ends[0][0])):
        digits = b"0123456789abcdef"[:: 1 << max(0, 4 - left)]  # a short last one is flush left
        fields.insert(0, np.zeros((len(digits), top.shape[1]), np.uint8))
        fields[0][:, column] = list(digits)
    return fields


def _table(texts: Iterable[str]) -> Lookup:
    return np.array([text.encode() for text in texts])[:, None].view(np.uint8)


def _merged(fields: list[Lookup]) -> list[Lookup]:
    """Join neighbouring fields into as few tables as stay quick to build and to look up."""
    tables = fields[:1]
    for field in fields[1:]:
        if len(field) * len(tables[-1]) <= _MAX_TABLE:
            tables[-1] = (field[:, None] | tables[-1]).reshape(-1, field.shape[1])
        else:
            tables.append(field)
    return tables

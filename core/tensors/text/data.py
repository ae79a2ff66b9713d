"""Reads a tensor's data, which is the text after the `=`."""

import re
from binascii import unhexlify
from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from ...files import Bytes
from ..arrays import flat_bytes, pack
from .brackets import check_outline, outline
from .header import Header, packed_shape
from .numbers import read_floats, read_integers
from .tokens import SEPARATORS, Block, Span, TextError

_BRACKET = re.compile(rb"[][]")
_NOT_HEX = re.compile(b"[^0-9A-Fa-f%b]" % re.escape(SEPARATORS))


def read_data(header: Header, span: Span) -> Bytes:
    """Return the tensor's bytes. For a splat, or no data, return only the bytes that repeat."""
    dtype, notation = header.element.dtype, header.element.notation
    if notation == "stream":
        return _read_stream(header, span)
    if notation == "hex":
        elements = partial(_read_hex, size=header.element.size)
        return _read_tokens(header, span, header.shape, elements)
    if notation == "float":
        return _read_tokens(header, span, header.shape, partial(read_floats, header=header))
    # Only the 2019 dialect takes a `+` straight after the `=`, and it reads 010 as ten.
    is_2019 = header.element.dialect == "2019" or span.text[span.start : span.start + 1] == b"+"
    integers = partial(read_integers, header=header, allow_leading_zeros=is_2019)
    if dtype.block_elements == 1:
        return _read_tokens(header, span, header.shape, integers)
    if _is_packed_hex(header, span):
        shape = packed_shape(dtype, header.shape)
        return _read_tokens(header, span, shape, partial(_read_hex, size=1))
    values = np.frombuffer(_read_tokens(header, span, header.shape, integers), np.uint8)
    if len(values) == 1:
        values = values.repeat(dtype.block_elements)
    return pack(dtype, values.data)


def _read_tokens(
    header: Header, span: Span, shape: tuple[int, ...], read: Callable[[Block], np.ndarray]
) -> Bytes:
    # The header may overstate the size. Two characters of text, "1 ", give at most 8 bytes.
    declared_bytes = prod(shape) * header.element.size
    data, size = np.empty(min(declared_bytes, 4 * (span.end - span.start + 1)), np.uint8).data, 0
    outlines: list[bytes] = []
    for block in span.blocks():
        outlines.append(outline(block))
        if block.count:
            piece = flat_bytes(read(block))[: len(data) - size]  # an excess is refused below
            data[size : size + len(piece)] = piece
            size += len(piece)
    if not (found := b"".join(outlines)):
        return bytes(header.element.size)
    check_outline(found, shape, span, str(header))
    return data[:size].toreadonly()


def _read_hex(block: Block, size: int = 0) -> np.ndarray:
    """Read tokens of `size` bytes each or, with no size, of any number of whole bytes."""
    digits, lengths = block.text.translate(None, SEPARATORS), block.ends - block.starts
    if digits.translate(None, b"0123456789ABCDEFabcdef") and (wrong := _NOT_HEX.search(block.text)):
        raise block.error(block.index_at(wrong.start()), "is not hex")
    if size:
        block.refuse(lengths != 2 * size, f"is not {2 * size} hex digits, two for each byte")
    block.refuse(lengths % 2 == 1, "has an odd number of hex digits")
    return np.frombuffer(unhexlify(digits), np.uint8)


def _read_stream(header: Header, span: Span) -> Bytes:
    data = bytearray()
    for block in span.blocks():
        if bracket := _BRACKET.search(block.text):
            raise TextError(f"{header} takes no brackets", block.offset + bracket.start())
        data += _read_hex(block).data
    needed = header.element.dtype.nbytes(prod(header.shape))
    if data and len(data) != needed:
        raise TextError(f"{header} takes {needed} bytes, but there are {len(data)}", span.start)
    return data or bytes(header.element.size)


def _is_packed_hex(header: Header, span: Span) -> bool:
    """Return whether a packed type's data is in IREE's form, two hex digits for each byte."""
    tokens, last = 0, None
    for block in span.blocks():
        if (block.ends - block.starts != 2).any() or _NOT_HEX.search(block.text):
            return False
        tokens += block.count
        last = block if block.count else last
    count = prod(header.shape)
    if tokens == 1 and last:
        is_number_too = header.element.dtype.block_elements == 2 and b"10" <= last.token(0) <= b"15"
        if is_number_too and count > 2:
            fix = f"for the number, write {int(last.token(0)):#x}"
            raise last.error(0, f"may be a number or a packed byte; {fix}")
        return count > 1 or not is_number_too
    return 0 < tokens == header.element.dtype.nbytes(count)

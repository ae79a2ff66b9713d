"""What stands after the `=`, as a tensor's bytes."""

import re
from binascii import unhexlify
from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from ...files import Bytes
from ..arrays import flat_bytes
from ..tensor import PIECE
from .brackets import check_outline, outline
from .header import Header, packed_shape
from .numbers import read_floats, read_integers
from .tokens import SEPARATORS, Block, Span, TextError

_NOT_HEX = re.compile(b"[^0-9A-Fa-f%b]" % re.escape(SEPARATORS))


def read_data(header: Header, span: Span) -> bytes | list[Bytes]:
    """The pieces of the data; or, for a splat or no data at all, the bytes that repeat."""
    dtype, notation = header.element.dtype, header.element.notation
    size = dtype.block_bytes * prod(header.element.extra_dims)
    if notation == "stream":
        return _read_stream(header, span)
    if notation == "hex":
        return _read_tokens(header, span, header.shape, partial(_read_hex, size=size))
    if notation == "float":
        return _read_tokens(header, span, header.shape, partial(read_floats, header=header))
    # Only the 2019 dialect takes a `+` straight after the `=`, and there 010 is plainly ten.
    is_2019 = header.element.dialect == "2019" or span.text[span.start : span.start + 1] == b"+"
    integers = partial(read_integers, header=header, zeros_may_lead=is_2019)
    if dtype.block_elements == 1:
        return _read_tokens(header, span, header.shape, integers)
    if _is_packed_hex(header, span):
        shape = packed_shape(dtype, header.shape)
        return _read_tokens(header, span, shape, partial(_read_hex, size=1))
    data = _read_tokens(header, span, header.shape, integers)
    if isinstance(data, bytes):
        return _pack(data * dtype.block_elements, dtype.block_elements)
    return [_pack(b"".join(data), dtype.block_elements)]


def repeated(unit: bytes, nbytes: int) -> list[Bytes]:
    """A splat's pieces, which share their memory."""
    piece = unit * (min(nbytes, PIECE) // len(unit) or 1)
    whole, rest = divmod(nbytes, len(piece))
    return [*[piece] * whole, memoryview(piece)[:rest]] if rest else [piece] * whole


def _read_tokens(
    header: Header, span: Span, shape: tuple[int, ...], read: Callable[[Block], np.ndarray]
) -> bytes | list[Bytes]:
    pieces: list[Bytes] = []
    outlines: list[bytes] = []
    for block in span.blocks():
        outlines.append(outline(block))
        if len(block.edges):
            pieces.append(flat_bytes(read(block)))
    if not (found := b"".join(outlines)):
        return b"\0"
    is_splat = check_outline(found, shape, span, str(header)) < prod(shape)
    return bytes(pieces[0]) if is_splat else pieces


def _read_hex(block: Block, size: int = 0) -> np.ndarray:
    """Tokens of `size` bytes each or, with no size, of any number of whole bytes."""
    digits, lengths = block.text.translate(None, SEPARATORS), block.ends - block.starts
    if digits.translate(None, b"0123456789ABCDEFabcdef") and (odd := _NOT_HEX.search(block.text)):
        raise block.error(int(block.ends.searchsorted(odd.start(), "right")), "is not hex")
    if size:
        block.refuse(lengths != 2 * size, f"is not {2 * size} hex digits, two for each byte")
    block.refuse(lengths % 2 == 1, "has an odd number of hex digits")
    return np.frombuffer(unhexlify(digits), np.uint8)


def _read_stream(header: Header, span: Span) -> bytes | list[Bytes]:
    data = bytearray()
    for block in span.blocks():
        if bracket := re.search(rb"[][]", block.text):
            raise TextError(
                f"{header} is plain hex, with no brackets", block.offset + bracket.start()
            )
        data += _read_hex(block).data
    needed = header.element.dtype.nbytes(prod(header.shape))
    if data and len(data) != needed:
        raise TextError(f"{header} takes {needed} bytes, but there are {len(data)}", span.start)
    return [data] if data else b"\0"


def _is_packed_hex(header: Header, span: Span) -> bool:
    """Whether types below a byte are in IREE's form, two hex digits a byte, and not numbers."""
    tokens, last = 0, None
    for block in span.blocks():
        if (block.ends - block.starts != 2).any() or _NOT_HEX.search(block.text):
            return False
        tokens += len(block.starts)
        last = block if len(block.starts) else last
    count = prod(header.shape)
    if tokens == 1 and last:
        is_number_too = header.element.dtype.block_elements == 2 and b"10" <= last.token(0) <= b"15"
        if is_number_too and count > 2:
            number = int(last.token(0))
            raise last.error(
                0, f"may be a number or a packed byte; for the number, write {number:#x}"
            )
        return count > 1 or not is_number_too
    return tokens == header.element.dtype.nbytes(count)


def _pack(values: bytes, per_byte: int) -> bytes:
    codes = np.frombuffer(values, np.uint8).reshape(-1, 1)
    bits = np.unpackbits(codes, axis=1, count=8 // per_byte, bitorder="little")
    return np.packbits(bits, bitorder="little").tobytes()

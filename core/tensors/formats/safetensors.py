"""safetensors: the length of a JSON header, the header, then every tensor's bytes with no gaps."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from ...errors import UserError
from ...files import Bytes, Files
from ..dtypes import DTYPES
from ..limits import MAX_HEADER, check_count, checked
from ..tensor import Tensor

MAX_VALUES = 16_000_000  # in the header; each tensor takes ten, and one more for each dimension
_OBJECT_START = re.compile(rb"[ \t\r\n]*+\{")
# Up to the next mark, outside strings, that a value or a key follows.
_NEXT_VALUE = rb'[^"\[{,:]*+(?:"(?:[^"\\]++|\\.)*+"[^"\[{,:]*+)*+[\[{,:]'
_METADATA = "__metadata__"
_TYPES = {
    "BOOL": "bool",
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    "BF16": "bfloat16",
    "C64": "complex64",
    "F8_E4M3": "float8_e4m3fn",
    "F8_E4M3FNUZ": "float8_e4m3fnuz",
    "F8_E5M2": "float8_e5m2",
    "F8_E5M2FNUZ": "float8_e5m2fnuz",
    "F8_E8M0": "float8_e8m0fnu",
    "F6_E2M3": "float6_e2m3fn",
    "F6_E3M2": "float6_e3m2fn",
    "F4": "float4_e2m1fn",
}
_CODES = {name: code for code, name in _TYPES.items()}


def read(files: Files, path: str) -> list[Tensor]:
    data = files.map(path)
    size = int.from_bytes(data[:8], "little")
    if not _OBJECT_START.match(data, 8, 8 + MAX_HEADER):
        raise UserError("is not a safetensors file: it has no JSON header")
    if size > MAX_HEADER:
        raise UserError(f"has a header of {size:,} bytes; the limit is {MAX_HEADER:,}")
    if 8 + size > len(data):
        raise UserError("is cut short: it ends inside its header")
    header = _parse_header(bytes(data[8 : 8 + size]))
    check_count(len(header) - 1)
    body = data[8 + size :]
    tensors, spans = [], []
    for name, entry in header:
        if name != _METADATA:
            code, shape, begin, end = _fields(name, entry)
            if end > len(body):
                raise UserError(f"is cut short: tensor {name!r} runs past the end of the file")
            tensors.append(checked(name, DTYPES[_TYPES[code]], shape, body[begin:end]))
            spans.append((begin, end))
    spans.sort()
    if [*(begin for begin, _ in spans), len(body)] != [0, *(end for _, end in spans)]:
        raise UserError("is damaged: its tensors overlap, or leave bytes that belong to none")
    return tensors


def _parse_header(text: bytes) -> Any:
    """Return the JSON with its objects as tuples of pairs, so that a repeated name is seen."""
    # A parsed value takes many times its text's size. The marks of `_NEXT_VALUE` bound the count.
    may_be_too_many = len(text) > MAX_VALUES and sum(map(text.count, b"[{,:")) > MAX_VALUES
    if may_be_too_many and re.match(b"(?s:%b){%d}+" % (_NEXT_VALUE, MAX_VALUES + 1), text):
        raise UserError(f"has a header of over {MAX_VALUES:,} JSON values, which is the limit")
    try:
        return json.loads(text.decode(), object_pairs_hook=tuple)
    except (ValueError, RecursionError):
        raise UserError("is damaged: its header is not valid JSON") from None


def _fields(name: str, entry: Any) -> tuple[str, list[int], int, int]:
    try:
        fields = dict(entry)
        code, shape, (begin, end) = fields["dtype"], fields["shape"], fields["data_offsets"]
        if type(shape) is list and type(begin) is type(end) is int and 0 <= begin <= end:
            if code not in _TYPES:
                raise UserError(f"tensor {name!r} has the unknown dtype {code!r}")
            return code, shape, begin, end
    except (KeyError, TypeError, ValueError):
        pass
    raise UserError(f"is damaged: tensor {name!r} lacks a valid dtype, shape or data_offsets")


def write(tensors: Sequence[Tensor]) -> Iterator[Bytes]:
    # The format allows no padding, so only putting the widest types first keeps each aligned.
    ordered = sorted(tensors, key=lambda tensor: -int(tensor.dtype.storage[2:]))
    header, end = {}, 0
    for tensor in ordered:
        name, dtype = tensor.name, tensor.dtype
        if dtype.name not in _CODES:
            raise UserError(
                f"safetensors has no type for tensor {name!r}, which is {dtype.name}; "
                "write it raw, or leave it out with --exclude"
            )
        if tensor.count % dtype.block_elements:
            raise UserError(f"safetensors cannot hold tensor {name!r}: it ends inside a byte")
        if name == _METADATA:
            raise UserError(f"safetensors keeps the name {name!r} for itself")
        span = (end, end := end + tensor.nbytes)
        header[name] = {"dtype": _CODES[dtype.name], "shape": tensor.shape, "data_offsets": span}
    text = json.dumps(header, ensure_ascii=False, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    if len(text) > MAX_HEADER:
        raise UserError(f"the header would be over safetensors' limit of {MAX_HEADER:,} bytes")
    yield len(text).to_bytes(8, "little") + text
    for tensor in ordered:
        yield from tensor.pieces()

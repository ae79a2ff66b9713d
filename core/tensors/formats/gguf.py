"""GGUF: typed metadata, a list of tensors, then their aligned data. Quantised blocks stay raw."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from math import prod

from ...errors import UserError, about
from ...files import Bytes, Files
from ..dtypes import DTYPES, GGML_BLOCKS
from ..limits import MAX_HEADER, MAX_RANK, check_count, check_shape, checked, unusable
from ..sidecars import other_part, part_number
from ..tensor import Tensor

MAX_NESTING = 16  # arrays within arrays, in the metadata
_TYPES = {0: "float32", 1: "float16", 28: "float64", 30: "bfloat16"}
_TYPES |= {24: "int8", 25: "int16", 26: "int32", 27: "int64"}
_TYPES |= {number: name for name, (number, _, _) in GGML_BLOCKS.items()}
_VALUE_SIZES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_UINT32, _STRING, _ARRAY = 4, 8, 9
_DAMAGED = f"has a header that is cut short, damaged or over the limit of {MAX_HEADER:,} bytes"


class _Header:
    """Reads the header in order."""

    def __init__(self, data: memoryview) -> None:
        self._data, self.place = data[:MAX_HEADER], 0
        self.byte_order = ">" if data[4:6] == b"\0\0" else "<"  # as the version is written

    def take(self, size: int) -> memoryview:
        self.place += size
        if self.place > len(self._data):
            raise UserError(_DAMAGED)
        return self._data[self.place - size : self.place]

    def numbers(self, codes: str) -> tuple[int, ...]:
        layout = self.byte_order + codes
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def string(self) -> memoryview:
        return self.take(*self.numbers("Q"))

    def skip(self, kind: int, count: int = 1, depth: int = 0) -> None:
        if kind in _VALUE_SIZES:
            self.take(count * _VALUE_SIZES[kind])
        elif kind == _STRING:  # a vocabulary has hundreds of thousands, so this loop is bare
            length = struct.Struct(self.byte_order + "Q").unpack_from
            data, place = self._data, self.place
            try:
                for _ in range(count):
                    place += 8 + length(data, place)[0]
            except (struct.error, OverflowError):
                raise UserError(_DAMAGED) from None
            self.take(place - self.place)
        elif kind == _ARRAY and depth < MAX_NESTING:
            for _ in range(count):
                inner, size = self.numbers("IQ")
                self.skip(inner, size, depth + 1)
        else:
            raise UserError("is damaged: its metadata has an unknown type, or nests too deep")


def read(files: Files, path: str) -> list[Tensor]:
    """The first part of a split file stands for all of them, as it does for llama.cpp."""
    number, total = part_number(path)
    others = [other_part(files, path, n) for n in range(2, total + 1)] if number == 1 else []
    tensors = []
    for part in (path, *others):
        with about(part):
            tensors += _tensors(part, files.map(part))
    return tensors


def _tensors(path: str, data: memoryview) -> Iterator[Tensor]:
    header = _Header(data)
    if data[:4] != b"GGUF":
        raise UserError("is not a GGUF file")
    _, version, count, keys = header.numbers("IIQQ")
    if version not in (2, 3):
        raise UserError(f"is GGUF version {version}; only versions 2 and 3 can be read")
    check_count(count)
    alignment = _alignment(header, keys)
    entries = [_entry(header) for _ in range(count)]
    body = data[header.place + -header.place % alignment :]
    unclaimed = len(body)
    for name, shape, number, offset in entries:
        if not (dtype := DTYPES.get(_TYPES.get(number, ""))):
            yield unusable(name, f"GGML type {number}", shape, path)
            continue
        tensor = checked(name, dtype, shape, body[offset : offset + dtype.nbytes(prod(shape))])
        if (unclaimed := unclaimed - tensor.nbytes) < 0:
            raise UserError("is damaged: its tensors overlap")
        yield tensor if header.byte_order == "<" else _from_big_endian(tensor)


def _alignment(header: _Header, keys: int) -> int:
    """Read past the metadata, of which only this value bears on the tensors."""
    alignment = 32
    for _ in range(keys):
        key, (kind,) = header.string(), header.numbers("I")
        if key != b"general.alignment":
            header.skip(kind)
        elif kind != _UINT32 or not (alignment := header.numbers("I")[0]):
            raise UserError("is damaged: general.alignment is not a positive uint32")
    return alignment


def _entry(header: _Header) -> tuple[str, tuple[int, ...], int, int]:
    try:
        name = str(header.string(), "utf-8")
    except UnicodeDecodeError:
        raise UserError("is damaged: a tensor's name is not UTF-8") from None
    rank = min(*header.numbers("I"), MAX_RANK + 1)
    *sizes, number, offset = header.numbers(f"{rank}QIQ")
    return name, check_shape(name, sizes[::-1]), number, offset  # GGML lists the innermost first


def _from_big_endian(tensor: Tensor) -> Tensor:
    if tensor.dtype.block_elements > 1:
        raise UserError(
            f"tensor {tensor.name!r} has big-endian {tensor.dtype.name} blocks; "
            "run `gguf-convert-endian FILE little` on a copy of the file"
        )

    def pieces() -> Iterator[Bytes]:
        import numpy as np

        from ..arrays import row_major

        return row_major(np.frombuffer(tensor.data(), f">u{tensor.dtype.block_bytes}"))

    return replace(tensor, pieces=pieces)

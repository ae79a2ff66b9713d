"""GGUF: typed metadata, a list of tensors, then their aligned data. Quantised blocks stay raw."""

from collections.abc import Iterator
from itertools import pairwise
from math import prod

from ...binary.cursor import Cursor
from ...errors import UserError, about
from ...files import Files
from ..dtypes import DTYPES, GGML_BLOCKS
from ..limits import MAX_HEADER, MAX_RANK, check_count, check_shape, checked, unusable
from ..sidecars import other_part, part_number
from ..tensor import Tensor
from .numpy_layout import from_big_endian

MAX_NESTING = 16  # arrays within arrays, in the metadata
_TYPES = {0: "float32", 1: "float16", 28: "float64", 30: "bfloat16", 43: "float8_e4m3fn"}
_TYPES |= {24: "int8", 25: "int16", 26: "int32", 27: "int64"}
_TYPES |= {number: name for name, (number, _, _) in GGML_BLOCKS.items()}
# The types of metadata values.
_STRING, _ARRAY = 8, 9
_VALUE_SIZES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_INTEGER_CODES = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 10: "Q", 11: "q"}
# The only metadata that bears on the tensors, with the defaults.
_SETTINGS = {b"general.alignment": 32, b"split.no": 0, b"split.count": 1}


def read(files: Files, path: str) -> list[Tensor]:
    """Return the file's tensors. As in llama.cpp, the first part of a split stands for all."""
    number, total = part_number(path)
    others = [other_part(files, path, n) for n in range(2, total + 1)] if number == 1 else []
    tensors = []
    for part in (path, *others):
        with about(part):
            tensors += _read_part(part, files.map(part))
    return tensors


def _read_part(path: str, data: memoryview) -> Iterator[Tensor]:
    if data[:4] != b"GGUF":
        raise UserError("is not a GGUF file")
    is_big_endian = data[4:6] == b"\0\0"  # the version is a small number
    what = f"a header (limit: {MAX_HEADER:,} bytes)" if len(data) > MAX_HEADER else "a header"
    header = Cursor(data[:MAX_HEADER], ">" if is_big_endian else "<", what)
    _, version, tensor_count, key_count = header.unpack("IIQQ")
    if version not in (2, 3):
        raise UserError(f"is GGUF version {version}; only versions 2 and 3 can be read")
    check_count(tensor_count)
    alignment, part_index, part_count = _read_settings(header, key_count).values()
    if alignment <= 0:
        raise UserError("is damaged: general.alignment is not a positive uint32")
    if part_count > 1 and part_number(path) != (part_index + 1, part_count):
        raise UserError(
            f"is part {part_index + 1} of {part_count} of a split model, but its name does not say "
            f"so; name it NAME-{part_index + 1:05}-of-{part_count:05}.gguf, beside the other parts"
        )
    entries = [_read_entry(header) for _ in range(tensor_count)]
    body = data[header.position + -header.position % alignment :]
    unclaimed = len(body)
    for name, shape, number, offset in entries:
        if not (dtype := DTYPES.get(_TYPES.get(number, ""))):
            yield unusable(name, f"GGML type {number}", shape, path)
            continue
        tensor = checked(name, dtype, shape, body[offset : offset + dtype.nbytes(prod(shape))])
        if (unclaimed := unclaimed - tensor.nbytes) < 0:
            raise UserError("is damaged: its tensors overlap")
        yield _from_big_endian(tensor) if is_big_endian else tensor
    _check_no_gaps(entries, alignment)


def _check_no_gaps(entries: list[tuple[str, tuple[int, ...], int, int]], alignment: int) -> None:
    """Refuse a tensor that takes other room than its type says, as ggml does.

    Forks of ggml give some type numbers to other layouts, and this is the only sign of that.
    """
    for (name, shape, number, start), (*_, end) in pairwise(entries):
        if dtype := DTYPES.get(_TYPES.get(number, "")):
            size = dtype.nbytes(prod(shape))
            if end - start != size + -size % alignment:
                raise UserError(
                    f"is damaged, or from a fork of ggml: tensor {name!r} has {end - start:,} "
                    f"bytes, but {dtype.name} {list(shape)} takes {size:,}"
                )


def _read_settings(header: Cursor, key_count: int) -> dict[bytes, int]:
    """Read through the metadata, and return the values of `_SETTINGS`."""
    settings = dict(_SETTINGS)
    for _ in range(key_count):
        key, kind = bytes(header.sized("Q")), header.number("I")
        if key not in settings:
            _skip_values(header, kind)
        elif kind in _INTEGER_CODES:
            settings[key] = header.number(_INTEGER_CODES[kind])
        else:
            raise UserError(f"is damaged: {key.decode()} is not an integer")
    return settings


def _skip_values(header: Cursor, kind: int, count: int = 1, depth: int = 0) -> None:
    if kind in _VALUE_SIZES:
        header.take(count * _VALUE_SIZES[kind])
    elif kind == _STRING:
        header.skip_sized("Q", count)
    elif kind == _ARRAY and depth < MAX_NESTING:
        for _ in range(count):
            item_kind, item_count = header.unpack("IQ")
            _skip_values(header, item_kind, item_count, depth + 1)
    else:
        raise UserError("is damaged: its metadata has an unknown type, or nests too deep")


def _read_entry(header: Cursor) -> tuple[str, tuple[int, ...], int, int]:
    """Return a tensor's name, shape, type number and offset."""
    name = header.text("Q")
    rank = min(header.number("I"), MAX_RANK + 1)
    *sizes, number, offset = header.unpack(f"{rank}QIQ")
    return name, check_shape(name, sizes[::-1]), number, offset  # GGML lists the innermost first


def _from_big_endian(tensor: Tensor) -> Tensor:
    if tensor.dtype.block_elements > 1:
        raise UserError(
            f"tensor {tensor.name!r} has big-endian {tensor.dtype.name} blocks; "
            "run `gguf-convert-endian FILE little` on a copy of the file"
        )
    return from_big_endian(tensor)

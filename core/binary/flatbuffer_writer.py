"""Writes a FlatBuffer from a record, by a schema.

The flatbuffers library would copy every tensor, and import numpy, which takes longer than
converting most models.

Offsets only point forwards, so a buffer is built from its end, children first. Until it is
finished, a part's address is therefore its distance from that end.
"""

import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

from ..files import Bytes
from .cursor import pack_numbers
from .schema import NUMBER_CODES, Record, Schema

MAX_BUFFER_BYTES = 2**31 - 1
# Equal texts up to this size are written once. Sharing longer ones could make a buffer exceed the
# reader's limit on shared parts.
_MAX_SHARED_TEXT = 200
_OFFSET = "I"  # the code of a field that points to a string, a vector or a table
_MAX_ALIGNMENT = 8


class TooLargeError(Exception):
    """The buffer would be larger than its offsets can span."""


def write(schema: Schema, type_name: str, record: Record) -> list[Bytes]:
    """Return the chunks of a buffer whose root is `record`.

    A list that the record lacks is written as an empty one. A `view` is a chunk of its own, at the
    end. A record that occurs twice, as the same object, is written once.
    """
    return _Writer(schema).finish(type_name, record)


class _Layout(NamedTuple):
    """The layout that all tables with the same fields share."""

    packer: struct.Struct
    order: list[tuple[int, int]]  # each field's index among those given, and its offset
    alignment: int
    vtable: int  # its address


class _Writer:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._parts: list[bytes] = []  # the last part of the buffer comes first
        self._size = 0
        self._views: list[Bytes] = []  # these follow the parts, so their addresses are negative
        self._views_size = 0
        self._tables: dict[int, int] = {}
        self._texts: dict[str | bytes, int] = {}
        self._layouts: dict[tuple[tuple[int, str], ...], _Layout] = {}
        self._empty_vector = self._prepend(bytes(4), _MAX_ALIGNMENT)

    def finish(self, type_name: str, record: Record) -> list[Bytes]:
        root = self._table(type_name, record)
        padding = -(self._size + 4) % _MAX_ALIGNMENT
        self._check_room(4 + padding)
        head = pack_numbers(_OFFSET, [self._size + 4 + padding - root]) + bytes(padding)
        return [b"".join([head, *reversed(self._parts)]), *self._views]

    def _check_room(self, size: int) -> None:
        if self._size + self._views_size + size > MAX_BUFFER_BYTES:
            raise TooLargeError

    def _next_address(self, size: int, alignment: int) -> int:
        """Return the address for a part, such that what follows its first 4 bytes is aligned."""
        return self._size + size + -(self._size + size - 4) % alignment

    def _prepend(self, part: bytes, alignment: int = 4) -> int:
        address = self._next_address(len(part), alignment)
        self._parts.append(part.ljust(address - self._size, b"\0"))
        self._size = address
        return address

    def _table(self, type_name: str, record: Record) -> int:
        if address := self._tables.get(id(record)):
            return address
        slots, values = [], []
        for slot, name, kind, is_list, _, _ in self._schema[type_name].values():
            value = record.get(name)
            if is_list:
                slots.append((slot, ""))
                values.append(self._vector(kind, value) if value else self._empty_vector)
            elif value is not None:
                slots.append((slot, code := NUMBER_CODES.get(kind, "")))
                values.append(value if code else self._child(kind, value))
        if (key := tuple(slots)) not in self._layouts:
            self._layouts[key] = self._layout(slots)
        packer, order, alignment, vtable = self._layouts[key]
        address = self._next_address(packer.size, alignment)
        fields = [values[i] if slots[i][1] else address - offset - values[i] for i, offset in order]
        self._tables[id(record)] = self._prepend(packer.pack(vtable - address, *fields), alignment)
        return address

    def _layout(self, slots: list[tuple[int, str]]) -> _Layout:
        """Lay the fields out, widest first so that each is aligned, and write their vtable."""
        codes = [code or _OFFSET for _, code in slots]
        sizes = [struct.calcsize("<" + code) for code in codes]
        offsets = [0] * max((slot + 1 for slot, _ in slots), default=0)
        order, size = [], 4
        for index in sorted(range(len(slots)), key=sizes.__getitem__, reverse=True):
            order.append((index, size))
            offsets[slots[index][0]] = size
            size += sizes[index]
        packer = struct.Struct("<i" + "".join(codes[index] for index, _ in order))
        vtable = self._prepend(pack_numbers("H", [4 + 2 * len(offsets), size, *offsets]))
        return _Layout(packer, order, max([4, *sizes]), vtable)

    def _child(self, kind: str, value: Any) -> int:
        if kind in self._schema:
            return self._table(kind, value)
        return self._view(value) if kind == "view" else self._text(value)

    def _text(self, text: str | bytes) -> int:
        if address := self._texts.get(text):
            return address
        data = text.encode() if isinstance(text, str) else text
        address = self._prepend(len(data).to_bytes(4, "little") + data + b"\0")
        if len(data) <= _MAX_SHARED_TEXT:
            self._texts[text] = address
        return address

    def _vector(self, kind: str, items: Sequence[Any]) -> int:
        if not (code := NUMBER_CODES.get(kind)):
            code, children = _OFFSET, [self._child(kind, item) for item in items]
            first = self._size + 4 * len(items)  # each offset counts from where it is stored
            items = [first - 4 * index - child for index, child in enumerate(children)]
        part = struct.pack(f"<I{len(items)}{code}", len(items), *items)
        return self._prepend(part, max(4, struct.calcsize("<" + code)))

    def _view(self, data: Bytes) -> int:
        address, padding = -self._views_size, -len(data) % 4
        self._check_room(4 + len(data) + padding)
        self._views_size += 4 + len(data) + padding
        self._views += [len(data).to_bytes(4, "little"), data, bytes(padding)]
        return address

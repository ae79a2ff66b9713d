"""Reads FlatBuffers in place, and checks every offset, which the flatbuffers library does not.

`TableView` reads fields by their names in a schema. Its base class, `RawTable`, reads them by slot
number and `struct` code, such as "i". Errors do not name the file, so read inside `errors.about`.
"""

import struct
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from ..errors import UserError
from ..files import Bytes
from .cursor import decode_name
from .schema import NUMBER_CODES, Record, Schema

# Tables may share their parts, so that a small file describes an enormous tree. Reading stops
# once the bytes read add up to this many times the file's size.
MAX_PASSES = 64
_SIGNED, _UNSIGNED, _SHORT = (struct.Struct(f"<{code}") for code in "iIH")


@cache
def _layout(code: str) -> struct.Struct:
    return struct.Struct("<" + code)


class _Buffer:
    __slots__ = ("_data", "_read_budget", "_size", "_vtables")

    def __init__(self, data: Bytes) -> None:
        self._data, self._size = memoryview(data), len(data)
        self._read_budget = MAX_PASSES * len(data) + (1 << 20)
        self._vtables: dict[int, tuple[int, ...]] = {}  # by position; most tables share a few

    def view(self, start: int, size: int) -> memoryview:
        if start < 0 or start + size > self._size:
            raise UserError(
                f"is cut short or damaged: it refers to {size} bytes at byte {start}, "
                f"and has only {self._size}"
            )
        self._read_budget -= size
        if self._read_budget < 0:
            raise UserError("is damaged: its tables refer to the same parts over and over")
        return self._data[start : start + size]

    def number(self, position: int, layout: struct.Struct) -> Any:
        if not 0 <= position <= self._size - layout.size:
            self.view(position, layout.size)  # raises the right error
        return layout.unpack_from(self._data, position)[0]

    def vector(self, position: int, item_size: int) -> memoryview:
        size = self.number(position, _UNSIGNED) * item_size
        self._read_budget -= 4
        return self.view(position + 4, size)

    def field_offsets(self, table: int) -> tuple[int, ...]:
        """Return the offset of each slot's field from the table's position, or 0 if absent."""
        vtable = table - self.number(table, _SIGNED)
        if (offsets := self._vtables.get(vtable)) is None:
            slots = max(0, self.number(vtable, _SHORT) // 2 - 2)
            offsets = struct.unpack(f"<{slots}H", self.view(vtable + 4, 2 * slots))
            self._vtables[vtable] = offsets
        self._read_budget -= 8 + 2 * len(offsets)  # as if the vtable were read each time
        return offsets


class RawTable:
    """A table's fields by slot number. An absent one reads as its default, or as empty."""

    __slots__ = ("_buffer", "_offsets", "_position")

    def __init__(self, buffer: _Buffer, position: int) -> None:
        self._buffer, self._position = buffer, position
        self._offsets = buffer.field_offsets(position)

    def has(self, slot: int) -> bool:
        return slot < len(self._offsets) and self._offsets[slot] != 0

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        if not self.has(slot):
            return default
        return self._buffer.number(self._position + self._offsets[slot], _layout(code))

    def string(self, slot: int) -> str:
        return decode_name(self.bytes(slot))

    def table(self, slot: int) -> "RawTable | None":
        return RawTable(self._buffer, self._target(slot)) if self.has(slot) else None

    def bytes(self, slot: int, item_size: int = 1) -> memoryview:
        """Return the bytes of a vector of scalars, without copying them."""
        if not self.has(slot):
            return memoryview(b"")
        return self._buffer.vector(self._target(slot), item_size)

    def scalars(self, slot: int, code: str) -> tuple[Any, ...]:
        size = _layout(code).size
        data = self.bytes(slot, size)
        return struct.unpack(f"<{len(data) // size}{code}", data)

    def strings(self, slot: int) -> list[str]:
        return [decode_name(self._buffer.vector(start, 1)) for start in self._targets(slot)]

    def tables(self, slot: int) -> "list[RawTable]":
        return [RawTable(self._buffer, position) for position in self._targets(slot)]

    def _target(self, slot: int) -> int:
        position = self._position + self._offsets[slot]
        return position + self._buffer.number(position, _UNSIGNED)

    def _targets(self, slot: int) -> list[int]:
        first = self._target(slot) + 4 if self.has(slot) else 0
        return [first + 4 * i + offset for i, offset in enumerate(self.scalars(slot, "I"))]


class TableView(RawTable):
    """A table whose fields are read on demand: `table["name"]`. An absent table is None."""

    __slots__ = ("_fields", "_schema", "type_name")

    def __init__(self, schema: Schema, type_name: str, buffer: _Buffer, position: int) -> None:
        self._schema, self._fields, self.type_name = schema, schema[type_name], type_name
        self._buffer, self._position = buffer, position
        self._offsets = buffer.field_offsets(position)

    def __contains__(self, name: str) -> bool:
        return self.has(self._fields[name].number)

    def __getitem__(self, name: str) -> Any:
        slot, _, kind, is_list, _, default = self._fields[name]
        if code := NUMBER_CODES.get(kind):
            return self.scalars(slot, code) if is_list else self.scalar(slot, code, default)
        if kind == "string":
            return self.strings(slot) if is_list else self.string(slot)
        if kind not in (schema := self._schema):
            return self.bytes(slot) if kind == "view" else self.bytes(slot).tobytes()
        if is_list:
            return [TableView(schema, kind, self._buffer, start) for start in self._targets(slot)]
        return TableView(schema, kind, self._buffer, self._target(slot)) if self.has(slot) else None

    def raw(self, name: str, item_size: int) -> memoryview:
        """Return the bytes of a list of numbers, without copying them."""
        return self.bytes(self._fields[name].number, item_size)

    def span(self, name: str) -> slice | None:
        """Return where in the buffer a list of bytes is, or None if it is absent."""
        if not self.has(slot := self._fields[name].number):
            return None
        start = self._target(slot) + 4
        return slice(start, start + len(self._buffer.vector(start - 4, 1)))

    def record(self, wanted: "Callable[[TableView], Iterable[str] | None] | None" = None) -> Record:
        """Read the whole tree. `wanted` may name the only fields to read from a table."""
        record = {}
        for name in (wanted and wanted(self)) or self._fields:
            value = self[name]
            if self._fields[name].type not in self._schema:
                record[name] = value
            elif isinstance(value, list):
                record[name] = [child.record(wanted) for child in value]
            elif value:
                record[name] = value.record(wanted)
        return record


def root(data: Bytes) -> RawTable:
    """Return the root table, to be read by slot number."""
    buffer = _Buffer(data)
    return RawTable(buffer, buffer.number(0, _UNSIGNED))


def view(schema: Schema, type_name: str, data: Bytes) -> TableView:
    """Return the root table, to be read by the schema's names."""
    buffer = _Buffer(data)
    return TableView(schema, type_name, buffer, buffer.number(0, _UNSIGNED))

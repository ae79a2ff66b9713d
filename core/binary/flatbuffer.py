"""Reads FlatBuffers in place, and checks every offset, which the flatbuffers library does not.

`TableView` reads fields by their names in a schema. `Table`, below it, reads them by slot number;
there, `code` is one of `struct`'s, such as "i". Errors name no file: read inside `errors.about`.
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
# once it has gone over this many times the file's size.
MAX_PASSES = 64


@cache
def _layout(code: str) -> struct.Struct:
    return struct.Struct("<" + code)


class _Buffer:
    def __init__(self, data: Bytes) -> None:
        self._data = memoryview(data)
        self._allowance = MAX_PASSES * len(data) + (1 << 20)

    def view(self, start: int, size: int) -> memoryview:
        if start < 0 or start + size > len(self._data):
            raise UserError(
                f"is cut short or damaged: it refers to {size} bytes at byte {start}, "
                f"and has only {len(self._data)}"
            )
        self._allowance -= size
        if self._allowance < 0:
            raise UserError("is damaged: its tables refer to the same parts over and over")
        return self._data[start : start + size]

    def number(self, position: int, code: str) -> Any:
        layout = _layout(code)
        self._allowance -= layout.size
        if not 0 <= position <= len(self._data) - layout.size or self._allowance < 0:
            self.view(position, layout.size)  # raises the right error
        return layout.unpack_from(self._data, position)[0]

    def follow(self, position: int) -> int:
        return position + self.number(position, "I")

    def vector(self, position: int, item_size: int) -> memoryview:
        return self.view(position + 4, self.number(position, "I") * item_size)

    def string(self, position: int) -> str:
        return decode_name(self.vector(position, 1))


class Table:
    """A table's fields by slot number. An absent one reads as its default, or as empty."""

    __slots__ = ("_buffer", "_offsets", "_position")

    def __init__(self, buffer: _Buffer, position: int) -> None:
        vtable = position - buffer.number(position, "i")
        slots = max(0, buffer.number(vtable, "H") // 2 - 2)
        self._offsets = struct.unpack(f"<{slots}H", buffer.view(vtable + 4, 2 * slots))
        self._buffer, self._position = buffer, position

    def has(self, slot: int) -> bool:
        return slot < len(self._offsets) and self._offsets[slot] != 0

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        if not self.has(slot):
            return default
        return self._buffer.number(self._position + self._offsets[slot], code)

    def string(self, slot: int) -> str:
        return self._buffer.string(self._target(slot)) if self.has(slot) else ""

    def table(self, slot: int) -> "Table | None":
        return Table(self._buffer, self._target(slot)) if self.has(slot) else None

    def bytes(self, slot: int, item_size: int = 1) -> memoryview:
        """Return the bytes of a vector of scalars, without copying them."""
        if not self.has(slot):
            return memoryview(b"")
        return self._buffer.vector(self._target(slot), item_size)

    def scalars(self, slot: int, code: str) -> tuple[Any, ...]:
        size = struct.calcsize("<" + code)
        data = self.bytes(slot, size)
        return struct.unpack(f"<{len(data) // size}{code}", data)

    def strings(self, slot: int) -> list[str]:
        return [self._buffer.string(position) for position in self._targets(slot)]

    def tables(self, slot: int) -> "list[Table]":
        return [Table(self._buffer, position) for position in self._targets(slot)]

    def start(self, slot: int) -> int:
        """Return where a vector's first item is, counted from the start of the buffer."""
        return self._target(slot) + 4

    def _target(self, slot: int) -> int:
        return self._buffer.follow(self._position + self._offsets[slot])

    def _targets(self, slot: int) -> list[int]:
        first = self.start(slot) if self.has(slot) else 0
        return [first + 4 * i + offset for i, offset in enumerate(self.scalars(slot, "I"))]


class TableView:
    """A table whose fields are read on demand: `table["name"]`. An absent table is None."""

    __slots__ = ("_fields", "_schema", "_table", "type_name")

    def __init__(self, schema: Schema, type_name: str, table: Table) -> None:
        self._schema, self._fields, self._table = schema, schema[type_name], table
        self.type_name = type_name

    def __contains__(self, name: str) -> bool:
        return self._table.has(self._fields[name].number)

    def __getitem__(self, name: str) -> Any:
        (slot, _, kind, is_list, _, default), table = self._fields[name], self._table
        if code := NUMBER_CODES.get(kind):
            return table.scalars(slot, code) if is_list else table.scalar(slot, code, default)
        if kind == "string":
            return table.strings(slot) if is_list else table.string(slot)
        if kind not in self._schema:
            return table.bytes(slot) if kind == "view" else bytes(table.bytes(slot))
        if is_list:
            return [TableView(self._schema, kind, child) for child in table.tables(slot)]
        return (child := table.table(slot)) and TableView(self._schema, kind, child)

    def raw(self, name: str, item_size: int) -> memoryview:
        """Return the bytes of a list of numbers, without copying them."""
        return self._table.bytes(self._fields[name].number, item_size)

    def start(self, name: str) -> int:
        """Return where a list's first item is, counted from the start of the buffer."""
        return self._table.start(self._fields[name].number)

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


def root(data: Bytes) -> Table:
    """Return the root table, to be read by slot number."""
    buffer = _Buffer(data)
    return Table(buffer, buffer.follow(0))


def view(schema: Schema, type_name: str, data: Bytes) -> TableView:
    """Return the root table, to be read by the schema's names."""
    return TableView(schema, type_name, root(data))

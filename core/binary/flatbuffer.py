"""Reads FlatBuffers tables by slot number, checking every offset.

The flatbuffers library checks none, and imports numpy. `code` is a `struct` code, such as "i".
"""

import struct
from typing import Any

from ..errors import UserError
from ..files import Bytes

# Tables may share their parts, so that a small file describes an enormous tree. Reading stops
# once it has gone over this many times the file's size.
MAX_PASSES = 64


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

    def number(self, place: int, code: str) -> Any:
        return struct.unpack("<" + code, self.view(place, struct.calcsize("<" + code)))[0]

    def follow(self, place: int) -> int:
        return place + self.number(place, "I")

    def vector(self, place: int, item_size: int) -> memoryview:
        return self.view(place + 4, self.number(place, "I") * item_size)

    def string(self, place: int) -> str:
        try:
            return str(self.vector(place, 1), "utf-8")
        except UnicodeDecodeError:
            raise UserError(f"is damaged at byte {place}: a string is not UTF-8") from None


class Table:
    """A field that is absent reads as its default, or as empty."""

    __slots__ = ("_buffer", "_offsets", "_place")

    def __init__(self, buffer: _Buffer, place: int) -> None:
        vtable = place - buffer.number(place, "i")
        slots = max(0, buffer.number(vtable, "H") // 2 - 2)
        self._offsets = struct.unpack(f"<{slots}H", buffer.view(vtable + 4, 2 * slots))
        self._buffer, self._place = buffer, place

    def has(self, slot: int) -> bool:
        return slot < len(self._offsets) and self._offsets[slot] != 0

    def scalar(self, slot: int, code: str, default: Any = 0) -> Any:
        if not self.has(slot):
            return default
        return self._buffer.number(self._place + self._offsets[slot], code)

    def string(self, slot: int) -> str:
        return self._buffer.string(self._target(slot)) if self.has(slot) else ""

    def table(self, slot: int) -> "Table | None":
        return Table(self._buffer, self._target(slot)) if self.has(slot) else None

    def bytes(self, slot: int, item_size: int = 1) -> memoryview:
        """The bytes of a vector of scalars, not copied."""
        if not self.has(slot):
            return memoryview(b"")
        return self._buffer.vector(self._target(slot), item_size)

    def scalars(self, slot: int, code: str) -> tuple[Any, ...]:
        size = struct.calcsize("<" + code)
        data = self.bytes(slot, size)
        return struct.unpack(f"<{len(data) // size}{code}", data)

    def strings(self, slot: int) -> list[str]:
        return [self._buffer.string(place) for place in self._targets(slot)]

    def tables(self, slot: int) -> "list[Table]":
        return [Table(self._buffer, place) for place in self._targets(slot)]

    def _target(self, slot: int) -> int:
        return self._buffer.follow(self._place + self._offsets[slot])

    def _targets(self, slot: int) -> list[int]:
        first = self._target(slot) + 4 if self.has(slot) else 0
        return [first + 4 * i + offset for i, offset in enumerate(self.scalars(slot, "I"))]


def root(data: Bytes) -> Table:
    """The root table. Its errors name no file: read it inside `errors.about`."""
    buffer = _Buffer(data)
    return Table(buffer, buffer.follow(0))

"""Reads bytes from front to back, within bounds and without copying them."""

import struct
from collections.abc import Sequence
from typing import Any

from ..errors import UserError
from ..files import Bytes


class Cursor:
    """A position in some bytes. A `code` is one of `struct`'s, such as "I", with no byte order.

    Errors do not name the file, so read inside `errors.about`. If the bytes are only a part of
    the file, `what` says which part, for error messages.
    """

    __slots__ = ("_byte_order", "_data", "_what", "position")

    def __init__(self, data: Bytes, byte_order: str = "<", what: str = "") -> None:
        self._data, self._byte_order, self._what = memoryview(data), byte_order, what
        self.position = 0

    @property
    def remaining(self) -> int:
        return len(self._data) - self.position

    def take(self, size: int) -> memoryview:
        """Return the next `size` bytes."""
        start, end = self.position, self.position + size
        if not start <= end <= len(self._data):
            raise self._cut_short(size)
        self.position = end
        return self._data[start:end]

    def since(self, start: int) -> memoryview:
        """Return the bytes from an earlier position up to this one."""
        return self._data[start : self.position]

    def unpack(self, codes: str) -> tuple[Any, ...]:
        """Return the next values, one for each code."""
        layout = self._byte_order + codes
        return struct.unpack(layout, self.take(struct.calcsize(layout)))

    def number(self, code: str) -> Any:
        """Return the next number."""
        layout = self._byte_order + code
        return struct.unpack(layout, self.take(struct.calcsize(layout)))[0]

    def numbers(self, code: str, count: int) -> tuple[Any, ...]:
        """Return the next `count` numbers."""
        data = self.take(count * struct.calcsize(self._byte_order + code))
        return struct.unpack(f"{self._byte_order}{count}{code}", data)

    def sized(self, code: str) -> memoryview:
        """Read a length of type `code`, and return that many bytes."""
        return self.take(self.number(code))

    def text(self, code: str) -> str:
        """Read a length of type `code`, and return that many bytes as UTF-8 text."""
        return decode_name(self.sized(code))

    def skip_sized(self, code: str, count: int) -> None:
        """Skip `count` length-prefixed items, faster than `sized` would. `code` is unsigned."""
        length = struct.Struct(self._byte_order + code)
        read_length, width, data, end = length.unpack_from, length.size, self._data, self.position
        try:
            for _ in range(count):
                end += width + read_length(data, end)[0]
        except (struct.error, OverflowError):
            end += width
        self.take(end - self.position)

    def expect_end(self, last: str) -> None:
        """Refuse bytes that are left over. `last` names what should have ended the data."""
        if self.remaining:
            raise UserError(f"is damaged: {self.remaining:,} bytes follow {last}")

    def _cut_short(self, size: int) -> UserError:
        subject = f"has {self._what} that is" if self._what else "is"
        return UserError(
            f"{subject} cut short or damaged at byte {self.position:,}: "
            f"it needs {size:,} bytes where {self.remaining:,} remain"
        )


def decode_name(data: Bytes) -> str:
    """Return a name that a file holds as UTF-8."""
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError:
        raise UserError("is damaged: a name is not UTF-8") from None


def pack_numbers(code: str, numbers: Sequence[Any]) -> bytes:
    """Return the numbers as little-endian bytes."""
    return struct.pack(f"<{len(numbers)}{code}", *numbers)

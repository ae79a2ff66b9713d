"""Protobuf's wire format over a mapped file. The protobuf library would copy every tensor."""

from collections import deque
from collections.abc import Iterator

from ...errors import UserError
from ...files import Bytes
from ..limits import MAX_TENSORS

MAX_FIELDS = 4 * MAX_TENSORS  # strings and messages directly within one message
MAX_VARINT_LENGTH = 10
DAMAGED = "is cut short, damaged or not an ONNX model"
_VARINT, _SIZED = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}


class Message:
    """Fields by number. A field that is absent reads as zero, or as empty."""

    __slots__ = ("_fields",)

    def __init__(self, *parts: Bytes) -> None:
        self._fields: dict[int, list[Bytes]] = {}
        try:
            for part in parts:  # protobuf merges the repeats of a message
                self._scan(memoryview(part))
        except (IndexError, KeyError):
            raise UserError(DAMAGED) from None

    def _scan(self, data: memoryview) -> None:
        place, end, room = 0, len(data), MAX_FIELDS
        while place < end:
            key, start = _varint(data, place)
            if (kind := key & 7) == _SIZED:
                size, start = _varint(data, start)
                place = start + size
            else:
                place = _varint(data, start)[1] if kind == _VARINT else start + _FIXED_SIZES[kind]
            if place > end or key < 8:
                raise IndexError
            values = self._fields.setdefault(key >> 3, [])
            if kind != _SIZED and values and isinstance(values[-1], bytearray):
                values[-1] += data[start:place]  # unpacked numbers, joined, are packed ones
                continue
            values.append(data[start:place] if kind == _SIZED else bytearray(data[start:place]))
            if (room := room - 1) < 0:
                raise UserError(f"has a message of over {MAX_FIELDS:,} parts, which is the limit")

    def __contains__(self, number: int) -> bool:
        return number in self._fields

    def parts(self, number: int) -> list[Bytes]:
        """Each string or message, or the runs of packed numbers."""
        return self._fields.get(number, [])

    def message(self, number: int) -> "Message":
        return Message(*self.parts(number))

    def messages(self, number: int) -> "Iterator[Message]":
        return map(Message, self.parts(number))

    def text(self, number: int) -> str:
        try:
            return str(self.parts(number)[-1], "utf-8") if number in self else ""
        except UnicodeDecodeError:
            raise UserError("is damaged: a name is not UTF-8") from None

    def integers(self, number: int) -> Iterator[int]:
        for part in self.parts(number):
            place = 0
            while place < len(part):
                try:
                    value, place = _varint(part, place)
                except IndexError:
                    raise UserError(DAMAGED) from None
                yield value - (value >> 63 << 64)

    def integer(self, number: int) -> int:
        return deque(self.integers(number), 1)[0] if any(self.parts(number)) else 0


def _varint(data: Bytes, place: int) -> tuple[int, int]:
    """The number at `place`, and where it ends."""
    value = data[place]
    if value < 0x80:
        return value, place + 1
    value &= 0x7F
    for count in range(1, MAX_VARINT_LENGTH):
        byte = data[place + count]
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, place + count + 1
    raise IndexError

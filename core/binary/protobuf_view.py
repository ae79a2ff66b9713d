"""Reads protobuf messages in place, by a schema. The protobuf library would copy every tensor."""

from collections import deque
from collections.abc import Iterator
from typing import Any

from ..errors import UserError
from ..files import Bytes
from .cursor import decode_name
from .schema import Schema

MAX_FIELDS = 4_000_000  # strings and messages directly within one message
MAX_VARINT_LENGTH = 10
_VARINT, _SIZED = 0, 2  # wire types
_FIXED_SIZES = {1: 8, 5: 4}  # the other wire types, with their sizes


class MalformedError(UserError):
    """The bytes are not a protobuf message. Callers say what they should have been."""

    def __init__(self) -> None:
        super().__init__("is cut short or damaged")


class MessageView:
    """A message whose fields are decoded on demand: `message["name"]`.

    An absent field reads as zero or as empty, and a list as an iterator. Strings, integers and
    messages are decoded; get the bytes of other types from `raw`.
    """

    __slots__ = ("_fields", "_schema", "_values")

    def __init__(self, schema: Schema, type_name: str, *parts: Bytes) -> None:
        self._schema, self._fields = schema, schema[type_name]
        self._values: dict[int, list[Bytes]] = {}
        try:
            for part in parts:  # protobuf merges the repeats of a message
                self._scan(memoryview(part))
        except (IndexError, KeyError):
            raise MalformedError from None

    def __contains__(self, name: str) -> bool:
        return self._fields[name].number in self._values

    def __getitem__(self, name: str) -> Any:
        number, _, kind, is_list, _, default = self._fields[name]
        parts = self._values.get(number, ())
        if kind == "string":
            return map(decode_name, parts) if is_list else decode_name(parts[-1]) if parts else ""
        if kind not in self._schema:
            if is_list:
                return _integers(parts)
            return deque(_integers(parts), 1)[0] if any(parts) else default
        if is_list:
            return (MessageView(self._schema, kind, part) for part in parts)
        return MessageView(self._schema, kind, *parts)

    def raw(self, name: str) -> list[Bytes]:
        """Return the bytes of each of a field's strings or messages, or its packed numbers."""
        return self._values.get(self._fields[name].number, [])

    def _scan(self, data: memoryview) -> None:
        position, end, fields_left = 0, len(data), MAX_FIELDS
        while position < end:
            key, start = _varint(data, position)
            if (wire_type := key & 7) == _SIZED:
                size, start = _varint(data, start)
                position = start + size
            elif wire_type == _VARINT:
                position = _varint(data, start)[1]
            else:
                position = start + _FIXED_SIZES[wire_type]
            if position > end or key < 8:
                raise IndexError
            values, value = self._values.setdefault(key >> 3, []), data[start:position]
            if wire_type != _SIZED and values and isinstance(values[-1], bytearray):
                values[-1] += value  # unpacked numbers, joined, read the same as packed ones
                continue
            values.append(value if wire_type == _SIZED else bytearray(value))
            if (fields_left := fields_left - 1) < 0:
                raise UserError(f"has a message of over {MAX_FIELDS:,} parts, which is the limit")


def _integers(parts: "list[Bytes] | tuple[()]") -> Iterator[int]:
    for part in parts:
        position = 0
        while position < len(part):
            try:
                value, position = _varint(part, position)
            except IndexError:
                raise MalformedError from None
            yield value - (value >> 63 << 64)


def _varint(data: Bytes, position: int) -> tuple[int, int]:
    """Return the number at `position`, and the position after it."""
    value = data[position]
    if value < 0x80:
        return value, position + 1
    value &= 0x7F
    for count in range(1, MAX_VARINT_LENGTH):
        byte = data[position + count]
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise IndexError

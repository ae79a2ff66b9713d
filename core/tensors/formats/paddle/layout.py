"""What the binary encodings share: rows that describe a struct, and reading within bounds."""

import re
import struct
from typing import Any, NamedTuple

from ....errors import UserError
from ....files import Bytes

Record = dict[str, Any]  # a struct's fields by name; an absent one is zero or empty

CODES = {"bool": "?", "u8": "B", "i32": "i", "u32": "I", "i64": "q", "u64": "Q"}
CODES |= {"f32": "f", "f64": "d"}


class Field(NamedTuple):
    name: str
    type: str  # in CODES, the name of another row, or one of the encoding's own
    is_list: bool
    default: int


def parse_rows(rows: dict[str, str]) -> dict[str, list[Field]]:
    """The fields of rows such as `"Block": "idx i32; ops [Op]; next i32=-1"`."""
    field = re.compile(r"(\w+) (\[?)(\w+)\]?(?:=(-?\d+))?")
    return {
        struct_name: [
            Field(name, kind, bool(bracket), int(default or 0))
            for name, bracket, kind, default in field.findall(row)
        ]
        for struct_name, row in rows.items()
    }


def pack(code: str, numbers: Any) -> bytes:
    return struct.pack(f"<{len(numbers)}{code}", *numbers)


class Cursor:
    """Reads a buffer from front to back, copying nothing."""

    def __init__(self, data: Bytes) -> None:
        self._data, self.place = memoryview(data), 0

    @property
    def left(self) -> int:
        return len(self._data) - self.place

    def take(self, size: int) -> memoryview:
        start, end = self.place, self.place + size
        if not start <= end <= len(self._data):
            raise UserError(
                f"is cut short or damaged: needs {size:,} bytes where {self.left:,} remain"
            )
        self.place = end
        return self._data[start:end]

    def since(self, start: int) -> memoryview:
        return self._data[start : self.place]

    def unpack(self, codes: str) -> tuple[Any, ...]:
        return struct.unpack(codes, self.take(struct.calcsize(codes)))

    def numbers(self, code: str, count: int) -> tuple[Any, ...]:
        data = self.take(count * struct.calcsize(f"<{code}"))
        return struct.unpack(f"<{count}{code}", data)

    def finish(self, what: str) -> None:
        if self.left:
            raise UserError(f"is damaged: {self.left:,} bytes follow {what}")

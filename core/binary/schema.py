"""The notation that describes a binary format's records, whichever encoding holds them.

A schema has a row for each type of record, with its fields:

    {"Block": "1 idx !int32; 3 ops *Op; 5 next int32=-1", "Op": "type string"}

- The number is a protobuf field's number or a FlatBuffer's slot. Without one, a field has the
  number after the previous field's, and the first has 0.
- `*` marks a list, and `!` a field that protobuf requires. `=` gives a default other than 0.
- A type is a number type of `NUMBER_CODES`, `string` (UTF-8), `bytes`, `view` (bytes that are
  never copied) or the name of another row. An enumeration is its integer type.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

# Each type of number, with its code in the `struct` module.
NUMBER_CODES = {
    "bool": "?",
    "int8": "b",
    "uint8": "B",
    "int32": "i",
    "uint32": "I",
    "int64": "q",
    "uint64": "Q",
    "float": "f",
    "double": "d",
}
_FIELD = re.compile(r"(?:(\d+) )?(\w+) ([!*]?)(\w+)(?:=(-?\d+))?")


class Field(NamedTuple):
    number: int
    name: str
    type: str
    is_list: bool
    is_required: bool
    default: int


Schema = dict[str, dict[str, Field]]  # for each type of record, its fields by name
Record = dict[str, Any]  # the values of a record's fields; an absent one is zero or empty


def parse_schema(rows: dict[str, str]) -> Schema:
    """Return the fields that the rows describe."""
    return {name: {field.name: field for field in _parse_row(row)} for name, row in rows.items()}


def _parse_row(row: str) -> Iterator[Field]:
    number = -1
    for given, name, mark, kind, default in _FIELD.findall(row):
        number = int(given) if given else number + 1
        yield Field(number, name, kind, mark == "*", mark == "!", int(default or 0))

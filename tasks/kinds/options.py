"""Checks a table of bakein.toml against the annotations of a kind's `Options`."""

import re
from collections.abc import Iterable
from types import NoneType, UnionType
from typing import Any, Literal, NewType, TypeVar, Union, get_args, get_origin

from ...core.emit.shards import MAX_SHARDS
from ...core.errors import UserError, suggestion
from ...core.options import BaseOptions

T = TypeVar("T", bound=BaseOptions)
Size = NewType("Size", int)  # bytes, written as 1024, "1KiB" or "1.5 MB"
Shards = NewType("Shards", int)

_UNITS = {"": 1, "b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9}
_UNITS |= {"kib": 2**10, "mib": 2**20, "gib": 2**30}
_EXPECTED = {str: "a quoted string", int: "a whole number", bool: "true or false", dict: "a table"}


class OptionError(UserError):
    """A wrong key or value. The config's reader adds the file and the key's line."""

    def __init__(self, key: str, cause: str) -> None:
        super().__init__(f"{key}: {cause}")
        self.args, self.key = (key, cause), key


def parse_options(options: type[T], table: dict[str, Any], also_known: Iterable[str] = ()) -> T:
    known = options.key_types()
    for key in table:
        if key not in known:
            raise OptionError(key, f"unknown key; {suggestion(key, [*known, *also_known])}")
    for key in known:
        if key not in table and not hasattr(options, key):
            raise OptionError(key, "this key is required")
    return options(**{key: parse_value(key, known[key], table[key]) for key in table})


def parse_value(key: str, wanted: Any, value: Any) -> Any:
    if wanted is Any:  # the kind checks it
        return value
    origin, arguments = get_origin(wanted), get_args(wanted)
    if origin in (Union, UnionType):  # only ever `X | None`, and TOML has no None
        return parse_value(key, next(a for a in arguments if a is not NoneType), value)
    if origin is tuple:  # one item may stand without brackets
        items = value if isinstance(value, list) else [value]
        return tuple(parse_value(key, arguments[0], item) for item in items)
    if origin is dict:
        table = parse_value(key, dict, value)
        return {name: parse_value(key, arguments[1], item) for name, item in table.items()}
    if origin is Literal:
        word = parse_value(key, str, value)
        if word.lower() not in arguments:
            raise OptionError(key, f"unknown value {word!r}; {suggestion(word, arguments)}")
        return word.lower()
    if wanted is Size:
        return _parse_size(key, value)
    if wanted is Shards:
        if not 1 <= parse_value(key, int, value) <= MAX_SHARDS:
            raise OptionError(key, f"must be from 1 to {MAX_SHARDS}")
        return value
    if type(value) is not wanted:
        raise OptionError(key, f"must be {_EXPECTED[wanted]}")
    if wanted is str and "\0" in value:
        raise OptionError(key, "must not hold a NUL character")
    return value


def _parse_size(key: str, value: object) -> int:
    found = re.fullmatch(r"([0-9]{1,18}(?:\.[0-9]+)?) *([a-z]*)", str(value).strip().lower())
    if not found or found[2] not in _UNITS:
        raise OptionError(key, 'must be a number of bytes, or a size such as "512KiB" or "1.5MB"')
    return round(float(found[1]) * _UNITS[found[2]])

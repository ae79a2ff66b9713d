"""What every tuning file comes to: keys, each with its integers and perhaps compiler options."""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Literal, NamedTuple

from ..errors import UserError

MAX_TEXT_BYTES = 4000  # of a key, a device's name or options: each must fit one C string
INT64 = range(-(2**63), 2**63)

Format = Literal["mace-1.0", "mace-1.1", "paddle-lite", "clblast", "kernel-tuner", "toml", "json"]


class Search(NamedTuple):
    """One of the several searches that a tuner makes for the same problem."""

    name: str
    best_time: float


class Setting(NamedTuple):
    values: tuple[int, ...]
    parameters: tuple[tuple[str, int | float | str], ...] = ()  # if the values have names
    search: Search | None = None

    @property
    def options(self) -> str:
        """The named parameters as options for an OpenCL compiler."""
        if not self.parameters:
            return ""
        return " ".join(
            f'-D{name}="{value}"' if " " in str(value) else f"-D{name}={value}"
            for name, value in self.parameters
        )


Settings = dict[bytes, Setting]


class Table(NamedTuple):
    """One file's content."""

    path: str
    format: Format
    settings: Settings

    @property
    def from_mace(self) -> bool:
        """If so, its keys may be obfuscated; nothing in the file tells."""
        return self.format in ("mace-1.0", "mace-1.1")

    @property
    def from_tuner(self) -> bool:
        """If so, its key is a path: the kernel's name, then what sets this result apart."""
        return self.format in ("clblast", "kernel-tuner")


def shown(key: bytes) -> str:
    """A key for people to read."""
    return key.decode(errors="backslashreplace")


def damage(offset: int, cause: str) -> UserError:
    return UserError(f"is damaged at byte {offset}: {cause}")


def is_key(key: bytes) -> bool:
    """Whether C can hold and look up this key."""
    return len(key) <= MAX_TEXT_BYTES and 0 not in key


def encoded(text: str) -> bytes:
    """A key, or a device's name, from a text file."""
    key = text.encode(errors="backslashreplace")  # JSON can spell half of a surrogate pair
    if not is_key(key):
        raise UserError(f"{text[:60]!r} must have at most {MAX_TEXT_BYTES} bytes, and no NUL")
    return key


def listed(values: Sequence[object]) -> Setting:
    return Setting(tuple(_whole(value, f"value {place}") for place, value in enumerate(values, 1)))


def named(parameters: Mapping[str, object]) -> Setting:
    """The values stop at the first parameter that is no integer, so that none changes place."""
    pairs = tuple((name, _parameter(name, value)) for name, value in parameters.items())
    integers = takewhile(lambda value: isinstance(value, int), (value for _, value in pairs))
    setting = Setting(tuple(map(int, integers)), pairs)
    if len(setting.options.encode()) > MAX_TEXT_BYTES:
        raise UserError(f"its options have more than {MAX_TEXT_BYTES} bytes")
    return setting


def _parameter(name: str, value: object) -> int | float | str:
    if not (name.isascii() and name.isidentifier()):
        raise UserError(f"{name[:60]!r} cannot be a macro's name; a key with a dot needs quotes")
    if isinstance(value, int):
        return _whole(int(value), name)  # true is 1
    if isinstance(value, float) and math.isfinite(value):
        return value
    if not isinstance(value, str):
        raise UserError(f"{name} must be one number or string; a key with a dot needs quotes")
    if not value.isprintable() or re.search(r"""["'\\]""", value):  # it must stay one option
        raise UserError(f"{name} must not hold quotes, backslashes or control characters")
    return value


def _whole(value: object, what: str) -> int:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # as spreadsheets and data frames write it
    if type(value) is not int or value not in INT64:
        raise UserError(f"{what} is not a whole number that fits 64 bits, signed")
    return value

"""The common form of all tuning files: keys, each with its integers and any named parameters."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from ..errors import UserError
from ..wording import printable

MAX_TEXT_BYTES = 4000  # of a key, a device's name or options: each must fit one C string

Format = Literal[
    "mace-1.0",
    "mace-1.1",
    "paddle-lite",
    "clblast",
    "kernel-tuner",
    "kernel-tuner-results",
    "t4",
    "toml",
    "json",
]
Parameter = int | float | str

_QUOTE_OR_BACKSLASH = re.compile(r"""["'\\]""")


class Setting(NamedTuple):
    """The value of one key."""

    values: tuple[int, ...]
    parameters: tuple[tuple[str, Parameter], ...] = ()
    options: str = ""  # the parameters as options for an OpenCL compiler


Settings = dict[bytes, Setting]


class Search(NamedTuple):
    """One of the several searches that CLBlast makes for the same problem."""

    name: str
    best_time: float


class Table(NamedTuple):
    """The results that one file holds for one device."""

    format: Format
    settings: Settings
    device: str = ""  # as the file spells it; empty if it names none
    search: Search | None = None
    tuned_source: str = ""  # the kernel's text, if the file records it
    path: str = ""
    glob: str = ""  # the config's entry that matched the file

    @property
    def from_mace(self) -> bool:
        """Whether its keys may be obfuscated. Nothing in MACE's files says if they are."""
        return self.format in ("mace-1.0", "mace-1.1")

    @property
    def is_typed(self) -> bool:
        """Whether a person wrote it, rather than a tuner."""
        return self.format in ("toml", "json")

    @property
    def names_kernels(self) -> bool:
        """Whether its keys have the form KERNEL/PROBLEM."""
        return not (self.from_mace or self.is_typed or self.format == "paddle-lite")


def key_text(key: bytes) -> str:
    """Return a key as text."""
    return key.decode(errors="backslashreplace")


def shown(key: bytes) -> str:
    """Return a key as it should appear in a message."""
    return printable(key_text(key))


def damage(offset: int, cause: str) -> UserError:
    """Return the error for a damaged binary file."""
    return UserError(f"is damaged at byte {offset}: {cause}")


def is_key(key: bytes) -> bool:
    """Return whether C can hold and look up this key."""
    return len(key) <= MAX_TEXT_BYTES and 0 not in key


def encoded(text: str) -> bytes:
    """Return a key or a device's name as bytes, or refuse it if C cannot hold it."""
    key = text.encode(errors="backslashreplace")  # JSON can spell half of a surrogate pair
    if not is_key(key):
        raise UserError(f"{text[:60]!r} must have at most {MAX_TEXT_BYTES} bytes, and no NUL")
    return key


def joined_key(*parts: str) -> bytes:
    """Join a kernel's name and the parts of its problem with `/`, leaving out empty parts."""
    return encoded("/".join(filter(None, parts)))


def list_setting(values: Sequence[Any]) -> Setting:
    """Return the setting for a list of whole numbers."""
    for position, value in enumerate(values, 1):
        if not _is_whole(value):
            raise _not_whole(f"value {position}")
    return Setting(tuple(map(int, values)))


def named_setting(parameters: Mapping[str, Any]) -> Setting:
    """Return the setting for named parameters.

    `values` ends before the first parameter that is not a whole number. Skipping that parameter
    instead would shift the later ones to other indices.
    """
    values: list[int] = []
    pairs: list[tuple[str, Parameter]] = []
    options: list[str] = []
    for name, value in parameters.items():
        if not (name.isascii() and name.isidentifier()):
            cause = "cannot be a macro's name; a key with a dot needs quotes"
            raise UserError(f"{name[:60]!r} {cause}")
        if not (is_whole := _is_whole(value)):
            value = _other_parameter(name, value)
        if len(values) == len(pairs) and (is_whole or type(value) is int):
            values.append(int(value))
        pairs.append((name, value))
        has_space = isinstance(value, str) and " " in value
        options.append(f'-D{name}="{value}"' if has_space else f"-D{name}={value}")
    if len((text := " ".join(options)).encode()) > MAX_TEXT_BYTES:
        raise UserError(f"its options have more than {MAX_TEXT_BYTES} bytes")
    return Setting(tuple(values), tuple(pairs), text)


def _other_parameter(name: str, value: object) -> Parameter:
    """Check a parameter that is not a whole number, and return it. A boolean becomes 1 or 0."""
    if isinstance(value, bool):
        return int(value)
    if isinstance(value, int):
        raise _not_whole(name)
    if isinstance(value, float) and math.isfinite(value):
        return value
    if not isinstance(value, str):
        raise UserError(f"{name} must be one number or string; a key with a dot needs quotes")
    if not value.isprintable() or _QUOTE_OR_BACKSLASH.search(value):  # it must stay one option
        raise UserError(f"{name} must not hold quotes, backslashes or control characters")
    return value


def _is_whole(value: object) -> bool:
    if type(value) is int:
        return -(2**63) <= value < 2**63
    # Spreadsheets and data frames write 16 as 16.0.
    return type(value) is float and value.is_integer() and abs(value) < 2**53


def _not_whole(what: str) -> UserError:
    return UserError(f"{what} is not a whole number that fits 64 bits, signed")

"""Escapes users' text for C identifiers, strings and comments, so that it cannot become code."""

import re

# Under -I, a generated header of one of these names hides the C library's own.
LIBRARY_HEADER = re.compile(
    "assert|complex|ctype|endian|errno|features|float|limits|locale|math|memory|signal|strings?|time"
    "|std(arg|bool|def|int|io|lib)"
)
_NOT_IN_NAMES = re.compile(r"[^0-9A-Za-z_]")
# `?` could start a trigraph. Three octal digits cannot swallow a digit that follows them.
_NOT_IN_STRINGS = re.compile(r'[^ -~]|["\\?]')
_NOT_IN_COMMENTS = re.compile(r'[^ -~]|["\\?*]')


def name_bytes(name: str) -> bytes:
    """Return a name as C holds it: UTF-8, or the original bytes of a file name that is not."""
    return name.encode(errors="surrogateescape")


def mangle(text: str) -> str:
    """Return text as the end of an identifier: `conv1.w` gives `conv1_w`, `é` gives `u00e9`."""
    return _NOT_IN_NAMES.sub(lambda m: "_" if m[0].isascii() else f"u{ord(m[0]):04x}", text)


def identifier(name: str) -> str:
    """Return a target's name as the prefix of its C symbols: `3d-net` gives `n3d_net`."""
    prefix = mangle(name)
    return prefix if prefix[:1].isalpha() else f"n{prefix}"


def c_string(text: str | bytes) -> str:
    """Return a quoted literal that holds the text's UTF-8 bytes."""
    return f'"{_escape(text, _NOT_IN_STRINGS)}"'


def c_comment(text: str | bytes) -> str:
    """Return text that is safe between `/* ` and ` */`."""
    return _escape(text, _NOT_IN_COMMENTS)


def _escape(text: str | bytes, unsafe: re.Pattern[str]) -> str:
    data = name_bytes(text) if isinstance(text, str) else text
    return unsafe.sub(lambda m: f"\\{ord(m[0]):03o}", data.decode("latin-1"))

"""Text for people. Colour appears only on a terminal."""

import errno
import io
import os
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import TextIO

INTERRUPTED = 130  # the exit status that shells expect after Ctrl-C
_MAX_COLUMN = 80  # a longer cell overflows, so that it does not widen every row
_COLOURS = {"bold": 1, "dim": 2, "error": 31, "good": 32, "warning": 33}


class StreamError(Exception):
    """Standard output is closed or full. Unlike an OSError, no input file is blamed for it."""

    def __init__(self, error: OSError) -> None:
        super().__init__(error.strerror)
        self.reader_left = error.errno in (errno.EPIPE, errno.EINVAL)  # EINVAL on Windows


def use_utf8_in_pipes() -> None:
    """Windows would give a pipe its legacy code page, where CMake and Ninja expect UTF-8."""
    for stream in (sys.stdout, sys.stderr):
        if sys.platform == "win32" and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def is_terminal(stream: TextIO | None) -> bool:
    return bool(stream and stream.isatty())


def paint(text: str, colour: str, stream: TextIO | None = None) -> str:
    if not is_terminal(stream or sys.stdout) or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m"


def say(text: str, end: str = "\n") -> None:
    """Write to standard output."""
    try:
        _write(sys.stdout, text + end)
    except OSError as error:
        raise StreamError(error) from None


def note(text: str, end: str = "\n") -> None:
    """Write to standard error. If that fails, there is nowhere left to say so."""
    with suppress(OSError):
        _write(sys.stderr, text + end)


def complain(text: str, severity: str = "error") -> None:
    note(f"{paint(severity + ':', severity, sys.stderr)} {text}")


def _write(stream: TextIO | None, text: str) -> None:
    """Write all the text at once, so that the lines of parallel tasks do not interleave."""
    if stream is None:  # it was closed before Python started
        raise OSError(0, "It is closed")
    encoding = getattr(stream, "encoding", None) or "utf-8"
    try:
        stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
        stream.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or the exit's flush fails too
        raise


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """Aligned columns under bold heads; those whose index is in `right` are flush right."""
    columns = zip(heads, *rows, strict=True)
    widths = [max(len(cell) for cell in cells if len(cell) <= _MAX_COLUMN) for cells in columns]
    layout = "  ".join(f"{{:{'>' if i in right else '<'}{w}}}" for i, w in enumerate(widths))
    first, *rest = (layout.format(*row).rstrip() for row in (heads, *rows))
    return "\n".join([paint(first, "bold"), *rest])


def brief(items: Iterable[str], shown: int = 3) -> str:
    """List the first few items, and count the rest."""
    items = list(items)
    rest = f" and {len(items) - shown} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + rest


def bar(share: float, width: int) -> str:
    filled = round(min(share, 1) * width)
    return f"[{'#' * filled}{'.' * (width - filled)}]"

"""Text for people. Colour appears only on a terminal."""

import os
import sys
from collections.abc import Collection, Iterable, Sequence
from typing import TextIO

INTERRUPTED = 130  # the exit status that shells expect after Ctrl-C
_COLOURS = {"bold": 1, "dim": 2, "error": 31, "good": 32, "warning": 33}


def paint(text: str, colour: str, stream: TextIO | None = None) -> str:
    if not (stream or sys.stdout).isatty() or os.environ.get("NO_COLOR"):
        return text
    return f"\x1b[{_COLOURS[colour]}m{text}\x1b[0m"


def say(text: str, stream: TextIO | None = None) -> None:
    """One whole line at once, so that parallel tasks do not interleave."""
    encoding = getattr(stream or sys.stdout, "encoding", None) or "utf-8"
    line = f"{text}\n".encode(encoding, "backslashreplace").decode(encoding)
    print(line, end="", file=stream, flush=True)


def complain(text: str, severity: str = "error") -> None:
    say(f"{paint(severity + ':', severity, sys.stderr)} {text}", sys.stderr)


def table(heads: Sequence[str], rows: Sequence[Sequence[str]], right: Collection[int] = ()) -> str:
    """Aligned columns under bold heads; those whose index is in `right` are flush right."""
    widths = [max(map(len, column)) for column in zip(heads, *rows, strict=True)]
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

"""What `bakein inspect` shows of a kernel: its size and its includes, but none of its text."""

from typing import Any

from ...core.files import Files
from ...core.kernels.languages import BY_SUFFIX
from ...core.sizes import human_size
from ..console import table


def recognises(files: Files, path: str) -> bool:
    return path.lower().endswith((".h", *(f".{suffix}" for suffix in BY_SUFFIX)))


def as_json(files: Files, path: str) -> dict[str, Any]:
    from ...core.kernels.includes import Library

    parts = Library(files, (), "minified").source(path).parts
    return {
        "bytes": len(files.read(path)),
        "minified_bytes": sum(len(part) for part in parts if isinstance(part, bytes)),
        "includes": [{"line": p.line, "name": p.spelling} for p in parts if isinstance(p, tuple)],
    }


def as_text(files: Files, path: str) -> str:
    kernel = as_json(files, path)
    rows = [(str(each["line"]), ascii(each["name"])[1:-1]) for each in kernel["includes"]]
    sizes = f"{human_size(kernel['bytes'])}; {human_size(kernel['minified_bytes'])} minified"
    return f"{table(['line', 'includes'], rows, right=[0])}\n{sizes}" if rows else sizes

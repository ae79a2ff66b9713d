"""Picks the module that writes a format. Each streams, and equal tensors give equal bytes."""

import posixpath
from collections.abc import Iterator, Sequence
from importlib import import_module
from typing import Any

from ..errors import UserError, suggestion
from ..files import Bytes
from ..output import write_file
from .limits import check_names, check_usable
from .tensor import Tensor

# A format's name, which is also its suffix, and its module.
WRITERS = {
    "safetensors": ".formats.safetensors",
    "npz": ".formats.npz_writer",
    "npy": ".formats.npy",
    "txt": ".text.printer",
    "raw": ".raw",
}


def format_named_by(path: str) -> str | None:
    suffix = posixpath.splitext(path)[1][1:].lower()
    return "raw" if suffix == "bin" else suffix if suffix in WRITERS else None


def encode(tensors: Sequence[Tensor], format: str, **options: Any) -> Iterator[Bytes]:
    """Yield a file's bytes. A type or a tensor that the format cannot hold is an error."""
    if format not in WRITERS:
        raise UserError(f"unknown format {format!r}; {suggestion(format, WRITERS)}")
    check_names(tensors)
    for tensor in tensors:
        check_usable(tensor)
    yield from import_module(WRITERS[format], __package__).write(tensors, **options)


def write_tensors(path: str, tensors: Sequence[Tensor], **options: Any) -> None:
    """Replace the file, in the format that its suffix names. Only `.txt` has an option: `style`."""
    if not (format := format_named_by(path)):
        raise UserError(f"has an unknown suffix; {suggestion('', WRITERS)}", path)
    write_file(path, encode(tensors, format, **options))

"""MACE's kernel map as C++. The bytes are strings, which compile fast and need no stack."""

from collections.abc import Iterator, Sequence

from ..kernels.mace import Entry, Layout
from .byte_strings import string_rows


def mace_source(entries: Sequence[Entry], layout: Layout) -> Iterator[bytes]:
    from .render import render

    rows = [string_rows(entry.stored) for entry in entries]
    yield render("kernels/mace.cc.j2", entries=list(zip(entries, rows, strict=True)), layout=layout)


def mace_header(layout: Layout) -> Iterator[bytes]:
    from .render import render

    yield render("kernels/mace.h.j2", layout=layout)

"""MACE's kernel map as C++. The bytes are strings, which compile fast and need no stack."""

from collections.abc import Iterator, Sequence
from functools import partial

from ..digests import digest_chunks
from ..emit.assets import Asset, StoredAsset
from ..emit.byte_strings import row_shape, string_rows
from ..output import Output
from .kernels import Entry, Layout, xor


def mace_outputs(target: str, entries: Sequence[Entry], layout: Layout) -> Iterator[Output]:
    def fill(template: str) -> Iterator[bytes]:
        from ..emit.render import render

        yield render(template, entries=entries, layout=layout, string_rows=string_rows)

    if layout != "mace-0.11":
        yield Output(f"{target}.h", partial(fill, "mace/kernels.h.j2"), "options alone")
    outline = ascii([(e.name, len(e.stored), e.headers, e.hash) for e in entries]).encode()
    fingerprint = digest_chunks([outline, *(entry.stored for entry in entries)])
    yield Output(f"{target}.cc", partial(fill, "mace/kernels.cc.j2"), fingerprint)


def stored_entry(entry: Entry, xor_key: bytes) -> StoredAsset:
    """Return the entry as it lies in a binary, where a NUL follows each row."""
    height, width = row_shape(len(entry.stored))
    rows = [entry.stored[row * width : (row + 1) * width] for row in range(height)]
    data = b"".join([row.ljust(width + 1, b"\0") for row in rows])
    asset = Asset.of(entry.name, xor(entry.stored, xor_key))
    return StoredAsset(asset, len(data), lambda: (data,), alignment=1)

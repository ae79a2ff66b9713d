"""An archive: the assets of one shard as a single array, which `templates/sets/reader.c.j2` reads.

It holds no pointer, so every encoding can store it and it needs no relocation. Numbers are
little-endian and have 32 bits.

    the archive's size; the number of entries
    for each entry: the offset and the size of its head; the offset and the size of its data
    the heads
    the data

A head holds the asset's size; that size less its shared pieces; the number of those; the asset's
hash and a NUL; each piece's offset in the rest and its hash; and the name and a NUL. The data is
the asset less its pieces, packed with the head as associated data.
A piece is an entry with no name.

A tag of 16 bytes follows the archive and identifies it. The reader never looks at it, but a payload
is named by it, and so can be recognised as ours.
"""

import struct
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..ctext import name_bytes
from ..digests import Bytes, digest_chunks
from ..errors import UserError
from ..pack.packer import Packed, Packer
from .assets import Asset

_MAX_BYTES = (1 << 32) - 1
START = struct.Struct("<II")
EXTENTS = struct.Struct("<IIII")
_HEAD = struct.Struct("<III33s")
_INSERT = struct.Struct("<I32s")
_TAG_BYTES = 16


class Entry(NamedTuple):
    head: bytes
    data: Packed


def pack_entry(asset: Asset, packer: Packer, hashed: bool, shared: Mapping[bytes, str]) -> Entry:
    """Pack an asset, leaving out those of its pieces that `shared` has a hash for."""
    _check_size(asset.size, repr(asset.name))
    content_hash = packer.hash(asset.chunks()) if hashed else ""
    size, chunks, inserts = asset.size, asset.chunks, []
    if asset.pieces:
        own = bytearray()
        for text, is_shared in asset.pieces:
            if is_shared and text in shared:
                inserts.append(_INSERT.pack(len(own), shared[text].encode()))
            else:
                own += text
        size, chunks = len(own), lambda: (own,)
    start = _HEAD.pack(asset.size, size, len(inserts), content_hash.encode())
    head = b"".join([start, *inserts, name_bytes(asset.name), b"\0"])
    return Entry(head, packer.pack(head, size, chunks))


def name_in(head: bytes) -> bytes | None:
    """Return the name in an entry's head, or None if these bytes are not a head."""
    if len(head) <= _HEAD.size or head[-1] or head[_HEAD.size - 1]:
        return None
    name_at = _HEAD.size + _INSERT.size * _HEAD.unpack_from(head)[2]
    return head[name_at:-1] if name_at < len(head) else None


class Summary(NamedTuple):
    """What a build needs to know of an archive that it does not have to write."""

    size: int  # with the tag
    tag: str  # identifies its bytes, and is known without a pass over them
    data_sizes: list[int]


class Archive:
    def __init__(self, entries: Sequence[Entry], alignment: int, nul: bool) -> None:
        """Each entry's data starts at a multiple of `alignment`. With `nul`, a NUL follows it."""
        self.entries = entries
        head_at = START.size + EXTENTS.size * len(entries)
        end = head_at + sum([len(entry.head) for entry in entries])
        rows: list[tuple[int, int, int, int]] = []
        self._gaps: list[int] = []
        for head, data in entries:
            self._gaps.append(-end % alignment)
            end += self._gaps[-1]
            rows.append((head_at, len(head), end, data.stored_size))
            head_at, end = head_at + len(head), end + data.stored_size + nul
        _check_size(end, "a shard")
        self._ending = b"\0" * nul
        directory = [START.pack(end, len(entries)), *(EXTENTS.pack(*row) for row in rows)]
        self._start = b"".join([*directory, *(entry.head for entry in entries)])
        tag = digest_chunks([self._start, *(entry.data.tag for entry in entries)])
        self.summary = Summary(end + _TAG_BYTES, tag, [entry.data.stored_size for entry in entries])

    def chunks(self) -> Iterator[Bytes]:
        yield self._start
        for gap, entry in zip(self._gaps, self.entries, strict=True):
            yield bytes(gap)
            yield from entry.data.chunks()
            yield self._ending
        yield bytes.fromhex(self.summary.tag)


def _check_size(size: int, subject: str) -> None:
    if size > _MAX_BYTES:
        raise UserError(f"{subject} takes 4 GiB or more, which is too large to bake; split it")

"""Packs a catalog's assets into an archive for each shard, redoing only what an edit touches."""

import json
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from ..ctext import name_bytes
from ..digests import digest
from ..files import Files
from ..pack.packer import Packer, input_changed
from ..steps import step_key
from .archive import Archive, Entry, Summary, pack_entry
from .assets import Asset, Catalog, Members, StoredAsset
from .shards import default_shards, map_shards, shard_of
from .storage import Storage

_MIN_SHARED_BYTES = 128  # a shorter piece costs less to repeat than to share
# A shard is packed in memory, where watch keeps each of its assets, if it or its catalog is small.
_SMALL_SHARD_BYTES, _SMALL_CATALOG_BYTES = 1 << 20, 4 << 20
_SURVEY_GROUPS = 16  # the catalog is surveyed in groups, so that an edit recounts few assets


class Contents(NamedTuple):
    """What a kind needs its archives to hold."""

    hashes: bool = False  # for NAME_hash
    nul: bool = False  # after each asset that is not packed


class Split(NamedTuple):
    """Which assets each shard holds."""

    shards: list[Members]
    positions: list[int]  # in the order of the names: slot * len(shards) + shard
    digest: str


class Shard(NamedTuple):
    assets: list[Asset]  # its members, then the shared pieces that it holds
    piece_count: int
    archive: Callable[[], Archive]
    summary: Summary


class _Group(NamedTuple):
    """A shard's assets. If they are small, they come already packed."""

    assets: list[Asset]
    piece_count: int
    shard: Shard | None


class Archiver:
    def __init__(
        self, catalog: Catalog, contents: Contents, storage: Storage, files: Files
    ) -> None:
        self._catalog, self._contents, self._storage = catalog, contents, storage
        self._memo, self._steps = catalog.memo, files.steps
        key = files.key(storage.key_file, storage.key_env) if storage.encrypted else None
        compressor = files.library("deflate") if storage.compressed else None
        self._packer = Packer(key, storage.compressed, files.steps, compressor)
        self._packing = self._packer.fingerprint()  # changes with the key and the compressor
        self._alignment = 1 if storage.packed else storage.align
        self._nul = contents.nul and not storage.packed
        self._total_bytes, pieces = self._survey()
        self._piece_hashes = {text: self._piece_hash(text) for text in pieces}

    def split(self, shard_bytes: int) -> Split:
        """Return the shards' members. Unless their number is set, each gets about this much."""
        return self._split(self._storage.shards or default_shards(self._total_bytes, shard_bytes))

    def shards(self, split: Split) -> list[Shard]:
        pieces: list[list[bytes]] = [[] for _ in split.shards]
        for text, piece_hash in sorted(self._piece_hashes.items(), key=lambda item: item[1]):
            pieces[int(piece_hash[:3], 16) % len(pieces)].append(text)  # as the reader does
        groups = [
            self._memo(("group", self._packing, *held), partial(self._group, *held))
            for held in zip(split.shards, map(tuple, pieces), strict=True)
        ]
        large = [group for group in groups if not group.shard]
        packed = iter(map_shards(self._large_shard, large, self._total_bytes, len(split.positions)))
        return [group.shard or next(packed) for group in groups]

    def stored(self, shard: Shard) -> Iterator[StoredAsset]:
        member_count = len(shard.assets) - shard.piece_count
        for slot, size in enumerate(shard.summary.data_sizes):
            asset, shared = shard.assets[slot], slot >= member_count
            if shared:
                asset = asset._replace(name=self._packer.hash(asset.chunks()))
            chunks = partial(lambda slot: shard.archive().entries[slot].data.chunks(), slot)
            head = partial(lambda slot: shard.archive().entries[slot].head, slot)
            yield StoredAsset(asset, size, chunks, self._alignment, shared, b"\0" * self._nul, head)

    def _split(self, count: int) -> Split:
        members = self._catalog.members
        return self._memo(("split", count, members), partial(_split, members, count))

    def _survey(self) -> tuple[int, set[bytes]]:
        """Return the catalog's size, with each shared piece counted once, and those pieces."""
        groups = self._split(_SURVEY_GROUPS).shards
        found = [self._memo(("survey", each), partial(self._survey_group, each)) for each in groups]
        pieces = set[bytes]().union(*(pieces for _, pieces in found))
        return sum(size for size, _ in found) + sum(map(len, pieces)), pieces

    def _survey_group(self, members: Members) -> tuple[int, set[bytes]]:
        assets = [self._load(member) for member in members]
        pieces = [text for asset in assets for text in self._shared_pieces(asset)]
        return sum(asset.size for asset in assets) - sum(map(len, pieces)), set(pieces)

    def _shared_pieces(self, asset: Asset) -> list[bytes]:
        if not self._storage.packed:  # NAME_data needs each asset whole
            return []
        return [text for text, shared in asset.pieces if shared and len(text) >= _MIN_SHARED_BYTES]

    def _piece_hash(self, text: bytes) -> str:
        return self._memo(("piece hash", self._packing, text), lambda: self._packer.hash([text]))

    def _load(self, member: tuple[str, str]) -> Asset:
        return self._memo(("asset", member), lambda: self._catalog.load(*member))

    def _group(self, members: Members, pieces: tuple[bytes, ...]) -> _Group:
        assets = [*map(self._load, members), *(Asset.of("", text) for text in pieces)]
        repeats = [len(text) for asset in assets for text in self._shared_pieces(asset)]
        size = sum(asset.size for asset in assets) - sum(repeats)
        if size >= _SMALL_SHARD_BYTES and self._total_bytes >= _SMALL_CATALOG_BYTES:
            return _Group(assets, len(pieces), None)
        archive = self._archive([self._remembered_entry(asset) for asset in assets])
        shard = Shard(assets, len(pieces), lambda: archive, archive.summary)
        return _Group(assets, len(pieces), shard)

    def _remembered_entry(self, asset: Asset) -> Entry:
        name = ("entry", self._packing, asset.name, asset.digest)
        return self._memo(name, partial(self._pack, asset))

    def _large_shard(self, group: _Group) -> Shard:
        """Return a shard that is packed only if its summary is not kept, or it must be written."""
        pack = cache(lambda: self._archive([self._pack(asset) for asset in group.assets]))
        settings = self._packing, self._contents, self._alignment
        key = step_key("archive", settings, [(asset.name, asset.digest) for asset in group.assets])

        def summarise() -> bytes:
            return json.dumps(pack().summary).encode()

        summary = Summary(*json.loads(bytes(self._steps.run(key, summarise))))

        def archive() -> Archive:
            if pack().summary.tag != summary.tag:  # a mapped file changed after it was digested
                self._steps.put(key, [summarise()])
                raise input_changed()
            return pack()

        return Shard(group.assets, group.piece_count, archive, summary)

    def _pack(self, asset: Asset) -> Entry:
        return pack_entry(asset, self._packer, self._contents.hashes, self._piece_hashes)

    def _archive(self, entries: list[Entry]) -> Archive:
        return Archive(entries, self._alignment, self._nul)


def _split(members: Members, count: int) -> Split:
    ordered = sorted(members, key=lambda member: name_bytes(member[0]))
    shards: list[list[tuple[str, str]]] = [[] for _ in range(count)]
    positions: list[int] = []
    for member in ordered:
        shard = shard_of(member[0], count)
        positions.append(len(shards[shard]) * count + shard)
        shards[shard].append(member)
    return Split(list(map(tuple, shards)), positions, digest(f"{count} {positions}".encode()))

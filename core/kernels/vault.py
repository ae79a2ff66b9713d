"""A target's sealed kernels, by shard. Under watch, an edit redoes only what it touches."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ..digests import digest
from ..emit.shards import default_shards, shard_of
from .cipher import Cipher, Message, Sealed, seal_kernel
from .includes import Library
from .names import Kernels

BYTES_PER_SHARD = 256 << 10
_SIZING_SHARDS = 16  # the total is summed over these, so that an edit recounts few kernels


class Shard(NamedTuple):
    kernels: tuple[Sealed, ...]
    pieces: tuple[Message, ...]  # those stored here, for the kernels of any shard
    fingerprint: str
    size: int


class _Group(NamedTuple):
    kernels: tuple[Sealed, ...]
    pieces: dict[bytes, Message]  # those that these kernels use, by tag
    tags: bytes
    size: int  # pieces aside


@dataclass(frozen=True)
class Vault:
    library: Library
    kernels: Kernels
    new_cipher: Callable[[], Cipher]

    def shards(self, count: int | None) -> list[Shard]:
        groups = self._groups(count or self._default_count())
        stored: list[list[Message]] = [[] for _ in groups]
        for tag, piece in sorted(_pieces(groups).items()):
            stored[int.from_bytes(tag) % len(groups)].append(piece)
        return [
            Shard(
                group.kernels,
                tuple(pieces),
                digest(group.tags + b"".join([piece.tag for piece in pieces])),
                group.size + sum([piece.size for piece in pieces]),
            )
            for group, pieces in zip(groups, stored, strict=True)
        ]

    def _default_count(self) -> int:
        groups = self._groups(_SIZING_SHARDS)
        shared = sum(piece.size for piece in _pieces(groups).values())
        return default_shards(shared + sum(group.size for group in groups), BYTES_PER_SHARD)

    def _groups(self, count: int) -> list[_Group]:
        memo = self.library.files.memo
        members = memo(("members", count, self.kernels), lambda: _split(self.kernels, count))
        return [memo(("group", each), lambda each=each: self._group(each)) for each in members]

    def _group(self, members: Kernels) -> _Group:
        memo = self.library.files.memo
        kernels = tuple(
            memo(("sealed", each), lambda each=each: self._seal(*each)) for each in members
        )
        pieces = {piece.tag: piece for kernel in kernels for _, piece in kernel.inserts}
        tags = b"".join(kernel.own.tag for kernel in kernels)
        return _Group(kernels, pieces, tags, sum(kernel.own.size for kernel in kernels))

    def _seal(self, name: str, path: str) -> Sealed:
        pieces = self.library.expand(self.library.source(path))
        return seal_kernel(name, pieces, self._cipher(), self._seal_shared)

    def _seal_shared(self, text: bytes) -> Message:
        return self.library.files.memo(("piece", text), lambda: self._cipher().seal(text))

    def _cipher(self) -> Cipher:
        return self.library.files.memo("cipher", self.new_cipher)


def _split(kernels: Kernels, count: int) -> list[Kernels]:
    members: list[list[tuple[str, str]]] = [[] for _ in range(count)]
    for kernel in kernels:
        members[shard_of(kernel[0], count)].append(kernel)
    return [tuple(each) for each in members]


def _pieces(groups: list[_Group]) -> dict[bytes, Message]:
    pieces: dict[bytes, Message] = {}
    for group in groups:
        pieces |= group.pieces
    return pieces

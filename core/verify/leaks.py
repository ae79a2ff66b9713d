"""Looks for the plaintext of encrypted assets, and for keys. It reports offsets, never bytes."""

import base64
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..digests import Bytes
from .expected import Expected
from .probes import (
    Probe,
    best_probe,
    is_distinctive,
    joined,
    offsets_of,
    offsets_of_part,
    part_spacing,
    parts_of,
    short_probe,
)
from .search import PROBE_BYTES, Hits, Index, ShortIndex, occurrences
from .spans import Remainder, Spans

# Binary files of one format have longer stretches in common than texts do.
_TEXT_PART_BYTES, _BINARY_PART_BYTES = 64, 256
_BLOCK_BYTES = 1 << 18
_NEARBY = 512  # a compiler loads all the words of a key within this many bytes of code
_MAX_KEY_OFFSETS = 1000


class Leak(NamedTuple):
    task: str
    name: str | None  # None for the key
    offset: int


class _Piece(NamedTuple):
    """Bytes that show that an asset leaked: a part of it, or all of a short or sparse one."""

    owner: tuple[str, str]  # the task, and the asset's name
    data: Bytes
    probe: Probe


class LeakFinder:
    def __init__(self, targets: Sequence[Expected]) -> None:
        self._keys = {target.task: target.key for target in targets if target.key}
        self._spellings = {key: _spellings(key) for key in self._keys.values()}
        self._pieces: dict[bytes, list[_Piece]] = {}  # by probe
        for target in targets:
            for piece in _pieces(target):
                self._pieces.setdefault(piece.probe.data, []).append(piece)
        spelled = [text[:PROBE_BYTES] for texts in self._spellings.values() for text in texts]
        self._index = Index(p for p in [*self._pieces, *spelled] if len(p) == PROBE_BYTES)
        self._short_index = ShortIndex(p for p in self._pieces if len(p) < PROBE_BYTES)

    def leaks(self, data: memoryview, ciphertext: Spans) -> list[Leak]:
        """Return the leaks in the data. The `ciphertext` spans need no search, and are skipped."""
        if not self._pieces and not self._keys:
            return []
        if not ciphertext:
            return list(self._leaks(data))
        rest = Remainder(data, ciphertext)
        leaks = self._leaks(memoryview(rest.data))
        return [leak._replace(offset=rest.offset_in_file(leak.offset, 1)) for leak in leaks]

    def _leaks(self, data: memoryview) -> Iterator[Leak]:
        hits, found = self._index.scan(data), {}
        for each in hits, self._short_index.scan(data):
            for piece in (piece for probe in each.slots for piece in self._pieces.get(probe, ())):
                if piece.owner not in found:
                    for offset in islice(offsets_of(piece.data, piece.probe, data, each), 1):
                        found[piece.owner] = offset
        yield from (Leak(task, name, offset) for (task, name), offset in sorted(found.items()))
        offsets = {key: self._key_offset(key, data, hits) for key in self._spellings}
        for task, key in self._keys.items():
            if (offset := offsets[key]) is not None:
                yield Leak(task, None, offset)

    def _key_offset(self, key: bytes, data: memoryview, hits: Hits) -> int | None:
        for text in self._spellings[key]:
            if (offset := next(offsets_of_part(text, data, hits), None)) is not None:
                return offset
        return _scattered_key(key, data)


def _pieces(target: Expected) -> Iterator[_Piece]:
    spacing = part_spacing(sum(asset.size for asset in target.secrets))
    for asset in target.secrets:
        if not is_distinctive(data := joined(asset.chunks())):
            continue
        owner = target.task, asset.name
        size = _BINARY_PART_BYTES if b"\0" in bytes(data[:4096]) else _TEXT_PART_BYTES
        if parts := dict.fromkeys(parts_of(data, size, spacing)):
            yield from (_Piece(owner, part, Probe(part[:PROBE_BYTES], 0)) for part in parts)
        elif probe := best_probe(data) or short_probe(bytes(data[:PROBE_BYTES])):
            yield _Piece(owner, data, probe)


def _spellings(key: bytes) -> list[bytes]:
    """Return the key as raw bytes, and as the texts that people write it in."""
    texts = [base64.b64encode(key).decode().rstrip("=")]
    for digits in ([f"{byte:02x}" for byte in key], [f"{byte:02X}" for byte in key]):
        for half in (digits[:16], digits[16:]):  # a line may end between the halves
            texts += [separator.join(half) for separator in ("", " ", ":", "\\x", ",0x")]
        texts.append(", 0x".join(digits[:8]))
    return [key, *(text.encode(codec) for text in texts for codec in ("ascii", "utf-16-le"))]


def _scattered_key(key: bytes, data: memoryview) -> int | None:
    """Find a key that a compiler has split into constants, or into the operands of instructions."""
    words = [key[at : at + 4] for at in range(0, len(key), 4)]
    for start in range(0, len(data), _BLOCK_BYTES):
        block = bytes(data[start : start + _BLOCK_BYTES + 2 * _NEARBY])
        for at in islice(occurrences(block, words[0]), _MAX_KEY_OFFSETS):
            nearby = block[max(at - _NEARBY, 0) : at + _NEARBY]
            if block.startswith(key[:16], at) or all(word in nearby for word in words):
                return start + at
    return None

"""Looks for the plaintext of encrypted assets, and for keys. It reports places, and never bytes."""

import base64
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from ..emit.assets import Asset
from .expected import Expected
from .probes import best_probe, is_distinctive, joined, part_spacing, parts_of, places_of_part
from .search import PROBE_BYTES, Hits, Index, holds, occurrences

# Binary files of one format have longer stretches in common than texts do.
_TEXT_PART_BYTES, _BINARY_PART_BYTES = 64, 256
_BLOCK_BYTES = 1 << 18
_NEARBY = 512  # bytes of code within which a compiler loads all the words of a key
_MAX_KEY_PLACES = 1000


class Leak(NamedTuple):
    task: str
    name: str | None  # None for the key
    offset: int


class _Secret(NamedTuple):
    task: str
    asset: Asset
    parts: list[bytes]  # any one of them is a leak
    probe: bytes | None  # of the whole, if it has no parts
    probe_offset: int


class LeakFinder:
    def __init__(self, targets: Sequence[Expected]) -> None:
        self._keys = {target.task: target.key for target in targets if target.key}
        self._secrets = [secret for target in targets for secret in _secrets(target)]
        self._spellings = {key: _spellings(key) for key in self._keys.values()}
        self._owners: dict[bytes, list[tuple[int, bytes | None]]] = {}
        for number, secret in enumerate(self._secrets):
            for part in dict.fromkeys(secret.parts):
                self._owners.setdefault(part[:PROBE_BYTES], []).append((number, part))
            if secret.probe:
                self._owners.setdefault(secret.probe, []).append((number, None))
        self._short = [s for s in self._secrets if not s.parts and not s.probe]
        spelled = [text[:PROBE_BYTES] for texts in self._spellings.values() for text in texts]
        self._index = Index([*self._owners, *spelled])

    def leaks(self, data: memoryview) -> Iterator[Leak]:
        if not self._secrets and not self._keys:
            return
        hits = self._index.scan(data)
        yield from self._plaintext(data, hits)
        places = {key: self._key_offset(key, data, hits) for key in self._spellings}
        for task, key in self._keys.items():
            if (offset := places[key]) is not None:
                yield Leak(task, None, offset)

    def _plaintext(self, data: memoryview, hits: Hits) -> Iterator[Leak]:
        found: dict[int, int] = {}
        for probe in hits.slots:
            for number, part in self._owners.get(probe, ()):
                if number not in found:
                    secret = self._secrets[number]
                    places = (
                        places_of_part(part, data, hits) if part else _places(secret, data, hits)
                    )
                    if (offset := next(places, None)) is not None:
                        found[number] = offset
        for number, offset in sorted(found.items()):
            yield Leak(self._secrets[number].task, self._secrets[number].asset.name, offset)
        texts = [bytes(joined(secret.asset.chunks())) for secret in self._short]
        offsets = _find_short(data, texts)
        for secret, text in zip(self._short, texts, strict=True):
            if text in offsets:
                yield Leak(secret.task, secret.asset.name, offsets[text])

    def _key_offset(self, key: bytes, data: memoryview, hits: Hits) -> int | None:
        for text in self._spellings[key]:
            if (offset := next(places_of_part(text, data, hits), None)) is not None:
                return offset
        return _scattered_key(key, data)


def _secrets(target: Expected) -> Iterator[_Secret]:
    spacing = part_spacing(sum(asset.size for asset in target.secrets))
    for asset in target.secrets:
        if is_distinctive(data := joined(asset.chunks())):
            size = _BINARY_PART_BYTES if b"\0" in bytes(data[:4096]) else _TEXT_PART_BYTES
            parts = parts_of(data, size, spacing)
            probe = None if parts else best_probe(data)
            yield _Secret(target.task, asset, parts, *(probe or (None, 0)))


def _places(secret: _Secret, data: memoryview, hits: Hits) -> Iterator[int]:
    assert secret.probe
    whole = joined(secret.asset.chunks())
    starts = (hit - secret.probe_offset for hit in hits.offsets(secret.probe))
    return (start for start in starts if holds(data, start, whole))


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
    for start, block in _blocks(data):
        for at in islice(occurrences(block, words[0]), _MAX_KEY_PLACES):
            nearby = block[max(at - _NEARBY, 0) : at + _NEARBY]
            if block.startswith(key[:16], at) or all(word in nearby for word in words):
                return start + at
    return None


def _find_short(data: memoryview, texts: Sequence[bytes]) -> dict[bytes, int]:
    """Return a place of each text that the data holds. The texts are too short for a probe."""
    found: dict[bytes, int] = {}
    for start, block in _blocks(data) if texts else ():
        found |= {text: start + at for text in texts if (at := block.find(text)) >= 0}
    return found


def _blocks(data: memoryview) -> Iterator[tuple[int, bytes]]:
    """Yield copies of the data's blocks, which overlap."""
    for start in range(0, len(data), _BLOCK_BYTES):
        yield start, bytes(data[start : start + _BLOCK_BYTES + 2 * _NEARBY])

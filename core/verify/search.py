"""Finds many short byte strings, called probes, in one pass over a file.

The pass hashes 24 bytes at every eighth offset of the file. Each probe is indexed at eight
successive offsets, so wherever it lies in the file, one of the eight is an offset that is hashed.
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import NDArray

from ..digests import Bytes

PROBE_BYTES, SHORT_PROBE_BYTES = 32, 4
_WORD = 8
_FACTORS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)
_BLOCK_HASHES = 1 << 15  # so that a block and its hashes stay in the processor's cache
_MAX_HITS = 4096  # further hits of one hash are dropped, so that repeats cannot fill the memory
_COMPARED_BYTES = 1 << 18


class Index:
    """Finds probes of PROBE_BYTES."""

    _STRIDE = _WORD

    def __init__(self, probes: Iterable[bytes]) -> None:
        self.probes = list(dict.fromkeys(probes))
        hashes = self._probe_hashes(b"".join(self.probes))
        self.hashes, slots = np.unique(hashes.ravel(), return_inverse=True)
        self.slots = slots.reshape(-1, self._STRIDE)  # for each probe and shift, its hash's slot
        bits = min(max(len(self.hashes).bit_length() + 6, 16), 25)
        self._shift = np.uint64(64 - bits)
        self._filter = np.zeros(1 << bits, np.bool_)
        self._filter[self.hashes >> self._shift] = True

    def scan(self, data: memoryview) -> "Hits":
        counts = np.zeros(len(self.hashes), np.intp)
        slots, offsets = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        for start in range(0, len(data) if self.probes else 0, _BLOCK_HASHES * self._STRIDE):
            hashes = self._block_hashes(data[start:])
            maybe = np.flatnonzero(self._filter.take((hashes >> self._shift).view(np.int64)))
            slot = np.searchsorted(self.hashes[:-1], hashes[maybe])
            hit = (self.hashes[slot] == hashes[maybe]) & (counts[slot] < _MAX_HITS)
            np.add.at(counts, slot[hit], 1)
            slots.append(slot[hit])
            offsets.append(start + maybe[hit] * self._STRIDE)
        return Hits(self, counts, np.concatenate(offsets)[np.argsort(np.concatenate(slots))])

    def _probe_hashes(self, probes: bytes) -> NDArray[np.uint64]:
        rows = np.frombuffer(probes, np.uint8).reshape(-1, PROBE_BYTES)
        shifted = [rows[:, at : at + 3 * _WORD].copy().view("<u8") for at in range(_WORD)]
        return np.stack([_hash(*words.T) for words in shifted], axis=1)

    def _block_hashes(self, data: memoryview) -> NDArray[np.uint64]:
        words = np.frombuffer(data, "<u8", min(len(data) // _WORD, _BLOCK_HASHES + 2))
        return _hash(words[:-2], words[1:-1], words[2:])


class ShortIndex(Index):
    """Finds probes of SHORT_PROBE_BYTES. It looks at every offset, and so takes longer."""

    _STRIDE = 1

    def _probe_hashes(self, probes: bytes) -> NDArray[np.uint64]:
        return np.frombuffer(probes, "<u4").astype(np.uint64) * _FACTORS[0]

    def _block_hashes(self, data: memoryview) -> NDArray[np.uint64]:
        count = min(max(len(data) - SHORT_PROBE_BYTES + 1, 0), _BLOCK_HASHES)
        return np.ndarray((count,), "<u4", data, strides=(1,)).astype(np.uint64) * _FACTORS[0]


class Hits:
    """Where the probes may be in one file. The caller compares the bytes."""

    def __init__(self, index: Index, counts: NDArray[np.intp], offsets: NDArray[np.intp]) -> None:
        self._counts, self._ends, self._offsets = counts, np.cumsum(counts), offsets
        found = np.flatnonzero(counts[index.slots].any(axis=1)).tolist() if len(offsets) else []
        self.slots = {index.probes[row]: index.slots[row] for row in found}

    def offsets(self, probe: bytes) -> Iterator[int]:
        for shift, slot in enumerate(self.slots.get(probe, ())):
            if count := self._counts[slot]:
                end = self._ends[slot]
                yield from (np.sort(self._offsets[end - count : end]) - shift).tolist()

    def are_complete(self, probe: bytes) -> bool:
        """Whether `offsets` gives every occurrence of the probe."""
        return probe not in self.slots or self._counts[self.slots[probe]].max() < _MAX_HITS


def holds(data: memoryview, offset: int, wanted: Bytes) -> bool:
    """Whether the data has these bytes at this offset."""
    if not 0 <= offset <= len(data) - len(wanted):
        return False
    view, done, step = memoryview(wanted), 0, 256  # most mismatches show early
    while done < len(view):
        piece = view[done : done + step]
        if not bytes(data[offset + done : offset + done + len(piece)]).startswith(piece):
            return False
        done, step = done + step, min(16 * step, _COMPARED_BYTES)
    return True


def occurrences(data: bytes, wanted: bytes) -> Iterator[int]:
    offset = -1
    while (offset := data.find(wanted, offset + 1)) >= 0:
        yield offset


def _hash(*words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    total = words[0] * _FACTORS[0]
    total += words[1] * _FACTORS[1]
    total += words[2] * _FACTORS[2]
    return total

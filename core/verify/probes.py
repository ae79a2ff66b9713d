"""Chooses an asset's probes: short runs of its bytes that are unlikely to occur by chance."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from ..digests import Bytes
from .search import PROBE_BYTES, SHORT_PROBE_BYTES, Hits, holds

_PERIOD = 8  # a run of equal numbers of any type repeats after this many bytes
_MIN_VARIETY = 6
_MIN_DISTINCT_BYTES = 8
_BLOCK_BYTES = 1 << 20
_MIN_SPACING, _MAX_PARTS = 16, 1 << 16


class Probe(NamedTuple):
    data: bytes
    offset: int  # in its asset


def joined(chunks: Iterable[Bytes]) -> memoryview:
    """Join the chunks. A single chunk is not copied."""
    pieces = list(filter(len, chunks))
    return memoryview(pieces[0] if len(pieces) == 1 else b"".join(pieces)).cast("B")


def is_distinctive(data: memoryview) -> bool:
    """Whether a program is unlikely to hold these bytes by chance. Zeros, say, are likely."""
    if len(set(data[:PROBE_BYTES])) >= _MIN_DISTINCT_BYTES:
        return True
    return sum(int(np.count_nonzero(novel)) for _, novel in _novel_blocks(data)) >= _MIN_VARIETY


def best_probe(data: memoryview) -> Probe | None:
    """Return a varied stretch of the data, or None if it is too short or too repetitive."""
    if (last := len(data) - PROBE_BYTES) < 0:
        return None

    def at(offset: int) -> Probe:
        return Probe(bytes(data[offset : offset + PROBE_BYTES]), offset)

    # The middle goes first, since files of one format start and end alike.
    tried = [at(last * eighth // 8) for eighth in (4, 3, 5, 2, 6, 1, 7, 0, 8)]
    best = max(tried, key=lambda probe: len(set(probe.data)))
    if len(set(best.data)) >= _MIN_DISTINCT_BYTES:
        return best
    for start, novel in _novel_blocks(data):
        if novel.any():
            sums = np.add.reduceat(novel, np.arange(0, len(novel), _PERIOD), dtype=np.intp)
            return at(min(start + _PERIOD * int(np.convolve(sums, [1, 1], "same").argmax()), last))
    return None


def short_probe(data: bytes) -> Probe | None:
    """Return the most varied few bytes near the start, or None if the data is too short."""
    starts = range(min(len(data), PROBE_BYTES) - SHORT_PROBE_BYTES + 1)
    tried = (Probe(data[at : at + SHORT_PROBE_BYTES], at) for at in starts)
    return max(tried, key=lambda probe: len(set(probe.data)), default=None)


def part_spacing(total_bytes: int) -> int:
    """Return the distance between samples, which grows with the data to limit their number."""
    return max(_MIN_SPACING, total_bytes // _MAX_PARTS)


def parts_of(data: memoryview, size: int, spacing: int) -> list[bytes]:
    """Return stretches of `size` bytes from all over the data. Each starts with a varied probe."""
    if len(data) < size:
        return []
    windows = sliding_window_view(np.frombuffer(data, np.uint8), size)
    parts = np.concatenate([windows[::spacing], windows[-1:]])
    varied = np.count_nonzero(_novel(parts[:, :PROBE_BYTES]), axis=1) >= _MIN_VARIETY
    return parts[varied].view(f"V{size}").ravel().tolist()


def offsets_of(whole: Bytes, probe: Probe, data: memoryview, hits: Hits) -> Iterator[int]:
    starts = (hit - probe.offset for hit in hits.offsets(probe.data))
    return (start for start in starts if holds(data, start, whole))


def offsets_of_part(part: bytes, data: memoryview, hits: Hits) -> Iterator[int]:
    return offsets_of(part, Probe(part[:PROBE_BYTES], 0), data, hits)


def _novel_blocks(data: memoryview) -> Iterator[tuple[int, NDArray[np.bool_]]]:
    values = np.frombuffer(data, np.uint8)
    for start in range(0, len(values) - _PERIOD, _BLOCK_BYTES):
        yield start, _novel(values[start : start + _BLOCK_BYTES + _PERIOD])


def _novel(values: NDArray[np.uint8]) -> NDArray[np.bool_]:
    """Mark the bytes that are not zero, and differ from the byte _PERIOD places earlier."""
    later = values[..., _PERIOD:]
    return (later != values[..., :-_PERIOD]) & (later != 0)

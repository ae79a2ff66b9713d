"""The stretches of a binary that are known to be assets. They never overlap."""

from bisect import bisect_left, bisect_right, insort
from itertools import accumulate


class Spans:
    def __init__(self) -> None:
        self._spans: list[tuple[int, int]] = []

    def __bool__(self) -> bool:
        return bool(self._spans)

    def add(self, start: int, size: int) -> None:
        if size and not self.overlap(start, size):
            insort(self._spans, (start, start + size))

    def overlap(self, start: int, size: int) -> bool:
        index = bisect_left(self._spans, (start + size,))
        return index > 0 and self._spans[index - 1][1] > start

    def gaps(self, size: int) -> list[tuple[int, int]]:
        """Return the start and end of each stretch of a file of this size that is in no span."""
        starts, ends = [0, *(end for _, end in self._spans)], [*(s for s, _ in self._spans), size]
        return [(start, end) for start, end in zip(starts, ends, strict=True) if start < end]


class Remainder:
    """A copy of the bytes outside the spans, which is usually small enough to search often."""

    def __init__(self, data: memoryview, spans: Spans) -> None:
        # The short gaps go first, since small arrays lie between large ones.
        self._gaps = sorted(spans.gaps(len(data)), key=lambda gap: gap[1] - gap[0])
        self._starts = [0, *accumulate(end - start for start, end in self._gaps)]
        self.data = b"".join([data[start:end] for start, end in self._gaps])

    def offset_in_file(self, at: int, size: int) -> int | None:
        """Return where these bytes of the copy came from, or None if they cross a span."""
        index = bisect_right(self._starts, at) - 1
        if at + size > self._starts[index + 1]:
            return None
        return self._gaps[index][0] + at - self._starts[index]

"""Bytes that come in chunks, so that a large file is never in memory at once."""

from collections.abc import Callable, Iterable, Iterator

from .digests import Bytes

Chunks = Callable[[], Iterable[Bytes]]  # may be called often, on any thread, or never


def blocks(chunks: Iterable[Bytes], size: int) -> Iterator[Bytes]:
    """Yield the same bytes in blocks of exactly `size`, apart from the last."""
    held = bytearray()
    for chunk in filter(len, chunks):
        view = memoryview(chunk).cast("B")
        if held:
            missing = size - len(held)
            held += view[:missing]
            if len(held) < size:
                continue
            yield held
            view = view[missing:]
        whole = len(view) - len(view) % size
        for start in range(0, whole, size):
            yield view[start : start + size]
        held = bytearray(view[whole:])
    if held:
        yield held

"""The C file that defines arrays, for the encodings that differ only in their initialisers."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from ...allocation import keep_scratch_memory
from ...digests import Bytes
from ..arrays import Array
from ..render import render
from ..storage import Storage

_SECOND_THREAD_FROM = 16 << 20  # bytes in one array
_HOLE = "\0"  # marks where an initialiser goes in the rendered template; users' text is escaped


class Initialiser(NamedTuple):
    member: str  # of the array's union
    text: Iterable[Bytes]  # what goes between the member's braces


def c_source(
    prefix: str,
    arrays: Sequence[Array],
    storage: Storage,
    initialiser_of: Callable[[Array], Initialiser],
) -> Iterator[Bytes]:
    keep_scratch_memory()
    padding = Initialiser("values", [b"  0\n"])
    definitions = [(a, initialiser_of(a) if a.nbytes else padding) for a in arrays]
    first, *between = render(
        "arrays/source.c.j2",
        prefix=prefix,
        definitions=definitions,
        storage=storage,
        hole=_HOLE,
        members={each.member for _, each in definitions},
        ordered=any(each.member in ("text", "bytes") and a.unit > 1 for a, each in definitions),
        doubles=any(array.ctype == "double" for array in arrays),
    ).split(_HOLE.encode())
    yield first
    for (array, (_, text)), after in zip(definitions, between, strict=True):
        yield from _prefetched(iter(text)) if array.nbytes >= _SECOND_THREAD_FROM else text
        yield after


def _prefetched(chunks: Iterator[Bytes]) -> Iterator[Bytes]:
    """Yield the chunks, while a second thread formats the next few."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, chunks, None) for _ in range(4))
        while (chunk := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, chunks, None))
            yield chunk

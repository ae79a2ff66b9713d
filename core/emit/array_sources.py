"""The source files that define arrays, in each encoding, and the payloads that they name."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..allocation import keep_scratch_memory
from ..digests import digest, digest_chunks
from ..files import Bytes
from ..output import Output
from .arrays import Array, Style
from .shards import payload_file
from .string_rows import text_rows

MAX_AUTO_LITERAL = 1024  # bytes; compilers read strings ten times as fast as numbers
# The most bytes in a payload that holds several arrays. Sharing spares files, but clang loads the
# whole payload for each .incbin, and standard #embed cannot take a part of one.
_SHARED_PAYLOAD = {"asm": 4096, "embed": 0}
_TEXT_PER_BYTE = 5  # roughly
_AHEAD_FROM = 16 << 20  # bytes in one array
_HOLE = "\0"  # where bulk text goes into a rendered template; users' text is escaped

Places = dict[str, tuple[str, int]]  # by an array's name: its payload, and its offset there


class _Definition(NamedTuple):
    array: Array
    member: str  # of the union
    rows: Iterable[Bytes] = ()
    payload: str | None = None


def source_files(target: str, file: str, arrays: Sequence[Array], style: Style) -> list[Output]:
    """The source that defines these arrays, after its payloads. Only the hashing is done now."""
    layout = layout_digest(arrays)
    if style.encoding not in _SHARED_PAYLOAD:
        fingerprint = digest(f"{layout} {digest_chunks(_stored(arrays, style))}".encode())
        size = _TEXT_PER_BYTE * sum(array.nbytes for array in arrays)
        return [Output(file, lambda: _c(arrays, style, {}), fingerprint, size)]

    payloads: list[Output] = []
    places: Places = {}
    for group in _groups(arrays, _SHARED_PAYLOAD[style.encoding]):
        payloads.append(payload := _payload(target, group, style))
        offsets = accumulate((array.nbytes for array in group), initial=0)
        places |= {array.name: (payload.name, next(offsets)) for array in group}
    fingerprint = digest(f"{layout} {[payload.fingerprint for payload in payloads]}".encode())
    write = _assembly if style.encoding == "asm" else _c
    source = Output(file, lambda: write(arrays, style, places), fingerprint)
    return [*(payload for payload in payloads if payload.size), source]


def layout_digest(arrays: Sequence[Array]) -> str:
    """A digest of the arrays' names, types and shapes."""
    layout = [(a.symbol, a.tensor.name, a.tensor.dtype.name, a.tensor.shape) for a in arrays]
    return digest(ascii(layout).encode())


def rendered(template: str, **values: object) -> Iterator[bytes]:
    """A template of `templates/arrays`, filled in only when its bytes are asked for."""
    from .render import render

    yield render(f"arrays/{template}.j2", **values)


def _stored(arrays: Sequence[Array], style: Style) -> Iterator[Bytes]:
    return (piece for array in arrays for piece in array.stored(style.endian))


def _payload(target: str, arrays: Sequence[Array], style: Style) -> Output:
    content = digest_chunks(_stored(arrays, style))
    size = sum(array.nbytes for array in arrays)
    return Output(payload_file(target, content), lambda: _stored(arrays, style), content, size)


def _groups(arrays: Sequence[Array], most: int) -> list[list[Array]]:
    """The arrays, alone or in runs of at most `most` bytes."""
    groups: list[list[Array]] = []
    room = -1
    for array in arrays:
        if array.nbytes > room:
            groups.append([])
            room = most
        groups[-1].append(array)
        room -= array.nbytes
    return groups


def _assembly(arrays: Sequence[Array], style: Style, places: Places) -> Iterator[Bytes]:
    ordered = any(array.unit > 1 and array.nbytes for array in arrays)
    return rendered("source.S", arrays=arrays, places=places, style=style, ordered=ordered)


def _c(arrays: Sequence[Array], style: Style, places: Places) -> Iterator[Bytes]:
    keep_scratch_memory()
    definitions = [_define(array, style, places) for array in arrays]
    (text,) = rendered(
        "source.c",
        definitions=definitions,
        style=style,
        hole=_HOLE,
        members={definition.member for definition in definitions},
        ordered=any(d.member in ("text", "bytes") and d.array.unit > 1 for d in definitions),
        doubles=any(array.ctype == "double" for array in arrays),
    )
    first, *between = text.split(_HOLE.encode())
    yield first
    for definition, after in zip(definitions, between, strict=True):
        large = definition.array.nbytes >= _AHEAD_FROM
        yield from _ahead(iter(definition.rows)) if large else definition.rows
        yield after


def _define(array: Array, style: Style, places: Places) -> _Definition:
    if not array.nbytes:
        return _Definition(array, "values", [b"  0\n"])
    if places:
        return _Definition(array, "bytes", payload=places[array.name][0])
    small = style.encoding == "auto" and array.nbytes <= MAX_AUTO_LITERAL
    if small or style.encoding == "literal":
        from .literal_rows import literal_rows

        return _Definition(array, *literal_rows(array))
    return _Definition(array, "text", text_rows(array, style.endian))


def _ahead(chunks: Iterator[Bytes]) -> Iterator[Bytes]:
    """One array is one file, so it can use a second core only by formatting while it is written."""
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as pool:
        coming = deque(pool.submit(next, chunks, None) for _ in range(4))
        while (chunk := coming.popleft().result()) is not None:
            coming.append(pool.submit(next, chunks, None))
            yield chunk

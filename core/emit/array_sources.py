"""The source files that define arrays, in each encoding, and the payloads that they name."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

from ..digests import digest, hasher
from ..files import Bytes
from ..output import Output
from .arrays import Array, Style
from .shards import payload_file
from .string_rows import text_rows

LARGEST_AUTO_LITERAL = 1024  # bytes; compilers read strings ten times as fast as numbers
_TEXT_PER_BYTE = 5  # roughly
_HOLE = "\0"  # where bulk text goes into a rendered template; users' text is escaped


class _Definition(NamedTuple):
    array: Array
    member: str  # of the union
    rows: Iterable[Bytes] = ()
    payload: str | None = None


def source_files(target: str, file: str, arrays: Sequence[Array], style: Style) -> list[Output]:
    """The source that defines these arrays, after its payloads. Only the hashing is done now."""
    if style.encoding == "asm":
        payloads = [_payload(target, arrays, style)] if arrays else []
    elif style.encoding == "embed":  # standard #embed takes whole files
        payloads = [_payload(target, [array], style) for array in arrays]
    else:
        payloads = []
    names = [payload.name for payload in payloads]
    contents = names or _digest(arrays, style)
    size = 0 if payloads else _TEXT_PER_BYTE * sum(array.nbytes for array in arrays)
    write: Callable[..., Iterable[Bytes]] = _assembly if style.encoding == "asm" else _c
    fingerprint = digest(f"{layout_digest(arrays)} {contents}".encode())
    return [*payloads, Output(file, lambda: write(arrays, style, names), fingerprint, size)]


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


def _digest(arrays: Sequence[Array], style: Style) -> str:
    running = hasher()
    for piece in _stored(arrays, style):
        running.update(piece)
    return running.hexdigest()


def _payload(target: str, arrays: Sequence[Array], style: Style) -> Output:
    content = _digest(arrays, style)
    size = sum(array.nbytes for array in arrays)
    return Output(payload_file(target, content), lambda: _stored(arrays, style), content, size)


def _assembly(arrays: Sequence[Array], style: Style, payloads: list[str]) -> Iterator[Bytes]:
    offsets = accumulate((array.nbytes for array in arrays), initial=0)
    return rendered(
        "source.S",
        placed=zip(arrays, offsets, strict=False),
        payloads=payloads,
        style=style,
        ordered=any(array.unit > 1 and array.nbytes for array in arrays),
    )


def _c(arrays: Sequence[Array], style: Style, payloads: list[str]) -> Iterator[Bytes]:
    definitions = [
        _define(array, style, payloads[index] if payloads else None)
        for index, array in enumerate(arrays)
    ]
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
        yield from definition.rows
        yield after


def _define(array: Array, style: Style, payload: str | None) -> _Definition:
    if not array.nbytes:
        return _Definition(array, "values", [b"  0\n"])
    if payload:
        return _Definition(array, "bytes", payload=payload)
    small = style.encoding == "auto" and array.nbytes <= LARGEST_AUTO_LITERAL
    if small or style.encoding == "literal":
        from .literal_rows import literal_rows

        return _Definition(array, *literal_rows(array))
    return _Definition(array, "text", text_rows(array, style.endian))

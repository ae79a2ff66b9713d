"""Stores arrays in an encoding: the source file that defines them, and the payloads it names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib import import_module
from itertools import accumulate

from ..ctext import identifier
from ..digests import Bytes, digest, digest_chunks
from ..output import Output
from .arrays import Array, layout_digest
from .encodings import ENCODINGS, Locations
from .file_names import payload_file
from .storage import Storage

_TEXT_PER_BYTE = 5  # roughly


def store(
    target: str, file: str, arrays: Sequence[Array], digests: Mapping[str, str], storage: Storage
) -> list[Output]:
    """Return any payloads, then the source.

    `digests` identifies each array's stored bytes. A payload is named by it, so it must be
    either their digest or their last 16 bytes.
    """
    encoding = ENCODINGS[storage.encoding]
    payloads: list[Output] = []
    locations: Locations = {}
    if encoding.shared_payload_bytes is not None:
        for group in _groups(arrays, encoding.shared_payload_bytes):
            payloads.append(payload := _payload(target, group, digests, storage))
            offsets = accumulate((array.nbytes for array in group), initial=0)
            locations |= {array.name: (payload.name, next(offsets)) for array in group}

    def source() -> Iterator[Bytes]:
        module = import_module(f"{__package__}.encodings.{encoding.module}")
        return module.source(identifier(target), arrays, storage, locations)

    contents = "".join([digests[array.name] for array in arrays])
    fingerprint = digest(f"{layout_digest(arrays)} {contents}".encode())
    size = 0 if payloads else _TEXT_PER_BYTE * sum(array.nbytes for array in arrays)
    return [*(each for each in payloads if each.size), Output(file, source, fingerprint, size)]


def distinct(outputs: Iterable[Output]) -> list[Output]:
    """Return the outputs without repeats. Equal payloads have one name, and are one file."""
    return list({output.name: output for output in outputs}.values())


def from_template(file: str, template: str, fingerprint: str, /, **values: object) -> Output:
    """Return an output whose template is filled in only when its bytes are asked for."""

    def chunks() -> Iterator[bytes]:
        from .render import render  # it imports jinja2

        yield render(template, **values)

    return Output(file, chunks, fingerprint)


def _payload(
    target: str, arrays: Sequence[Array], digests: Mapping[str, str], storage: Storage
) -> Output:
    def chunks() -> Iterator[Bytes]:
        return (chunk for array in arrays for chunk in array.stored(storage.endian))

    content = digests[arrays[0].name] if len(arrays) == 1 else digest_chunks(chunks())
    size = sum(array.nbytes for array in arrays)
    return Output(payload_file(target, content), chunks, content, size)


def _groups(arrays: Sequence[Array], max_bytes: int) -> list[list[Array]]:
    """Return the arrays in runs of at most `max_bytes`. A larger array is a run of its own."""
    groups: list[list[Array]] = []
    room = -1
    for array in arrays:
        if array.nbytes > room:
            groups.append([])
            room = max_bytes
        groups[-1].append(array)
        room -= array.nbytes
    return groups

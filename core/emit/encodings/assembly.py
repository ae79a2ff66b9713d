"""The `asm` encoding: assembly that takes in payloads with .incbin."""

from collections.abc import Iterator, Sequence

from ...digests import Bytes
from ..arrays import Array
from ..render import render
from ..storage import Storage
from . import Locations


def source(
    _: str, arrays: Sequence[Array], storage: Storage, locations: Locations
) -> Iterator[Bytes]:
    ordered = any(array.unit > 1 and array.nbytes for array in arrays)
    yield render(
        "arrays/source.S.j2", arrays=arrays, locations=locations, storage=storage, ordered=ordered
    )

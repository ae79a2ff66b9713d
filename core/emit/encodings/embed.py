"""The `embed` encoding: C that takes in each array's payload with #embed."""

from collections.abc import Iterator, Sequence

from ...digests import Bytes
from ..arrays import Array
from ..storage import Storage
from . import Locations
from .c_source import Initialiser, c_source


def source(
    prefix: str, arrays: Sequence[Array], storage: Storage, locations: Locations
) -> Iterator[Bytes]:
    def initialiser(array: Array) -> Initialiser:
        payload, _ = locations[array.name]
        return Initialiser("bytes", [f'#embed "{payload}"\n'.encode()])

    return c_source(prefix, arrays, storage, initialiser)

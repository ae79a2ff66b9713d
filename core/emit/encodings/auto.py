"""The `auto` encoding: small arrays as numbers that people can read, and large ones as strings."""

from collections.abc import Iterator, Sequence

from ...digests import Bytes
from ..arrays import Array
from ..storage import Storage
from . import Locations
from .c_source import Initialiser, c_source
from .string import string_initialiser

_MAX_LITERAL_BYTES = 1024  # compilers read strings ten times as fast as numbers


def source(prefix: str, arrays: Sequence[Array], storage: Storage, _: Locations) -> Iterator[Bytes]:
    def initialiser(array: Array) -> Initialiser:
        if array.nbytes > _MAX_LITERAL_BYTES:
            return string_initialiser(array, storage)
        from .literal import literal_initialiser  # it imports numpy

        return literal_initialiser(array)

    return c_source(prefix, arrays, storage, initialiser)

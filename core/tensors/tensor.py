"""A named tensor, whose bytes are fetched only when asked for."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from math import prod

from ..files import Bytes
from .dtypes import DTYPES, GGML_BLOCKS, DType

PIECE = 1 << 20  # how many bytes are worked on at once, so that they stay in the processor's cache


@dataclass(frozen=True, slots=True)
class Tensor:
    name: str
    dtype: DType
    shape: tuple[int, ...]
    # The little-endian, row-major bytes, in flat pieces of whole elements: a single view of a
    # mapped file, or pieces of modest size where they must be inflated, reordered or cast.
    pieces: Callable[[], Iterable[Bytes]]
    is_scale: bool = False  # a quantisation scale, which a narrower type could round to zero

    @staticmethod
    def of(
        name: str, dtype: DType, shape: Iterable[int], data: Bytes, *, is_scale: bool = False
    ) -> "Tensor":
        """Return a tensor over bytes that are already in memory or mapped."""
        return Tensor(name, dtype, tuple(shape), lambda: (data,), is_scale)

    @property
    def count(self) -> int:
        return prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.dtype.nbytes(self.count)

    @property
    def is_array(self) -> bool:
        """Whether numpy has a type for the elements. It has none for GGML's blocks."""
        return self.dtype.name in DTYPES and self.dtype.name not in GGML_BLOCKS

    def data(self) -> Bytes:
        """Return all the bytes at once. They are copied only if they come in several pieces."""
        pieces = list(self.pieces())
        return pieces[0] if len(pieces) == 1 else b"".join(pieces)

    def slices(self, most: int = PIECE) -> Iterator[memoryview]:
        """Yield the bytes in whole elements or blocks, and no more than `most` at a time."""
        step = max(1, most // self.dtype.block_bytes) * self.dtype.block_bytes
        for piece in map(memoryview, self.pieces()):
            for start in range(0, len(piece), step):
                yield piece[start : start + step]

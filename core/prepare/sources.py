"""Reads the tensors that `source` and `shape` describe."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from ..errors import UserError
from ..files import Files
from ..tensors.dtypes import dtype_named
from ..tensors.formats import joined, read_all
from ..tensors.raw import read_raw
from ..tensors.tensor import Tensor
from ..tensors.untyped import with_stated_dtype


class Sources(NamedTuple):
    """Weights files whose globs are already expanded, so that any process reads the same ones."""

    matches: list[list[str]]  # the paths that each glob matched
    dtype: str | None
    shape: Sequence[int] | None  # with a shape, the files are raw and hold `dtype`

    @staticmethod
    def find(
        files: Files, patterns: Iterable[str], dtype: str | None, shape: Sequence[int] | None
    ) -> "Sources":
        return Sources([files.expand([pattern]) for pattern in patterns], dtype, shape)

    def read(self, files: Files) -> list[Tensor]:
        if self.dtype is None:
            if self.shape is not None:
                raise UserError("a shape describes a raw file, which needs a dtype as well")
            return read_all(files, *self.matches)
        dtype = dtype_named(self.dtype)
        if self.shape is None:
            return [with_stated_dtype(tensor, dtype) for tensor in read_all(files, *self.matches)]
        paths = chain(*self.matches)
        return joined({path: [read_raw(files, path, dtype, self.shape)] for path in paths})

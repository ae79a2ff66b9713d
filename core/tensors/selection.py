"""What `source`, `dtype`, `shape`, `include` and `exclude` mean, in a config or as flags."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import translate
from itertools import chain

from ..errors import UserError, suggestion
from ..files import Files
from .dtypes import dtype_named
from .formats import joined, read_all
from .raw import read_raw
from .tensor import Tensor


def read_sources(
    files: Files, patterns: Iterable[str], dtype: str | None, shape: Sequence[int] | None
) -> list[Tensor]:
    """With a shape, the files are raw and hold `dtype`. Without one, floats are cast to `dtype`."""
    matches = [files.expand([pattern]) for pattern in patterns]
    if dtype is None:
        if shape is not None:
            raise UserError("a shape describes a raw file, which needs a dtype as well")
        return read_all(files, *matches)
    wanted = dtype_named(dtype)
    if shape is not None:
        return joined({path: [read_raw(files, path, wanted, shape)] for path in chain(*matches)})
    from .cast import cast

    return [cast(tensor, wanted) for tensor in read_all(files, *matches)]


def select(
    tensors: Sequence[Tensor], include: Iterable[str] | None, exclude: Iterable[str]
) -> tuple[list[Tensor], list[str]]:
    """The tensors that the patterns leave, and the patterns of `exclude` that match none."""
    names = [tensor.name for tensor in tensors]
    kept = set(names if include is None else ())
    for pattern in include or ():
        if not (found := _matching(pattern, names)):
            raise UserError(f"include: {pattern!r} matches no tensor; {suggestion(pattern, names)}")
        kept.update(found)
    excluded = {pattern: _matching(pattern, names) for pattern in exclude}
    kept.difference_update(*excluded.values())
    if not kept:
        raise UserError(
            "include and exclude leave no tensor" if names else "the source holds no tensor"
        )
    idle = [pattern for pattern, found in excluded.items() if not found]
    return [tensor for tensor in tensors if tensor.name in kept], idle


def _matching(pattern: str, names: list[str]) -> list[str]:
    """A name such as `w[0]` also matches itself."""
    return list(filter(re.compile(rf"{re.escape(pattern)}\Z|{translate(pattern)}").match, names))

"""The options that say which tensors to take and how to prepare them, as keys or as flags."""

from ..errors import UserError
from ..files import portable_path
from ..options import BaseOptions


class Preparation(BaseOptions):
    source: tuple[str, ...]
    include: tuple[str, ...] | None = None
    exclude: tuple[str, ...] = ()
    rename: dict[str, str] = {}  # noqa: RUF012
    transform: str | None = None
    quantise: tuple[str, ...] = ()
    dtype: str | None = None  # what floats are cast to; with `shape`, what a raw source holds
    shape: tuple[int, ...] | None = None


def split_transform(transform: str) -> tuple[str, str]:
    """Return the file and the function that `FILE.py:FUNCTION` names."""
    path, _, function = portable_path(transform).rpartition(":")
    if not (path.lower().endswith(".py") and function.isidentifier()):
        raise UserError(f'{transform!r} must name a file and a function, as in "prepare.py:fold"')
    return path, function

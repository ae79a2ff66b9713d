"""Finds kernels, and names each by its path below the glob's fixed part, without `.cl`."""

import posixpath
from collections.abc import Sequence

from ..ctext import name_bytes
from ..errors import UserError
from ..files import Files
from ..named_files import named_files

Kernels = tuple[tuple[str, str], ...]  # names and paths


def find_kernels(files: Files, patterns: Sequence[str], exclude: Sequence[str] = ()) -> Kernels:
    """Return each kernel's name and path, sorted as `strcmp` would sort the names."""
    for pattern in patterns:
        if files.is_dir(pattern):
            fix = posixpath.join(pattern, "**/*.cl")
            raise UserError(f'is a folder; name its kernels, as in sources = "{fix}"', pattern)
    paths = named_files(files, patterns, exclude, _without_cl)
    return tuple(sorted(paths.items(), key=lambda pair: name_bytes(pair[0])))


def _without_cl(name: str) -> str:
    return name[:-3] if name[-3:].lower() == ".cl" else name

"""Finds kernels, and names each by its path below the glob's fixed part, without `.cl`."""

import posixpath
import unicodedata
from collections.abc import Sequence

from ..ctext import name_bytes
from ..errors import UserError
from ..files import Files
from ..globs import fixed_part, without

Kernels = tuple[tuple[str, str], ...]  # names and paths


def find_kernels(files: Files, patterns: Sequence[str], exclude: Sequence[str] = ()) -> Kernels:
    """Return each kernel's name and path, sorted as `strcmp` would sort the names."""
    paths: dict[str, str] = {}
    for pattern in patterns:
        if files.is_dir(pattern):
            fix = posixpath.join(pattern, "**/*.cl")
            raise UserError(f'is a folder; name its kernels, as in sources = "{fix}"', pattern)
        folder = posixpath.join(fixed_part(pattern), "")
        for path in without(files.expand([pattern]), exclude):
            # macOS may give a file's name decomposed, and a name must be the same everywhere.
            name = unicodedata.normalize("NFC", path.removeprefix(folder))
            name = name[:-3] if name[-3:].lower() == ".cl" else name
            if paths.setdefault(name, path) != path:
                fix = "rename one, or match both with one glob"
                raise UserError(f"is named {name!r}, and so is {paths[name]}; {fix}", path)
    if not paths:
        raise UserError("`exclude` leaves no kernels")
    return tuple(sorted(paths.items(), key=lambda pair: name_bytes(pair[0])))

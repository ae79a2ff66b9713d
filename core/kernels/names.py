"""What kernels are called: the path below the glob's fixed part, without `.cl`."""

import posixpath
from collections.abc import Sequence

from ..ctext import name_bytes
from ..errors import UserError
from ..files import Files
from ..globs import fixed_part

Kernels = tuple[tuple[str, str], ...]  # names and paths


def find_kernels(files: Files, patterns: Sequence[str]) -> Kernels:
    """Each kernel's name and path, sorted as `strcmp` would."""
    paths: dict[str, str] = {}
    for pattern in patterns:
        if files.is_dir(pattern):
            fix = posixpath.join(pattern, "**/*.cl")
            raise UserError(f'is a folder; name its kernels, as in sources = "{fix}"', pattern)
        folder = posixpath.join(fixed_part(pattern), "")
        for path in files.expand([pattern]):
            name = path.removeprefix(folder)
            name = name[:-3] if name[-3:].lower() == ".cl" else name
            if paths.setdefault(name, path) != path:
                fix = "rename one, or match both with one glob"
                raise UserError(f"is named {name!r}, and so is {paths[name]}; {fix}", path)
    return tuple(sorted(paths.items(), key=lambda pair: name_bytes(pair[0])))

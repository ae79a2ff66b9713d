"""Names the files of a set: each by its path below the fixed part of the glob that matched it."""

import posixpath
import unicodedata
from collections.abc import Callable, Iterable, Sequence

from .errors import UserError
from .files import Files
from .globs import fixed_part, without


def named_files(
    files: Files,
    patterns: Iterable[str],
    exclude: Sequence[str] = (),
    rename: Callable[[str], str] = lambda name: name,
) -> dict[str, str]:
    """Return the path of each matching file by its name. Two files with one name are an error."""
    paths: dict[str, str] = {}
    for pattern in patterns:
        folder = posixpath.join(fixed_part(pattern), "")
        for path in without(files.expand([pattern]), exclude):
            # `@kind:name` stands for a target's folder, whose place must not show in a name.
            generated = pattern.startswith("@") and not path.startswith("@")
            below = posixpath.basename(path) if generated else path.removeprefix(folder)
            # macOS may give a file's name decomposed, and a name must be the same everywhere.
            name = rename(unicodedata.normalize("NFC", below))
            if paths.setdefault(name, path) != path:
                fix = "rename one, or match both with one glob"
                raise UserError(f"is named {name!r}, and so is {paths[name]}; {fix}", path)
    if not paths:
        raise UserError("`exclude` leaves no files")
    return paths

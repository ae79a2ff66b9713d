"""Suggests what to do about an include that is not found."""

import glob
import json
import posixpath
from collections.abc import Sequence

from ..errors import UserError
from ..files import Files

_MAX_NAME = 255


def fix_for_missing(files: Files, name: str, includer: str, searched: Sequence[str]) -> str:
    """Return advice, after looking for the header in another letter case and in nearby folders."""
    any_case = "".join(
        f"[{c.lower()}{c.upper()}]" if c.isascii() and c.isalpha() else glob.escape(c) for c in name
    )
    if len(name) <= _MAX_NAME:
        if path := _first(files, [glob.escape(folder) for folder in searched], any_case):
            return f"{path} differs in letter case, so spell the two alike"
        beside = glob.escape(posixpath.dirname(includer))
        above = posixpath.dirname(beside)
        around = [beside, posixpath.join(beside, "*"), above, posixpath.join(above, "*")]
        if (path := _first(files, around, glob.escape(name))).endswith(name):
            folder = posixpath.normpath(path.removesuffix(name))
            return f"add {json.dumps(folder, ensure_ascii=False)} to include_dirs"
    if gone := [folder for folder in searched if not files.is_dir(folder or ".")]:
        return f"correct include_dirs, as there is no folder {gone[0]!r}"
    return "correct it, or add its folder to include_dirs"


def _first(files: Files, folders: Sequence[str], pattern: str) -> str:
    for folder in folders:
        try:
            return next(filter(files.is_file, files.glob(posixpath.join(folder, pattern))))
        except (StopIteration, UserError):  # an unreadable folder only means no hint
            continue
    return ""

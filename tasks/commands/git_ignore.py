"""Keeps files out of git, and says so only where git agrees."""

import os
import subprocess

from ...core.errors import about

GITIGNORE = ".gitignore"
_TIMEOUT = 60  # seconds


def ignore(patterns: list[str]) -> str | None:
    """Add the patterns that are new, and return the file that has them all, if there is one.

    A .gitignore that is a link is left alone, and the clone's own list is used in its place.
    """
    path = _git("rev-parse", "--git-path", "info/exclude") if _is_link(GITIGNORE) else GITIGNORE
    if not path or _is_link(path) or not os.path.isdir(os.path.dirname(path) or "."):
        return None
    with about(path), open(path, "a+b") as file:
        file.seek(0)
        text = file.read()
        if b"\0" in text:  # UTF-16, which git does not read
            return None
        # A later `!` line can undo a pattern, so only the lines after the last of those count.
        in_force = text.rpartition(b"\n!")[2].splitlines()
        if lines := [line for line in map(str.encode, patterns) if line not in in_force]:
            ending = b"\r\n" if b"\r\n" in text else b"\n"
            unfinished = bool(text) and not text.endswith(b"\n")
            file.write(ending * unfinished + ending.join(lines) + ending)
    return path


def is_ignored(path: str) -> bool | None:
    """Whether git ignores the file, which it does not if it tracks it. None with no repository."""
    if _git("rev-parse", "--git-dir") is None:
        return None
    return _git("check-ignore", "--", path) is not None


def _is_link(path: str) -> bool:
    return os.path.islink(path) or (os.path.isfile(path) and os.stat(path).st_nlink > 1)


def _git(*arguments: str) -> str | None:
    """Return git's output, or None if it fails or is not installed."""
    try:
        result = subprocess.run(["git", *arguments], capture_output=True, timeout=_TIMEOUT)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if result.returncode else os.fsdecode(result.stdout).rstrip("\r\n")

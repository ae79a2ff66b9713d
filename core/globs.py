"""Globs that match the same files, in the same order, on every system."""

import fnmatch
import os
import posixpath
import re
from collections.abc import Callable, Iterable, Iterator

_WILDCARD = re.compile(r"[*?[]")


def has_wildcard(pattern: str) -> bool:
    return bool(_WILDCARD.search(pattern))


def fixed_part(pattern: str) -> str:
    """Return the folder that holds all matches: `kernels` for `kernels/**/*.cl`."""
    return posixpath.dirname(_WILDCARD.split(posixpath.normpath(pattern), maxsplit=1)[0])


def match(root: str, pattern: str, enter: Callable[[str, list[str]], bool]) -> list[str]:
    """Return the sorted files that match, or the one file or folder that the pattern names.

    Wildcards skip hidden names. `enter(folder, names)` sees each listing, and may skip it.
    """
    pattern = posixpath.normpath(pattern)
    if os.path.exists(os.path.join(root, pattern)):
        return [pattern]
    base = fixed_part(pattern)
    parts = pattern[len(base) :].lstrip("/").split("/")
    if parts[-1] == "**":
        parts.append("*")
    return sorted(set(_walk(root, base, parts, enter, ())))


def fits(path: str, pattern: str) -> bool:
    """Whether the pattern would match this file, or name its folder, if the file existed."""
    names, parts = path.split("/"), posixpath.normpath(pattern).split("/")
    counts = {0}  # how many names the parts so far can account for
    for part in parts:
        if part == "**":
            counts = set(range(min(counts, default=len(names) + 1), len(names) + 1))
        else:
            counts = {i + 1 for i in counts - {len(names)} if fnmatch.fnmatchcase(names[i], part)}
    return len(names) in counts or parts in (names, names[:-1])


def without(paths: Iterable[str], patterns: Iterable[str]) -> list[str]:
    """Return the paths that no pattern excludes, by matching either the file or a folder above."""
    spelled = [posixpath.normpath(pattern.replace("\\", "/")) for pattern in patterns]
    return [p for p in paths if not any(fits(p, f"{each}/**") for each in spelled)]


def _walk(
    root: str,
    folder: str,
    parts: list[str],
    enter: Callable[[str, list[str]], bool],
    ancestors: tuple[str, ...],
) -> Iterator[str]:
    abs_path = os.path.join(root, folder)
    try:
        with os.scandir(abs_path) as listing:
            entries = {entry.name: entry for entry in listing}
    except (FileNotFoundError, NotADirectoryError):
        entries = {}
    real = os.path.realpath(abs_path)
    if not enter(folder, list(entries)) or real in ancestors:  # a link can lead back up
        return
    prefix = posixpath.join(folder, "")

    def matching(part: str) -> Iterator[str]:
        hidden = "" if part.startswith(".") else r"(?!\.)"
        return filter(re.compile(hidden + fnmatch.translate(part)).match, entries)

    def below(part: str, rest: list[str]) -> Iterator[str]:
        for name in [name for name in matching(part) if entries[name].is_dir()]:
            yield from _walk(root, prefix + name, rest, enter, (*ancestors, real))

    while parts[0] == "**":
        yield from below("*", parts)
        parts = parts[1:]
    if parts[1:]:
        yield from below(parts[0], parts[1:])
    else:
        yield from [prefix + name for name in matching(parts[0]) if not entries[name].is_dir()]

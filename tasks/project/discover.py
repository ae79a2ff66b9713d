"""Finds a repo's kernels, tuning files, weights and models, and proposes targets for them."""

import os
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from itertools import count

from ...core.files import Files, relative
from ...core.tuning.formats import tuning_format
from .discover_kernels import kernel_proposals
from .discover_models import model_proposals
from .project import MARKER
from .proposal import Proposal, or_none

_SIGNS_OF_OTHERS = {MARKER, "CMakeCache.txt", "pyvenv.cfg", "conda-meta"}
_FOLDERS_OF_OTHERS = re.compile(r"(?i)build|node_modules|(third|3rd)[_-]?party|site-packages")
# "test" must be a word of the name: integration_tests and androidTest, but not latest.
_TESTS = re.compile(
    r"(?i:(^|[_.-])((unit)?test(s|ing|data|suite|cases?)?|fixtures?)($|[_.-]))|[a-z]Tests?$"
)
_TEST_FILE = re.compile(r"(?i)^test[_-]|[_-]test(data)?\.")
_TUNING_SUFFIXES = (".bin", ".cache", ".config", ".gz", ".json", ".toml")
_MAX_TUNING_FILE = 512 << 20
_MAX_STEM = 58  # leaves room in a name for a number


def proposals(files: Files) -> list[Proposal]:
    """Return the targets to try, with distinct names. Kernels come before their tuning table."""
    paths = [path for path in _walk(files.root) if path.isprintable()]
    # A target's header must not hide one of the project's, or be hidden by it.
    taken = {posixpath.basename(path)[:-2].lower() for path in paths if path.endswith(".h")}
    kernels = _renamed(list(kernel_proposals(files, paths)), taken)
    others = [*_tuning(files, paths, kernels), *model_proposals(files, paths)]
    return kernels + _renamed(others, taken)


def _renamed(found: list[Proposal], taken: set[str]) -> list[Proposal]:
    """Give each a free name, and take it. A format tells namesakes apart, or else a number."""
    formats = Counter(name for name, _ in {(each.name, _format(each)) for each in found})
    unclear = taken | {name for name, number in formats.items() if number > 1}
    renamed = []
    for each in found:
        name = f"{each.name}_{_format(each)}"[:_MAX_STEM] if each.name in unclear else each.name
        names = (name + f"_{number}" * (number > 1) for number in count(1))
        renamed.append(each._replace(name=next(name for name in names if name not in taken)))
        taken.add(renamed[-1].name)
    return renamed


def _format(proposal: Proposal) -> str:
    """Return the suffix of a target's source, or else its kind."""
    return posixpath.splitext(proposal.table.get("source", ""))[1][1:].lower() or proposal.kind


def _walk(root: str) -> Iterator[str]:
    """Yield the project's own files, apart from hidden ones and those of its tests."""
    for abs_path, folders, names in os.walk(root):
        folder = relative(abs_path, root)
        if folder != "." and _SIGNS_OF_OTHERS & {*folders, *names}:
            folders.clear()
            continue
        folders[:] = sorted(
            name
            for name in folders
            if not (name[0] == "." or _FOLDERS_OF_OTHERS.fullmatch(name) or _TESTS.search(name))
        )
        prefix = "" if folder == "." else posixpath.join(folder, "")
        yield from (prefix + n for n in sorted(names) if n[0] != "." and not _TEST_FILE.search(n))


def _tuning(files: Files, paths: list[str], kernels: list[Proposal]) -> Iterator[Proposal]:
    """Yield one table for all tuning files, tied to the first kernels that it fits."""
    if tables := [path for path in paths if or_none(_is_tuning, files, path)]:
        tables.sort(key=lambda path: path.lower().endswith(".toml"))  # typed values override
        loose = Proposal("tuning", "tuned", {"sources": tables})
        tied = [loose.plus(kernels=each.name) for each in kernels if each.kind == "kernels"]
        first, *others = *tied, loose
        yield first._replace(instead=tuple(others))


def _is_tuning(files: Files, path: str) -> bool:
    if not path.lower().endswith(_TUNING_SUFFIXES) or files.size(path) > _MAX_TUNING_FILE:
        return False
    found = tuning_format(files, path)
    # Many a settings file would pass for a typed table, so its path must say that it is one.
    return bool(re.search("(?i)tuning|tuned", path) if found in ("toml", "json") else found)

"""A target that `bakein init` may write, and what its finders share."""

import re
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from ...core.ctext import LIBRARY_HEADER
from ...core.errors import UserError
from ...core.files import Files

T = TypeVar("T")

_SUFFIXES = re.compile(r"(\.[A-Za-z]\w*)+$")  # but not the ".25" of a number
_SAYS_LITTLE = re.compile("|models?|weights|inference|src|source|pytorch_model|checkpoints?")


class Proposal(NamedTuple):
    kind: str
    name: str
    table: dict[str, Any]
    instead: "tuple[Proposal, ...]" = ()  # to try in turn, under this name, if it does not build
    problem: str | None = None  # why it is left out
    bad_files: tuple[str, ...] = ()  # the error of each file that is excluded so that it builds

    def plus(self, **keys: object) -> "Proposal":
        return self._replace(table=self.table | keys)


def name_for(path: str, default: str = "net") -> str:
    """Return a target's name from the file's, or from its folder's where that says more."""
    *folders, file = path.split("/")
    parts = [_SUFFIXES.sub("", file), *reversed(folders)]
    words = ["_".join(re.findall("[a-z0-9]+", part.lower())) for part in parts]
    fit = (w for w in words if not _SAYS_LITTLE.fullmatch(w) and not LIBRARY_HEADER.fullmatch(w))
    return next(fit, default)[:48].rstrip("_")


def or_none(question: Callable[[Files, str], T], files: Files, path: str) -> T | None:
    """Return the answer about a file, or None if the file cannot be read in that way."""
    try:
        return question(files, path)
    except UserError:
        return None

"""A project: its targets, and where their files go."""

import os
import posixpath
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ...core.errors import UserError, suggestion
from ...core.files import relative
from ..kinds import KINDS, load_kind

MARKER = ".bakein"  # a file in each target's folder, and the folder of state beside those
REFERENCE = re.compile(r"@(\w+:[^/]+)(/.*)?", re.DOTALL)  # @models:ocr, or @params:net/net.h


class Target(NamedTuple):
    kind: str
    name: str
    options: Any
    after: tuple[str, ...] = ()  # tasks that go first: the user's, and targets that this one reads
    patterns: tuple[str, ...] = ()  # the paths and globs that its options name

    @property
    def task(self) -> str:
        return f"{self.kind}:{self.name}"

    def known_files(self) -> list[str]:
        """Return the outputs whose names follow from the options alone."""
        if getattr(self.options, "shards", 1):
            return self._files_with(self.options)
        names = self._files_with(self.options.replace(shards=1))
        return [name for name in names if not name.startswith(f"{self.name}_shard")]

    def possible_files(self) -> list[str]:
        """Return the known outputs, and as many shards as the size of the data could call for."""
        by_size = getattr(self.options, "shards", 1) is None
        return self._files_with(self.options.replace(shards=256) if by_size else self.options)

    def _files_with(self, options: Any) -> list[str]:
        return load_kind(self.kind).known_files(self.name, options)


class Project(NamedTuple):
    """Its paths are relative to `root`, so that a checkout can move without a rebuild."""

    root: str  # absolute
    config: str
    output: str
    targets: dict[str, Target]  # by task name, each after those that it reads
    key_files: frozenset[str] = frozenset()

    def abs_path(self, path: str) -> str:
        return os.path.join(self.root, path)

    def folder(self, name: str) -> str:
        return posixpath.normpath(f"{self.output}/{name}")

    def state_file(self, name: str) -> str:
        """Return the absolute path of a file of the build's state."""
        return self.abs_path(self.folder(f"{MARKER}/{name}"))

    def is_generated(self, path: str) -> bool:
        """Return whether the path is a target's folder, or in one."""
        name = relative(self.abs_path(path), self.abs_path(self.output)).partition("/")[0]
        return any(f"{kind}:{name}" in self.targets for kind in KINDS)

    def resolve(self, pattern: str) -> str:
        """Return the path that `@kind:name` stands for. Any other pattern stands for itself."""
        if not (reference := REFERENCE.fullmatch(pattern)):
            return pattern
        target = self.targets[reference[1]]
        names = target.known_files()
        return self.folder(target.name) + (reference[2] or f"/{names[0]}" * (len(names) == 1))

    def select(self, wanted: Iterable[str]) -> list[Target]:
        """Return the targets that these words name (all, if none), and those that they need."""
        chosen: set[str] = set()
        for word in list(wanted) or ["*"] * bool(self.targets):
            matches = [
                t for t in self.targets.values() if fnmatchcase(t.task, word) or t.kind == word
            ]
            if not matches:
                raise UserError(
                    f"no target {word!r}; {suggestion(word, self.targets)}", self.config
                )
            chosen.update(target.task for target in matches)
        for target in reversed(self.targets.values()):
            if target.task in chosen:
                chosen.update(target.after)
        return [target for target in self.targets.values() if target.task in chosen]

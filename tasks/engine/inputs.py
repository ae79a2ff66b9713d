"""The Files that a target bakes from. It writes down every fact that it hands out."""

import json
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ...core.errors import UserError, about
from ...core.files import Bytes, Files
from ...core.globs import fixed_part
from ..project.project import Project
from .disk import Disk, Facts, InputChangedError, key_digest

T = TypeVar("T")
Memos = dict[Hashable, tuple[Any, Facts]]


class Inputs(Files):
    def __init__(self, disk: Disk, memos: Memos) -> None:
        super().__init__(disk.project.root)
        self.facts: Facts = {}
        self._disk, self._memos = disk, memos
        self._seen: Facts = {}  # the facts that came from the disk just now, rather than on trust

    def is_file(self, path: str) -> bool:
        return self._ask(f"type:{path}") == "file"

    def is_dir(self, path: str) -> bool:
        return self._ask(f"type:{path}") == "folder"

    def real_path(self, path: str) -> str:
        return self._ask(f"real:{path}") or path

    def glob(self, pattern: str) -> list[str]:
        matches = self._ask(f"glob:{pattern}")
        if matches is None:
            with about(pattern):
                self._disk.glob(pattern)  # again, for its error
            raise InputChangedError(pattern)
        disk, folder = self._disk, fixed_part(pattern)
        inside = disk.project.is_generated(pattern) if matches else disk.is_output(folder)
        if inside and disk.project.resolve(pattern) == pattern:
            raise UserError(f"{pattern!r} is inside `output`; read a target as @kind:name")
        return list(matches)

    def key(self, path: str | None, variable: str | None) -> bytes:
        question = f"key:{json.dumps([path, variable])}"
        self._ask(question)
        key = super().key(path, variable)
        self._disk.known[question] = key_digest(key)
        self._saw(question)
        return key

    def memo(self, name: Hashable, compute: Callable[[], T]) -> T:
        memo = self._memos.get(name)
        if memo and (memo[1].items() <= self._disk.known.items() or self._still_hold(memo[1])):
            self.facts.update(memo[1])
            return memo[0]
        outer, self.facts = self.facts, {}
        try:
            value = compute()
            self._memos[name] = (value, self.facts)
            return value
        finally:
            outer.update(self.facts)
            self.facts = outer

    def check_unmoved(self) -> None:
        """Look again at all that we saw."""
        for question, answer in self._seen.items():
            self._disk.known.pop(question, None)
            if self._disk.answer(question) != answer:
                raise InputChangedError(subject(question))

    def _load(self, path: str, map_from: float) -> Bytes:
        question = f"file:{path}"
        trusted = self._disk.known.get(question)
        try:
            data = self._disk.load(path, map_from)
        except (OSError, UserError):
            self._disk.known.pop(stamp := f"stamp:{path}", None)
            self._ask(stamp)  # it has no digest for us, but any change to it may mend that
            raise
        except ValueError:  # no file can have a NUL in its name
            raise UserError("is not a possible file name") from None
        if trusted not in (None, self._disk.known[question]):
            raise InputChangedError(path)  # a memo may already have vouched for the old bytes
        self._saw(question)
        if isinstance(data, memoryview):  # only the stamp shows an edit that was undone again
            self._seen.setdefault(f"stamp:{path}", self._disk.known.get(f"stamp:{path}"))
        return data

    def _still_hold(self, facts: Facts) -> bool:
        return all(self._look(question) == answer for question, answer in facts.items())

    def _look(self, question: str) -> Any:
        if question not in self._disk.known:
            self._seen.setdefault(question, self._disk.answer(question))
        return self._disk.known[question]

    def _ask(self, question: str) -> Any:
        answer = self.facts[question] = self._look(question)
        return answer

    def _saw(self, question: str) -> None:
        answer = self.facts[question] = self._disk.known[question]
        if self._seen.setdefault(question, answer) != answer:
            raise InputChangedError(subject(question))


class Unrecorded(Files):
    """The files as one target's build would find them, for a look that is not remembered."""

    def __init__(self, project: Project) -> None:
        super().__init__(project.root)
        self._disk = Disk(project)

    def glob(self, pattern: str) -> list[str]:
        with about(pattern):
            return self._disk.glob(pattern)


def subject(question: str) -> str:
    return "the key" if question.startswith("key:") else question.partition(":")[2]

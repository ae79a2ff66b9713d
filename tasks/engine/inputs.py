"""The Files that a target bakes from. It records a fact for everything that it hands out."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar

from ...core.errors import UserError, about
from ...core.files import Bytes, Files
from ...core.globs import fixed_part
from ...core.keys import is_overridden
from ...core.tools import Tool
from ..project.project import Project, Target
from .disk import Disk, InputChangedError
from .facts import (
    Content,
    Facts,
    FileType,
    Key,
    Library,
    Matches,
    Program,
    Question,
    RealPath,
    Stamp,
    UserCode,
    Variable,
    key_digest,
    subject_of,
)
from .progress import Progress
from .step_cache import StepCache

T = TypeVar("T")


class Memo(NamedTuple):
    """A value that watch keeps in memory, with what it was computed from."""

    value: Any
    facts: Facts
    steps: set[str]


Memos = dict[Hashable, Memo]


class Inputs(Files):
    def __init__(self, target: Target, disk: Disk, memos: Memos, read_only: bool = False) -> None:
        super().__init__(disk.root)
        self.facts: Facts = {}
        self.remarks: set[str] = set()
        self.steps = self.step_cache = StepCache(disk, target, self.key, read_only)
        self._task, self._disk, self._memos = target.task, disk, memos
        self._seen: Facts = {}  # the facts that were looked up in this build, rather than cached

    def digest(self, path: str) -> str:
        return self._ask(Content(path)) or super().digest(path)  # which raises the error

    def size(self, path: str) -> int:
        self.digest(path)
        with about(path):  # should it change from here on, the digest shows that
            return os.path.getsize(self._disk.abs_path(path))

    def code(self, path: str) -> bytes:
        text = self.read(path)
        self._learn(UserCode(path), self.facts.pop(Content(path)))
        return text

    def is_file(self, path: str) -> bool:
        return self._ask(FileType(path)) == "file"

    def is_dir(self, path: str) -> bool:
        return self._ask(FileType(path)) == "folder"

    def real_path(self, path: str) -> str:
        return self._ask(RealPath(path)) or path

    def glob(self, pattern: str) -> list[str]:
        matches = self._ask(Matches(pattern))
        if matches is None:
            with about(pattern):
                self._disk.glob(pattern)  # again, to raise its error
            raise InputChangedError(pattern)
        disk, folder = self._disk, fixed_part(pattern)
        inside = disk.project.is_generated(pattern) if matches else disk.is_output(folder)
        if inside and disk.project.resolve(pattern) == pattern:
            raise UserError(f"{pattern!r} is inside `output`; read a target as @kind:name")
        return list(matches)

    def key(self, path: str | None, variable: str | None) -> bytes:
        self._ask(question := Key(path, variable))  # recorded even if there is no key
        key = super().key(path, variable)
        self._learn(question, key_digest(key))
        if is_overridden(self.root, path, key):
            self.remarks.add(f"{variable} is set, and overrides the other key in {path}")
        return key

    def tool(self, program: str, variable: str) -> Tool | None:
        def find() -> Tool | None:
            tool = Files.tool(self, program, variable)
            self._learn(Program(program, variable), tool and tool.identity)
            return tool

        return self.memo(("tool", program), find)

    def library(self, module: str) -> str | None:
        return self._ask(Library(module))

    def variable(self, name: str) -> str | None:
        return self._ask(Variable(name))

    @contextmanager
    def progress(self, total: int) -> Iterator[Callable[[int], None]]:
        with Progress(self._task, total) as progress:
            yield progress.advance

    def memo(self, name: Hashable, compute: Callable[[], T]) -> T:
        cache, memo = self.step_cache, self._memos.get(name)
        if memo and (self._disk.confirms(memo.facts) or self._still_hold(memo.facts)):
            self.facts.update(memo.facts)
            cache.used |= memo.steps
            return memo.value
        outer_facts, self.facts = self.facts, {}
        outer_steps, cache.used = cache.used, set()
        try:
            self._memos[name] = memo = Memo(compute(), self.facts, cache.used)
            return memo.value
        finally:
            outer_facts.update(self.facts)
            outer_steps.update(cache.used)
            self.facts, cache.used = outer_facts, outer_steps

    def check_unchanged(self) -> None:
        """Raise InputChangedError if anything that this build looked at has changed since."""
        for question, answer in self._seen.items():
            if self._disk.fresh_answer(question) != answer:
                raise InputChangedError(subject_of(question))

    def _load(self, path: str, map_from: float) -> Bytes:
        disk, question = self._disk, Content(path)
        cached = disk.answer(question) if disk.knows(question) else None
        try:
            data = disk.load(path, map_from)
        except (OSError, UserError):
            self._note_unreadable(path)
            raise
        except ValueError:  # no file can have a NUL in its name
            raise UserError("is not a possible file name") from None
        if cached not in (None, found := disk.answer(question)):
            raise InputChangedError(path)  # a memo may already have relied on the old bytes
        self._learn(question, found)
        if isinstance(data, memoryview):  # a map shows edits, even one that is then undone
            stamp = self._seen.setdefault(Stamp(path), disk.answer(Stamp(path)))
            self.step_cache.mapped_inputs[Stamp(path)] = stamp
        return data

    def _note_unreadable(self, path: str) -> None:
        self._disk.forget([Stamp(path)])
        self._ask(Stamp(path))

    def _still_hold(self, facts: Facts) -> bool:
        return all(self._look(question) == answer for question, answer in facts.items())

    def _look(self, question: Question) -> Any:
        cached, answer = self._disk.knows(question), self._disk.answer(question)
        if not cached:
            self._seen.setdefault(question, answer)
        return answer

    def _ask(self, question: Question) -> Any:
        answer = self.facts[question] = self._look(question)
        return answer

    def _learn(self, question: Question, answer: Any) -> None:
        self._disk.learn(question, answer)
        self.facts[question] = answer
        if self._seen.setdefault(question, answer) != answer:
            raise InputChangedError(subject_of(question))


class Unrecorded(Files):
    """The files as a build would find them, for commands that only look."""

    def __init__(self, project: Project) -> None:
        super().__init__(project.root)
        self._disk = Disk(project)

    def glob(self, pattern: str) -> list[str]:
        with about(pattern):
            return self._disk.glob(pattern)

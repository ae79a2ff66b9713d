"""Answers a build's questions, and is the one owner of the answers that are cached."""

import os
import time
from collections.abc import Iterable
from math import inf
from typing import Any

from ...core import globs
from ...core.digests import digest
from ...core.errors import UserError
from ...core.file_status import status
from ...core.files import Bytes, contents
from ..project.project import MARKER, Project
from .facts import Content, Facts, Question, Stamp, describe_change
from .stamps import Stamps, is_trusted, remembered, stamp_of, unsettled_for


class InputChangedError(Exception):
    """An input changed during the build, so the build must start again."""


class WouldMapError(Exception):
    """The build needs to map a file, and this process must not risk the crash that can follow."""


class Disk:
    def __init__(self, project: Project, stamps: Stamps | None = None, maps: bool = True) -> None:
        self.project, self.root = project, project.root
        self.stamps = {} if stamps is None else stamps
        self.maps = maps
        self.listed: dict[str, dict[str, frozenset[str]]] = {}  # pattern: {folder: names}
        self._answers: Facts = {}
        self._prefix = os.path.join(project.root, "")

    def answer(self, question: Question) -> Any:
        """Return the cached answer, or else look. None means missing or unreadable."""
        if question not in self._answers:
            try:
                self._answers[question] = question.look(self)
            except (OSError, ValueError, UserError):
                self._answers[question] = None
        return self._answers[question]

    def fresh_answer(self, question: Question) -> Any:
        self.forget([question])
        return self.answer(question)

    def knows(self, question: Question) -> bool:
        return question in self._answers

    def confirms(self, facts: Facts) -> bool:
        """Whether the cached answers alone show that all these facts hold."""
        return facts.items() <= self._answers.items()

    def changes(self, facts: Facts) -> list[str]:
        """Describe each of these facts that no longer holds."""
        cached = self._answers.get
        unsure = [question for question, was in facts.items() if cached(question, ...) != was]
        found = (
            change
            for question in unsure
            if (now := self.answer(question)) != facts[question]
            for change in describe_change(question, facts[question], now)
        )
        return list(dict.fromkeys(found))

    def has_stamps(self, paths: list[str], stamps: list[str | None]) -> bool:
        """Whether all these files still have these stamps. It is far quicker than `changes`."""
        try:
            # The system finds a short path sooner, and most builds run in the project's folder.
            spelled = paths if os.getcwd() == self.root else map(self.abs_path, paths)
            return list(map(stamp_of, map(status, spelled))) == stamps
        except (OSError, ValueError):
            return False

    def cached_facts(self) -> Facts:
        return dict(self._answers)

    def learn(self, question: Question, answer: Any) -> None:
        """Cache an answer that the caller found as it read the thing itself."""
        self._answers[question] = answer

    def forget(self, questions: Iterable[Question]) -> None:
        for question in questions:
            self._answers.pop(question, None)

    def invalidate(self) -> None:
        self._answers.clear()

    def start_build(self) -> None:
        """Waiting for a lock takes time, so the cached answers may be out of date."""
        self.invalidate()

    def abs_path(self, path: str) -> str:
        return path if os.path.isabs(path) else self._prefix + path

    def load(self, path: str, map_from: float) -> Bytes:
        """Return a file's bytes, and cache the digest of exactly those bytes."""
        info = status(abs_path := self.abs_path(path))
        if mapped := info.st_size >= map_from:
            self.learn(Stamp(path), stamp_of(info))
            if not self.maps:
                raise WouldMapError
            # A map shows later writes, so wait until any write would show in the stamp too.
            time.sleep(unsettled_for(info))
        trusted = is_trusted(info)
        data = contents(abs_path, map_from=1 if mapped else inf)
        found = (mapped and remembered(self.stamps, path, info)) or digest(data)
        if trusted:
            self.stamps[path] = (stamp_of(info), found)
        self.learn(Content(path), found)
        return data

    def glob(self, pattern: str) -> list[str]:
        """Match files outside generated folders, unless the pattern is a `@kind:name`."""
        resolved = self.project.resolve(pattern)
        listed = self.listed[pattern] = {}

        def enter(folder: str, names: list[str]) -> bool:
            marked = MARKER in names and os.path.isfile(os.path.join(self.abs_path(folder), MARKER))
            if resolved == pattern and (marked or self.is_output(folder)):
                return False
            listed[folder] = frozenset(names)
            return True

        return globs.match(self.root, resolved, enter)

    def is_output(self, folder: str) -> bool:
        """Whether the folder is inside `output`, unless `output` holds the whole project."""
        output, root, inner = (
            os.path.join(os.path.normpath(self.abs_path(path)), "")
            for path in (self.project.output, ".", folder)
        )
        return inner.startswith(output) and not root.startswith(output)

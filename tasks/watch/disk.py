"""A Disk that keeps its answers between builds, and forgets those that events point at."""

import os
import time
from collections import defaultdict, deque
from typing import Any

from ...core.files import Bytes
from ..engine.disk import Disk, InputChangedError
from ..engine.facts import Content, Matches, Question, file_of
from ..project.project import Project
from .events import EVERYTHING, Events, Polling

# A sweep asks everything again, for what sends no event. Its interval is at least so many seconds,
# and so many times what the last one took, which bounds the CPU that an idle watch uses.
_SWEEP_EVERY = (2.0, 200)
_POLL_EVERY = (0.2, 10)
_SOON = 0.05


class WatchedDisk(Disk):
    def __init__(self, project: Project, events: Events) -> None:
        super().__init__(project, maps=False)
        self._events = events
        self._pace = _POLL_EVERY if isinstance(events, Polling) else _SWEEP_EVERY
        self._next_sweep = 0.0
        self._sweep_began: float | None = None
        self._sweep_costs = deque([0.0], maxlen=4)  # the least counts: some sweeps also build
        self._real_folders: dict[str, str] = {}
        self._real_files: dict[Question, str] = {}
        self._questions: defaultdict[str, set[Question]] = defaultdict(set)  # by real path
        self._globs: defaultdict[str, set[tuple[str, str]]] = defaultdict(set)  # by real folder

    def answer(self, question: Question) -> Any:
        if not self.knows(question):
            self._watch_file(question)
        return super().answer(question)

    def load(self, path: str, map_from: float) -> Bytes:
        self._watch_file(Content(path))
        return super().load(path, map_from)

    def glob(self, pattern: str) -> list[str]:
        matches = super().glob(pattern)
        for folder in self.listed[pattern]:
            self._globs[self._real_folder(folder)].add((pattern, folder))
        self._subscribe(self.project.resolve(pattern), Matches(pattern))  # it may name one file
        return matches

    def has_stamps(self, paths: list[str], stamps: list[str | None]) -> bool:
        return False  # each file must be asked about, so that it is watched

    def start_build(self) -> None:
        """Keep the cached answers, since an event reports any change."""

    def invalidate(self) -> None:
        super().invalidate()
        for cache in (self._real_folders, self._real_files, self._questions, self._globs):
            cache.clear()
        self.sweep_within(_SOON)  # which watches every file again

    def wait(self, soon: bool) -> set[Question] | None:
        """Wait for changes. Return the questions whose answers may have changed; None means all."""
        if self._sweep_began is not None:
            least, times = self._pace
            self._sweep_costs.append(time.thread_time() - self._sweep_began)
            self.sweep_within(max(least, times * min(self._sweep_costs)))
            self._sweep_began = None
        paths = self._events.wait(_SOON if soon else self._next_sweep - time.monotonic())
        if EVERYTHING in paths or time.monotonic() >= self._next_sweep:
            self.invalidate()
            self._next_sweep, self._sweep_began = float("inf"), time.thread_time()
            return None
        return self._forget_paths(paths)

    def _forget_paths(self, real_paths: set[str]) -> set[Question]:
        questions: set[Question] = set()
        for path in real_paths:
            questions |= self._questions.get(path, set())
            parent, name = os.path.split(path)
            for pattern, folder in self._globs.get(parent, ()):
                # Most saves leave the folder's names as they were, and a large glob is slow.
                if (name in self.listed[pattern].get(folder, ())) != os.path.isfile(path):
                    questions.add(Matches(pattern))
        self.forget(questions)
        for question in questions:
            self._real_files.pop(question, None)  # it may have become a link
        return questions

    def sweep_within(self, seconds: float) -> None:
        self._next_sweep = min(self._next_sweep, time.monotonic() + seconds)

    def _watch_file(self, question: Question) -> None:
        """Watch before looking, so that no change falls between the two."""
        if not (real := self._real_files.get(question)):
            if not (path := file_of(question)):
                return
            real = self._real_files[question] = self._subscribe(path, question)
        if self._events.is_being_written(real):
            raise InputChangedError(real)

    def _subscribe(self, path: str, question: Question) -> str:
        folder, name = os.path.split(path)
        real = os.path.join(self._real_folder(folder), name)
        self._questions[real].add(question)
        if os.path.islink(real):
            folder, name = os.path.split(os.path.realpath(real))
            real = os.path.join(self._real_folder(folder), name)
            self._questions[real].add(question)
        return real

    def _real_folder(self, folder: str) -> str:
        if folder not in self._real_folders:
            existing = self._real_folders[folder] = os.path.realpath(self.abs_path(folder))
            while not os.path.isdir(existing) and existing != os.path.dirname(existing):
                existing = os.path.dirname(existing)
            if self._events.cover(existing):  # a glob lists a folder before we can watch it
                self.sweep_within(_SOON)
        return self._real_folders[folder]

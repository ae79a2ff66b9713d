"""Orders our tasks among the user's by the files that they share."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from doit.dependency import UptodateCalculator

from ...core import globs
from ...core.files import relative
from ..engine.facts import file_of
from .job import Job, job_of

_HEADER_SUFFIXES = (".h", ".hpp", ".inc", ".inl", ".cl", ".clh", ".cuh", ".glsl", ".metal", ".wgsl")


def spellings_of_outputs(job: Job) -> list[str]:
    """List the outputs as a `file_dep` might spell them, since doit compares paths as text."""
    folder = job.project.folder(job.target.name)
    names = {*job.target.known_files(), *(job.builder().outputs() or job.target.possible_files())}
    paths = [f"{folder}/{name}" for name in sorted(names)]
    spellers = (str, "./{}".format, os.path.normpath, os.path.abspath)
    return list(dict.fromkeys(spell(path) for spell in spellers for path in paths))


class Order:
    """An index of the user's `targets`. It is made once, so the cost is linear in the tasks."""

    def __init__(self) -> None:
        self._indexed = False
        self._makers: dict[str, str] = {}  # the task that makes each file
        self._below: defaultdict[str, list[str]] = defaultdict(list)  # those files, by any folder
        self._after_ours: set[str] = set()

    def tasks_before(self, job: Job, tasks: Mapping[str, Any]) -> list[str]:
        """Return the user's tasks that make a file which this target reads, or may read."""
        if not self._indexed:
            self._index(tasks, job.project.root)
        if not self._makers:
            return []
        paths = [*filter(None, map(file_of, job.builder().facts())), *self._matches(job)]
        needed = {self._makers[path] for path in paths if path in self._makers}
        # No build has yet shown whether these are included, so they go first where they can.
        needed |= {self._makers[path] for path in self._headers(job)} - self._after_ours
        # A task may list the folder that it fills, and not the files.
        folders = {folder for path in job.target.patterns for folder in _folders_above(path)}
        needed |= {self._makers[each] for each in folders & self._makers.keys()} - self._after_ours
        return sorted(needed)

    def _index(self, tasks: Mapping[str, Any], root: str) -> None:
        self._indexed = True
        ours = {name for name, task in tasks.items() if job_of(task)}
        for name, task in tasks.items():
            for target in () if name in ours else task.targets:
                self._makers[relative(os.path.abspath(target), root)] = name
        for path in self._makers:
            for folder in _folders_above(path):
                self._below[folder].append(path)
        self._after_ours = reachable(dependents_in(tasks.values()), ours)

    def _matches(self, job: Job) -> Iterator[str]:
        for pattern in map(posixpath.normpath, job.target.patterns):
            yield pattern
            folder = globs.fixed_part(pattern) if globs.has_wildcard(pattern) else pattern
            yield from (path for path in self._below.get(folder, ()) if globs.fits(path, pattern))

    def _headers(self, job: Job) -> Iterator[str]:
        tuned = job.project.targets.get(f"kernels:{getattr(job.target.options, 'kernels', '')}")
        include_dirs = getattr((tuned or job.target).options, "include_dirs", None)
        if include_dirs is not None:
            for pattern in [*job.target.patterns, *(f"{each}/*" for each in include_dirs)]:
                paths = self._below.get(globs.fixed_part(pattern), ())
                yield from (path for path in paths if path.lower().endswith(_HEADER_SUFFIXES))


class Prerequisites(UptodateCalculator):
    """The `uptodate` of a target's `calc_dep` task: only an `uptodate` is shown all the tasks."""

    def __init__(self, order: Order, job: Job) -> None:
        super().__init__()
        self._order, self._job = order, job
        self._values: dict[str, list[str]] = {}

    def setup(self, dep_manager: Any, tasks_dict: Any) -> None:
        self._values = {"task_dep": self._order.tasks_before(self._job, tasks_dict)}

    def __call__(self, task: Any, values: dict[str, Any]) -> bool:
        task.value_savers.append(self._values.copy)
        return values == self._values


def _folders_above(path: str) -> list[str]:
    parts = posixpath.normpath(path).split("/")
    return ["/".join(parts[:depth]) for depth in range(len(parts))]


def needs_of(task: Any) -> set[str]:
    return {*task.task_dep, *task.setup_tasks, *task.calc_dep}


def dependents_in(tasks: Iterable[Any]) -> dict[str, set[str]]:
    dependents: defaultdict[str, set[str]] = defaultdict(set)
    for task in tasks:
        for name in needs_of(task):
            dependents[name].add(task.name)
    return dependents


def reachable(edges: Mapping[str, set[str]], names: Iterable[str]) -> set[str]:
    found, frontier = set(), set(names)
    while frontier:
        found |= frontier
        frontier = {further for name in frontier for further in edges.get(name, ())} - found
    return found

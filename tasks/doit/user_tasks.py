"""The user's own tasks under `doit watch`. Watch sees when they are due, and doit runs them."""

import traceback
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from doit.control import TaskControl

from ..console import complain
from ..engine.facts import Content
from ..project.project import Target
from ..watch.disk import WatchedDisk
from ..watch.rounds import OtherTasks
from .job import job_of
from .ordering import Order, dependents_in, needs_of, reachable
from .tasks import HIDDEN

RunTasks = Callable[[list[str]], tuple[bool, list[Any]]]


class DoitTasks(OtherTasks):
    def __init__(self, all_tasks: list[Any], selection: list[str] | None, run: RunTasks) -> None:
        self._run = run
        control, order = TaskControl(all_tasks), Order()
        control.process(selection)
        for task in all_tasks:
            if job := job_of(task):
                task.task_dep += order.tasks_before(job, control.tasks)
        named = control.selected_tasks or []
        self._needs = {name: needs_of(task) for name, task in control.tasks.items()}
        selected = reachable(self._needs, named)
        tasks = [task for name, task in control.tasks.items() if name in selected]
        self.targets = [
            job.target._replace(after=tuple(task.task_dep))
            for task in tasks
            if (job := job_of(task))
        ]
        self._dependents = dependents_in(tasks)

        ours = {name for task in tasks if job_of(task) for name in (task.name, task.subtask_of)}
        self._theirs = {name for name in selected - ours if not name.startswith(HIDDEN)}
        # A setup task runs only when doit finds that the task that needs it must run.
        asked = {*named, *(name for task in tasks for name in task.task_dep)} & self._theirs
        self._words = {task.name: [task.name] for task in tasks if task.name in asked}
        self._keep_arguments(selection or [], control.tasks)
        self._due, self._failed = set(asked), set[str]()
        self._generated = set(control.targets)
        self._readers: defaultdict[str, set[str]] = defaultdict(set)  # tasks, by file
        self._digests: dict[str, str | None] = {}
        self._learn_files(tasks)

    def notice(self, disk: WatchedDisk) -> None:
        for path, readers in self._readers.items():
            digest = disk.answer(Content(path))
            if self._digests.get(path, digest) != digest:
                self.follow(readers)
            self._digests[path] = digest

    def follow(self, tasks: Iterable[str]) -> None:
        if due := reachable(self._dependents, tasks) & self._words.keys():
            self._due |= due | self._failed  # doit tells only that one of a run's tasks failed

    def run_due(self, disk: WatchedDisk, broken: set[str], before: Target | None = None) -> bool:
        names = self._due & reachable(self._needs, before.after) if before else self._due
        if not (names := names - reachable(self._dependents, broken)):
            return False
        words = [word for name in self._words if name in names for word in self._words[name]]
        try:
            succeeded, tasks = self._run(words)
            self._learn_files(tasks)
        except (Exception, SystemExit):  # the user's own code
            complain(traceback.format_exc().rstrip())
            succeeded = False
        self._due -= names
        self._failed = self._failed - names if succeeded else self._failed | names
        # Ignore what the tasks wrote for each other, or they would trigger themselves.
        for path in self._generated:
            self._digests.pop(path, None)
        disk.invalidate()
        return True

    def undone(self) -> set[str]:
        return self._due | self._failed

    def _keep_arguments(self, command_line: list[str], tasks: Mapping[str, Any]) -> None:
        """Keep the words of `doit watch train --epochs 9`. Such a task goes last in a run."""
        name = ""
        for word in command_line:
            if word in tasks:
                name = word
            elif name in self._words and (tasks[name].options or tasks[name].pos_arg):
                self._words[name] = [*self._words.pop(name), word]

    def _learn_files(self, tasks: Iterable[Any]) -> None:
        """Some dependencies, and some subtasks, exist only once doit has run."""
        for task in tasks:
            for owner in {task.name, task.subtask_of} & self._theirs:
                for path in task.file_dep:
                    self._readers[path].add(owner)

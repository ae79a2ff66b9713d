"""The user's own tasks under `doit watch`. We see when they are due, and doit runs them."""

import traceback
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from doit.cmd_base import ModuleTaskLoader
from doit.cmd_run import Run
from doit.control import TaskControl

from ..console import complain
from ..engine.facts import Content
from ..project.project import Target
from ..watch.disk import WatchedDisk
from ..watch.rounds import OtherTasks
from .ordering import link_by_files
from .tasks import PRUNE, job_of


class DoitTasks(OtherTasks):
    def __init__(self, command: Any, database_options: dict[str, str]) -> None:
        self._command, self._database_options = command, database_options
        link_by_files(command.task_list)
        control = TaskControl(command.task_list)
        control.process(command.sel_tasks)
        named = control.selected_tasks or []
        self._needs = {
            name: {*task.task_dep, *task.setup_tasks, *task.calc_dep}
            for name, task in control.tasks.items()
        }
        selected = _reachable(self._needs, named)
        tasks = [task for name, task in control.tasks.items() if name in selected]
        self.targets = [
            job.target._replace(after=tuple(task.task_dep))
            for task in tasks
            if (job := job_of(task))
        ]
        self._dependents: defaultdict[str, set[str]] = defaultdict(set)
        for task in tasks:
            for name in self._needs[task.name]:
                self._dependents[name].add(task.name)

        ours = {name for task in tasks if job_of(task) for name in (task.name, task.subtask_of)}
        self._theirs = selected - ours - {PRUNE}
        # A setup task runs only when doit finds that the task that needs it must run.
        asked = {*named, *(name for task in tasks for name in task.task_dep)} & self._theirs
        self._words = {task.name: [task.name] for task in tasks if task.name in asked}
        self._keep_arguments(command.sel_tasks or [], control.tasks)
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
        if due := _reachable(self._dependents, tasks) & self._words.keys():
            self._due |= due | self._failed  # doit tells only that one of a run's tasks failed

    def run_due(self, disk: WatchedDisk, broken: set[str], before: Target | None = None) -> bool:
        names = self._due & _reachable(self._needs, before.after) if before else self._due
        if not (names := names - _reachable(self._dependents, broken)):
            return False
        loader = _AfterOurTasks(self._command.loader.namespace)
        loader.config = self._command.config
        run = Run(task_loader=loader, config=loader.config, opt_vals=self._database_options)
        words = [word for name in self._words if name in names for word in self._words[name]]
        try:
            status = run.parse_execute(["--continue", *words])
            self._learn_files(run.control.tasks.values())
        except (Exception, SystemExit):  # the user's own code
            complain(traceback.format_exc().rstrip())
            status = 1
        self._due -= names
        self._failed = self._failed | names if status else self._failed - names
        # What the tasks wrote for each other is no news, or they would trigger themselves.
        for path in self._generated:
            self._digests.pop(path, None)
        disk.invalidate()
        return True

    def undone(self) -> set[str]:
        return self._due | self._failed

    def _keep_arguments(self, command_line: list[str], tasks: Mapping[str, Any]) -> None:
        """As in `doit watch train --epochs 9`. Such a task goes last: it may take the rest."""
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


class _AfterOurTasks(ModuleTaskLoader):
    """Watch has seen to our targets, so what they wait for must not run a second time."""

    def load_tasks(self, cmd: Any, pos_args: Any) -> list[Any]:
        tasks = super().load_tasks(cmd, pos_args)
        for task in tasks:
            if job := job_of(task):
                task.task_dep, task.wild_dep, job.may_crash = [], [], False
        return tasks


def _reachable(edges: Mapping[str, set[str]], names: Iterable[str]) -> set[str]:
    found, frontier = set(), set(names)
    while frontier:
        found |= frontier
        frontier = {further for name in frontier for further in edges.get(name, ())} - found
    return found

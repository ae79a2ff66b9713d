"""The user's own tasks under `doit watch`. We see when they are due, and doit runs them."""

import traceback
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from doit.cmd_base import ModuleTaskLoader, tasks_and_deps_iter
from doit.cmd_run import Run
from doit.control import TaskControl

from ..console import complain
from ..doit_tasks import PRUNE, job_of
from ..project import Target
from .disk import WatchedDisk
from .rounds import OtherTasks


class DoitTasks(OtherTasks):
    def __init__(self, command: Any, database_options: dict[str, str]) -> None:
        self._command, self._database_options = command, database_options
        control = TaskControl(command.task_list)
        control.process(command.sel_tasks)
        tasks = list(tasks_and_deps_iter(control.tasks, control.selected_tasks))
        self.selected = {task.name for task in tasks}
        self._theirs = {task.name for task in tasks} - _ours(tasks)
        self._dependents: defaultdict[str, set[str]] = defaultdict(set)
        for task in tasks:
            for name in (*task.task_dep, *task.setup_tasks):
                self._dependents[name].add(task.name)
        # A setup task runs only when doit finds that the task that needs it must run.
        asked = {*(control.selected_tasks or ()), *(n for task in tasks for n in task.task_dep)}
        self._runnable = self._theirs & asked
        self._order = [name for name in control.tasks if name in self._runnable]
        self._due = set(self._runnable)
        self._generated = set(control.targets)
        self._readers: defaultdict[str, set[str]] = defaultdict(set)  # tasks, by file
        self._digests: dict[str, str | None] = {}
        self._learn_files(tasks)

    def notice(self, disk: WatchedDisk) -> None:
        for path, readers in self._readers.items():
            digest = disk.answer(f"file:{path}")
            if self._digests.get(path, digest) != digest:
                self._make_due(readers)
            self._digests[path] = digest

    def follow(self, task: str) -> None:
        self._make_due([task])

    def run_due(self, disk: WatchedDisk, broken: set[str], before: Target | None = None) -> bool:
        names = self._due if before is None else self._upstream_due(before.after)
        if not names or not (names := names - self._downstream(broken)):
            return False
        run = Run(
            task_loader=_WithoutOurTasks(self._command.loader.namespace),
            config=self._command.config,
            opt_vals=self._database_options,
        )
        run.loader.config = self._command.config
        try:
            status = run.parse_execute(["--continue", *(n for n in self._order if n in names)])
            self._learn_files(run.control.tasks.values())
        except (Exception, SystemExit):  # the user's own code
            complain(traceback.format_exc().rstrip())
            status = 1
        self._due -= names
        self.failed = self.failed | names if status else self.failed - names
        # What the tasks wrote for each other is no news, or they would trigger themselves.
        for path in self._generated:
            self._digests.pop(path, None)
        disk.doubt_all()
        return True

    def _learn_files(self, tasks: Iterable[Any]) -> None:
        """Some dependencies, and some subtasks, exist only once doit has run."""
        for task in tasks:
            for owner in {task.name, task.subtask_of} & self._theirs:
                for path in task.file_dep:
                    self._readers[path].add(owner)

    def _make_due(self, names: Iterable[str]) -> None:
        self._due |= self._downstream(names) & self._runnable

    def _upstream_due(self, names: Iterable[str]) -> set[str]:
        return {name for name in self._due if self._downstream([name]).intersection(names)}

    def _downstream(self, names: Iterable[str]) -> set[str]:
        found, frontier = set(), set(names)
        while frontier:
            found |= frontier
            frontier = {later for name in frontier for later in self._dependents[name]} - found
        return found


class _WithoutOurTasks(ModuleTaskLoader):
    """Watch builds our targets itself, from what it holds in memory."""

    def load_tasks(self, cmd: Any, pos_args: Any) -> list[Any]:
        tasks = super().load_tasks(cmd, pos_args)
        ours = _ours(tasks)
        for task in tasks:
            task.task_dep = [name for name in task.task_dep if name not in ours]
        return [task for task in tasks if task.name not in ours]


def _ours(tasks: list[Any]) -> set[str]:
    names = {name for task in tasks if job_of(task) for name in (task.name, task.subtask_of)}
    return names | {PRUNE}

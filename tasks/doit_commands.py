"""Three of doit's commands, extended for our tasks. For any other task they are doit's own."""

from functools import partial
from typing import Any

from doit import cmd_forget, cmd_ignore, cmd_run
from doit.exceptions import InvalidCommand

from . import task_bakein


class Run(cmd_run.Run):
    """Opens no database for a dodo.py that has only our tasks: a busy or torn one stops doit."""

    def get_backends(self) -> Any:
        return {name: partial(self._open, db) for name, db in super().get_backends().items()}

    def _open(self, backend: Any, *arguments: Any, **options: Any) -> Any:
        if has_own_tasks(getattr(self.loader, "namespace", None) or {}):
            return backend(*arguments, **options)
        return _NoDatabase()


class Forget(cmd_forget.Forget):
    """Also deletes our record of a task, since that alone decides whether it runs."""

    def _execute(self, forget_sub: bool, forget_disable_default: bool, forget_all: bool) -> Any:
        from .doit_tasks import job_of

        database: Any = self.dep_manager
        jobs = {task.name: job for task in self.task_list if (job := job_of(task))}
        remove = database.remove

        def remove_ours_too(name: str) -> None:
            remove(name)
            if name in jobs:
                jobs[name].forget()

        database.remove = remove_ours_too
        if self.sel_tasks is None:  # doit 0.37 means all tasks by this, but crashes
            self.sel_tasks = [task.name for task in self.task_list]
        for job in jobs.values() if forget_all else ():
            job.forget()
        return super()._execute(forget_sub, forget_disable_default, forget_all)


class Ignore(cmd_ignore.Ignore):
    """Refuses our tasks: a build that skips one would succeed with stale output."""

    def _execute(self, pos_args: list[str]) -> Any:
        from .doit_tasks import job_of

        for task in self.task_list:
            if job_of(task) and {task.name, task.subtask_of} & set(pos_args):
                raise InvalidCommand(f"ignoring {task.name} would leave its outputs stale")
        return super()._execute(pos_args)


def has_own_tasks(namespace: dict[str, Any]) -> bool:
    """Whether a dodo.py is anything but our tasks alone."""
    creators = [
        value
        for name, value in namespace.items()
        if name.startswith("task_") or hasattr(value, "create_doit_tasks")
    ]
    return creators != [task_bakein]


class _NoDatabase:
    """A doit backend that knows nothing and stores nothing."""

    name = ""

    def _nothing(self, *_: Any) -> None:
        return None

    get = set = in_ = remove = remove_all = dump = _nothing

"""Three of doit's commands, extended for our tasks. For any other task they are doit's own."""

from functools import partial, update_wrapper
from typing import Any

from doit import cmd_forget, cmd_ignore, cmd_run
from doit.exceptions import InvalidCommand

from .. import task_bakein
from ..process import dedicate_process


class Run(cmd_run.Run):
    """Orders our tasks among the user's; or if there are none, opens no database, since a busy or
    torn one stops doit."""

    def _execute(self, *arguments: Any, **options: Any) -> Any:
        if (creators := self._creators()) == [task_bakein]:
            dedicate_process()
        elif task_bakein in creators:
            from .ordering import link_by_files

            link_by_files(self.task_list)
        return super()._execute(*arguments, **options)

    update_wrapper(_execute, cmd_run.Run._execute)  # doit picks the options by the signature

    def get_backends(self) -> Any:
        return {name: partial(self._open, db) for name, db in super().get_backends().items()}

    def _open(self, backend: Any, *arguments: Any, **options: Any) -> Any:
        only_ours = self._creators() == [task_bakein]
        return _NoDatabase() if only_ours else backend(*arguments, **options)

    def _creators(self) -> list[Any]:
        namespace = getattr(self.loader, "namespace", None) or {}
        return [
            value
            for name, value in namespace.items()
            if (name.startswith("task_") and callable(value)) or hasattr(value, "create_doit_tasks")
        ]


class Forget(cmd_forget.Forget):
    """Also deletes our record of a task, since that alone decides whether it runs."""

    def _execute(self, forget_sub: bool, forget_disable_default: bool, forget_all: bool) -> Any:
        from .tasks import job_of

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
        from .tasks import job_of

        for task in self.task_list:
            if job_of(task) and {task.name, task.subtask_of} & set(pos_args):
                raise InvalidCommand(f"ignoring {task.name} would leave its outputs stale")
        return super()._execute(pos_args)


class _NoDatabase:
    """A doit backend that knows nothing and stores nothing."""

    name = ""

    def _nothing(self, *_: Any) -> None:
        return None

    get = set = in_ = remove = remove_all = dump = _nothing

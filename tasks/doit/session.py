"""Loads dodo.py for watch, at the start and after each edit."""

import os
from functools import partial
from typing import Any

from doit.cmd_base import ModuleTaskLoader
from doit.cmd_run import Run
from doit.doit_cmd import DoitMain
from doit.exceptions import InvalidCommand, InvalidDodoFile, InvalidTask

from ...core.errors import UserError
from ..project.config import CONFIG, load_project
from ..project.project import Project, Target
from ..watch.loop import watch
from .dodo import find_dodo, is_ours, load_error, run_again
from .job import job_of
from .user_tasks import DoitTasks


def watch_dodo(words: list[str], database: Any, run: str | None, poll: bool) -> int:
    """Watch the tasks that `words` name, or by default those that a bare `doit` runs."""
    module = find_dodo()
    if not (module and module.__file__):
        raise InvalidDodoFile("watch needs a dodo.py with `from bakein.tasks import *`")
    dodo = os.path.abspath(module.__file__)
    load = partial(_load, dodo, words, database)
    return watch(load, [os.path.abspath(CONFIG), dodo], run, poll)


def _load(dodo: str, words: list[str], database: Any) -> tuple[Project, list[Target], DoitTasks]:
    try:
        namespace = dict(run_again(dodo))
        if is_ours(namespace.get("task_watch")):
            del namespace["task_watch"]
        config: Any = DoitMain().config
        loader = ModuleTaskLoader(namespace)
        loader.config = config
        defaults = {**config.get("GLOBAL", {}), **loader.load_doit_config()}.get("default_tasks")
        defaults = defaults.split(",") if isinstance(defaults, str) else defaults or []
        selection = words or [name.strip() for name in defaults if name != "watch"] or None
        run = partial(_run, namespace, config, database)
        tasks = DoitTasks(loader.load_tasks(Run, words), selection, run)
    except (InvalidCommand, InvalidDodoFile, InvalidTask) as error:
        raise UserError(str(error)) from None
    except UserError:
        raise
    except (Exception, SystemExit) as error:
        raise load_error(error, dodo) from None
    project = load_project()
    position = {task: index for index, task in enumerate(project.targets)}
    return project, sorted(tasks.targets, key=lambda target: position[target.task]), tasks


def _run(
    namespace: dict[str, Any], config: Any, database: Any, words: list[str]
) -> tuple[bool, list[Any]]:
    """Run some of the user's tasks. Return whether all succeeded, and the tasks as they ended."""
    loader = _AfterOurTasks(namespace)
    loader.config = config
    run = Run(task_loader=loader, config=config)
    backend = next(name for name, each in run.get_backends().items() if each is database.db_class)
    options = ["--continue", "--db-file", database.name, "--backend", backend]
    return run.parse_execute([*options, *words]) == 0, list(run.control.tasks.values())


class _AfterOurTasks(ModuleTaskLoader):
    """Watch has built our targets, so the tasks that they wait for must not run a second time."""

    def load_tasks(self, cmd: Any, pos_args: Any) -> list[Any]:
        tasks = super().load_tasks(cmd, pos_args)
        for task in tasks:
            if job := job_of(task):
                task.task_dep, task.wild_dep, task.calc_dep, job.may_crash = [], [], set(), False
        return tasks

"""Orders our tasks among the user's by the files that they share, as doit does for `file_dep`."""

import os
from typing import Any

from ...core import globs
from ...core.files import relative
from ..engine.facts import file_of
from .tasks import job_of


def link_by_files(tasks: list[Any]) -> None:
    ours = [(task, job) for task in tasks if (job := job_of(task))]
    theirs = [task for task in tasks if not job_of(task)]
    if not ours:
        return
    project = ours[0][1].project

    def spelled(path: str) -> str:
        return relative(os.path.abspath(path), project.root)

    writers = {project.folder(job.target.name): task.name for task, job in ours}
    for task in theirs:
        folders = (os.path.dirname(spelled(path)) for path in sorted(task.file_dep))
        _depend(task, [writers[folder] for folder in folders if folder in writers])

    makers = {spelled(path): task.name for task in theirs for path in task.targets}
    for task, job in ours if makers else ():
        read = set(map(file_of, job.builder().facts()))  # such as headers, which no pattern names
        patterns = job.target.patterns
        needed = (p for p in makers if p in read or any(globs.fits(p, each) for each in patterns))
        _depend(task, [makers[path] for path in needed])


def _depend(task: Any, names: list[str]) -> None:
    task.task_dep = list(dict.fromkeys([*task.task_dep, *names]))

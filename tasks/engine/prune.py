"""Removes a target's outputs: on `doit clean`, and when it has left the config."""

import os

from ..project.project import MARKER, Project
from .folder import Folder
from .record import RecordFile
from .step_cache import delete_steps


def orphans(project: Project) -> list[str]:
    """The names of folders that this config filled and no longer mentions."""
    try:
        names = set(os.listdir(project.abs_path(project.output)))
    except OSError:
        return []
    names -= {MARKER, *(target.name for target in project.targets.values())}
    folders = [Folder(project, name) for name in sorted(names)]
    return [folder.name for folder in folders if folder.is_marked() and folder.is_clearable()]


def remove_outputs(project: Project, name: str) -> None:
    folder, records = Folder(project, name), RecordFile(project, name)
    if folder.is_clearable():
        with records.lock():
            folder.clear()
            records.delete()
            delete_steps(project, name)

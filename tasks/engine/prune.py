"""Removes a target's outputs: on `doit clean`, and when it has left the config."""

import os

from ...core.errors import about
from ..project.project import MARKER, Project
from .marked_folder import MarkedFolder
from .record import RecordFile


def orphans(project: Project) -> list[str]:
    """Return the names of the folders that this config filled and no longer mentions."""
    try:
        names = set(os.listdir(project.abs_path(project.output)))
    except OSError:
        return []
    names -= {MARKER, *(target.name for target in project.targets.values())}
    return [name for name in sorted(names) if MarkedFolder(project, name).is_clearable()]


def remove_outputs(project: Project, name: str) -> None:
    from .step_cache import delete_steps  # a run with nothing to do needs no step

    folder, records = MarkedFolder(project, name), RecordFile(project, name)
    if folder.is_clearable():
        with about(folder.path), records.lock():
            folder.clear(record.output_digests if (record := records.load()) else {})
            records.delete()
            delete_steps(project, name)

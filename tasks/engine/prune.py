"""Removes a target's outputs: on `doit clean`, and when it has left the config."""

import os

from ..project import Project
from .folder import MARKER, Folder
from .record import RecordFile


def orphans(project: Project) -> list[str]:
    """The names of folders that this config filled and no longer mentions."""
    try:
        names = set(os.listdir(project.place(project.output)))
    except OSError:
        return []
    names -= {MARKER, *(target.name for target in project.targets.values())}
    return [name for name in sorted(names) if _is_orphan(Folder(project, name))]


def remove_outputs(project: Project, name: str) -> None:
    folder, records = Folder(project, name), RecordFile(project, name)
    if folder.read_marker() is not None and not folder.rival():
        with records.lock():
            folder.clear()
            records.delete()


def _is_orphan(folder: Folder) -> bool:
    if folder.read_marker() != folder.marker:
        return False
    # Once it is down to the marker and the user's own files, there is nothing left to do.
    return bool(folder.our_files()) or os.listdir(folder.place) == [MARKER]

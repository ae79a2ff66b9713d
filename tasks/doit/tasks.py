"""Turns bakein.toml into doit tasks."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from doit.exceptions import InvalidDodoFile

from ...core.errors import UserError
from ..console import use_utf8_in_pipes
from ..engine.prune import orphans, remove_outputs
from ..engine.report import prune_and_report
from ..engine.stamps import Stamps
from ..process import dedicate_process
from ..project.config import load_project
from .dodo import find_dodo, users_creators
from .job import Job, guarded
from .ordering import Order, Prerequisites, spellings_of_outputs

HIDDEN = "_bakein"  # how the names of our helper tasks start
# Capturing swaps sys.stdout for the whole process, which garbles `-P thread`.
_UNCAPTURED = {"io": {"capture": False}, "verbosity": 0}


def create_tasks() -> Iterator[dict[str, Any]]:
    use_utf8_in_pipes()
    dodo = find_dodo()
    alone = bool(dodo) and not users_creators(vars(dodo))
    if alone and "watch" not in sys.argv:
        dedicate_process()
    try:
        project = load_project()
        first = [f"{HIDDEN}_prune"] if orphans(project) else []
    except UserError as error:
        raise InvalidDodoFile(str(error)) from None
    if first:
        prune = [_Removal("former targets", partial(prune_and_report, project))]
        yield {"basename": first[0], "actions": prune, "clean": prune, **_UNCAPTURED}

    stamps: Stamps = {}  # shared, so that a file is hashed once however many targets read it
    order = Order()
    for target in project.targets.values():
        job, folder = Job(project, target, stamps), project.folder(target.name)
        task = {
            "basename": target.kind,
            "name": target.name,
            "doc": f"bake into {folder}",
            "task_dep": [*first, *target.after],
            "targets": job.files,
            "uptodate": [job],
            "actions": [job.build],
            "clean": [_Removal(folder, partial(remove_outputs, project, target.name))],
            **_UNCAPTURED,
        }
        if not alone:
            helper = f"{HIDDEN}_before_{target.name}"
            yield {"basename": helper, "actions": None, "uptodate": [Prerequisites(order, job)]}
            task |= {"calc_dep": [helper], "targets": spellings_of_outputs(job)}
        yield task


class _Removal:
    """An action that doit shows by what it removes."""

    def __init__(self, what: str, remove: Callable[[], None]) -> None:
        self.what, self.remove = what, remove

    def __call__(self) -> None:
        if guarded(self.remove):
            sys.exit(1)  # `doit clean` would go on, and report success

    def __repr__(self) -> str:
        return f"<remove {self.what} at {id(self):#x}>"  # doit shows what lies before " at "

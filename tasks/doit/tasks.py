"""bakein.toml as doit tasks. doit orders and runs them; our own records say which are fresh."""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from doit.dependency import UptodateCalculator
from doit.exceptions import InvalidDodoFile, TaskFailed

from ...core.errors import UserError
from ..console import INTERRUPTED, brief, complain
from ..engine.builder import Builder
from ..engine.disk import Disk
from ..engine.prune import orphans, remove_outputs
from ..engine.record import RecordFile
from ..engine.report import build_aloud, prune_aloud
from ..engine.stamps import Stamps
from ..project.config import load_project
from ..project.project import Project, Target

PRUNE = "_bakein_prune"
# Capturing swaps sys.stdout for the whole process, which garbles `-P thread`.
_UNCAPTURED = {"io": {"capture": False}, "verbosity": 0}


class Job(UptodateCalculator):
    """A target's side of its doit task. As `uptodate`, it prints as the reason in `doit info`."""

    def __init__(self, project: Project, target: Target, stamps: Stamps) -> None:
        super().__init__()
        self.project, self.target, self._stamps = project, target, stamps
        self.may_crash = True  # as a process does when a file that it has mapped is truncated
        self._reasons: list[str] = []
        self._database: Any = None

    def setup(self, dep_manager: Any, tasks_dict: Any) -> None:
        self._database = dep_manager

    def __call__(self, task: Any) -> bool:
        builder, database, self._database = self.builder(), self._database, None  # it cannot pickle
        self._reasons = builder.why_stale()
        # For `result_dep`, when watch, CMake or another machine did the work.
        if not self._reasons and database.get_result(task.name) != (result := builder.outputs()):
            task.result = task.values = result
            database.save_success(task)
        return not self._reasons

    def __repr__(self) -> str:
        return brief(self._reasons, 20)

    def build(self) -> TaskFailed | dict[str, str | None]:
        """The task's result is the digest of each output."""
        builder = self.builder()
        reasons = self._reasons or builder.why_stale() or ["asked to"]
        return _guarded(lambda: build_aloud(builder, reasons).error) or builder.outputs()

    def forget(self) -> None:
        RecordFile(self.project, self.target.name).delete()

    def builder(self) -> Builder:
        # A Disk of its own each time, since any task may have changed files meanwhile.
        maps = self.may_crash and not _in_worker()
        return Builder(self.target, Disk(self.project, self._stamps, maps))


class _Removal:
    """An action that doit shows by what it removes."""

    def __init__(self, what: str, step: Callable[[], None]) -> None:
        self.what, self.step = what, step

    def __call__(self) -> TaskFailed | None:
        return _guarded(self.step)

    def __repr__(self) -> str:
        return f"<remove {self.what}>"


def create_tasks() -> Iterator[dict[str, Any]]:
    try:
        project = load_project()
        first = [PRUNE] if orphans(project) else []
    except UserError as error:
        raise InvalidDodoFile(str(error)) from None
    if first:
        prune = [_Removal("former targets", partial(prune_aloud, project))]
        yield {"basename": PRUNE, "actions": prune, "clean": prune, **_UNCAPTURED}

    stamps: Stamps = {}  # shared, so that a file is hashed once however many targets read it
    for target in project.targets.values():
        job, folder = Job(project, target, stamps), project.folder(target.name)
        yield {
            "basename": target.kind,
            "name": target.name,
            "doc": f"bake into {folder}",
            "task_dep": [*first, *target.after],
            "targets": [f"{folder}/{name}" for name in target.known_files()],
            "uptodate": [job],
            "actions": [job.build],
            "clean": [_Removal(folder, partial(remove_outputs, project, target.name))],
            **_UNCAPTURED,
        }


def job_of(task: Any) -> Job | None:
    """Our side of a doit task, if it is one of ours."""
    return next((check for check, *_ in task.uptodate if isinstance(check, Job)), None)


def _guarded(step: Callable[[], UserError | None]) -> TaskFailed | None:
    """Users' mistakes go to standard error, where doit would put them on standard output."""
    try:
        error = step()
    except UserError as raised:
        complain(str(error := raised))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SystemExit as stop:  # doit would end the run there, and report success
        complain(str(error := UserError(f"a library called exit({stop.code})")))
    return TaskFailed(str(error), report=False) if error else None


def _in_worker() -> bool:
    """doit hangs if one of its workers dies, so a worker must not map a file itself."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.parent_process())

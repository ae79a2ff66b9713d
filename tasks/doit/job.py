"""A target's side of its doit task. doit runs it; our own record says whether it is up to date."""

import sys
from collections.abc import Callable
from typing import Any

from doit.dependency import UptodateCalculator
from doit.exceptions import TaskFailed

from ...core.errors import UserError
from ..console import INTERRUPTED, StreamError, brief, complain
from ..engine.builder import Builder
from ..engine.disk import Disk
from ..engine.report import build_and_report
from ..engine.stamps import Stamps
from ..project.project import Project, Target


class Job(UptodateCalculator):
    def __init__(self, project: Project, target: Target, stamps: Stamps) -> None:
        super().__init__()
        self.project, self.target, self._stamps = project, target, stamps
        self.may_crash = True  # as a process does when a file that it has mapped is truncated
        self.files = [f"{project.folder(target.name)}/{name}" for name in target.known_files()]
        self._reasons: list[str] = []
        self._database: Any = None

    def setup(self, dep_manager: Any, tasks_dict: Any) -> None:
        self._database = dep_manager

    def __call__(self, task: Any) -> bool:
        builder, database = self.builder(), self._database
        self._database = None  # it cannot be pickled for a worker
        task.targets = self.files  # the others served only to order the tasks, and need not exist
        self._reasons = builder.why_stale()
        # `result_dep` must also see work that watch, CMake or another machine did.
        if not self._reasons and database.get_result(task.name) != (result := builder.outputs()):
            task.result = task.values = result
            database.save_success(task)
        return not self._reasons

    def __repr__(self) -> str:
        """`doit info` prints this as the reason to run."""
        return brief(self._reasons, 20)

    def build(self) -> TaskFailed | dict[str, str | None]:
        """Build the target. The task's result is the digest of each output."""
        builder = self.builder()
        reasons = self._reasons or builder.why_stale() or ["asked to"]
        return guarded(lambda: build_and_report(builder, reasons).error) or builder.outputs()

    def builder(self) -> Builder:
        # A new Disk each time, since any task may have changed files meanwhile.
        maps = self.may_crash and not _in_worker()
        return Builder(self.target, Disk(self.project, self._stamps, maps))


def job_of(task: Any) -> Job | None:
    """Return our side of a doit task, if it is a target's."""
    return next((check for check, *_ in task.uptodate if isinstance(check, Job)), None)


def guarded(action: Callable[[], UserError | None]) -> TaskFailed | None:
    """Run an action. Its error goes to standard error, where doit would use standard output."""
    try:
        error = action()
    except UserError as raised:
        complain(str(error := raised))
    except StreamError as raised:
        complain(str(error := UserError(str(raised), "standard output")))
    except MemoryError:
        complain(str(error := UserError("out of memory")))
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except SystemExit as stop:  # doit would end the run there, and report success
        complain(str(error := UserError(f"a library called exit({stop.code})")))
    return TaskFailed(str(error), report=False) if error else None


def _in_worker() -> bool:
    """doit hangs if one of its workers dies, so a worker must not map a file itself."""
    multiprocessing = sys.modules.get("multiprocessing")
    return bool(multiprocessing and multiprocessing.parent_process())

"""`doit watch`, which doit finds through an entry point."""

import os
import sys
import traceback
from contextlib import suppress
from importlib.util import cache_from_source
from typing import TYPE_CHECKING, Any

from doit import loader as dodo_loader
from doit.exceptions import InvalidCommand, InvalidDodoFile, InvalidTask

from ...core import __version__
from ...core.errors import UserError
from ..watch import POLL_HELP, RUN_HELP
from .commands import Run

if TYPE_CHECKING:
    from ..project.project import Project, Target
    from ..watch.rounds import OtherTasks


class Watch(Run):
    doc_purpose = "build, then rebuild on every save (bakein)"
    doc_usage = "[TASK...]"
    cmd_options = (  # pyright: ignore[reportAssignmentType]
        {"name": "command", "long": "run", "type": str, "default": None, "help": RUN_HELP},
        {"name": "poll", "long": "poll", "type": bool, "default": False, "help": POLL_HELP},
    )

    def parse_execute(self, in_args: list[str]) -> int:
        from ..project.config import (
            CONFIG,  # `doit help` imports this module too, so these wait until now
        )
        from ..watch.loop import watch

        if in_args[:1] in (["-h"], ["--help"], ["--version"]):
            print(f"bakein {__version__}" if in_args[0] == "--version" else self.help())
            return 0
        options = self.cmdparser.parse(in_args)[0] | self.opt_vals
        dodo = _find_dodo(options["dodoFile"], options["seek_file"])
        root = os.path.abspath(options["cwdPath"] or os.path.dirname(dodo))
        self.opt_vals = self.opt_vals | {"dodoFile": dodo, "cwdPath": root}
        recipes = [os.path.join(root, CONFIG), dodo]
        return watch(
            lambda: self._load(in_args, dodo), recipes, options["command"], options["poll"]
        )

    def _load(self, in_args: list[str], dodo: str) -> Any:
        sys.modules.pop(os.path.splitext(os.path.basename(dodo))[0], None)
        with suppress(OSError):  # Python trusts bytecode of the same size and second
            os.unlink(cache_from_source(dodo))
        self.dep_manager = None
        try:
            return super().parse_execute(in_args)
        except (InvalidCommand, InvalidDodoFile, InvalidTask) as error:
            raise UserError(str(error)) from None
        except UserError:
            raise
        except (Exception, SystemExit) as error:  # the user's own code, perhaps half typed
            raise UserError(_without_our_frames(error, dodo), os.path.relpath(dodo)) from None
        finally:
            if database := self.dep_manager:
                database.close()

    def _execute(  # pyright: ignore[reportIncompatibleMethodOverride]
        self, dep_file: str, backend: str
    ) -> "tuple[Project, list[Target], OtherTasks]":
        from ..project.config import load_project
        from .user_tasks import DoitTasks

        tasks = DoitTasks(self, {"dep_file": dep_file, "backend": backend})
        project = load_project()
        order = list(project.targets)
        return project, sorted(tasks.targets, key=lambda target: order.index(target.task)), tasks


def _find_dodo(name: str, seek: bool) -> str:
    folder = os.getcwd()
    while not os.path.exists(path := os.path.join(folder, name)):
        if not seek or folder == os.path.dirname(folder):
            dodo_loader.get_module(name)  # raises doit's own error
        folder = os.path.dirname(folder)
    return os.path.abspath(path)


def _without_our_frames(error: BaseException, dodo: str) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if f.filename == dodo]
    lines = [*traceback.format_list(frames), *traceback.format_exception_only(error)]
    return "cannot be loaded\n" + "".join(lines).rstrip()

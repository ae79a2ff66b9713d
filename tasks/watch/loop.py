"""The resident process: load the project, then run a round after every burst of changes."""

import os
from collections.abc import Callable
from contextlib import closing, suppress

from ...core.errors import UserError
from ..console import complain, paint, say
from ..engine.disk import InputChangedError
from ..engine.facts import Content
from ..engine.report import prune_and_report
from ..project.config import DEFAULT_OUTPUT
from ..project.project import Project, Target
from .command import Command
from .disk import WatchedDisk
from .events import Events, Polling
from .rounds import OtherTasks, Rounds

Load = Callable[[], tuple[Project, list[Target], OtherTasks]]


def watch(load: Load, recipes: list[str], run: str | None, poll: bool) -> int:
    """Build until Ctrl-C. `recipes` are the files that `load` reads, the config first."""
    with suppress(KeyboardInterrupt), closing(Polling() if poll else Events()) as events:
        command = Command(run) if run else None
        root, config = os.path.split(recipes[0])
        disk = WatchedDisk(Project(root, config, DEFAULT_OUTPUT, {}), events)
        loaded_from, rounds, suspects, announced = None, None, None, False
        while True:
            try:
                if (digests := [disk.answer(Content(path)) for path in recipes]) != loaded_from:
                    loaded_from, rounds = digests, _load(load, disk)
                if rounds and rounds.run(suspects) and command:
                    command.request()
            except InputChangedError:  # a file is half written; look at everything again
                disk.wait(soon=True)
                suspects = None
                continue
            unfinished = bool(rounds and rounds.unfinished)
            if not announced and not unfinished:
                if rounds:
                    rounds.warm_up()
                say(paint("watching for changes; Ctrl-C stops", "dim"))
                announced = True
            suspects = disk.wait(soon=unfinished)
    return 0


def _load(load: Load, disk: WatchedDisk) -> Rounds | None:
    try:
        disk.project, targets, others = load()
        prune_and_report(disk.project)
    except UserError as error:
        complain(str(error))
        return None
    disk.invalidate()
    return Rounds(targets, others, disk)

"""The resident process: load the project, then play a round after every burst of changes."""

import os
import subprocess
from collections.abc import Callable
from contextlib import closing, suppress

from ...core.errors import UserError
from ..console import complain, paint, say
from ..engine.disk import InputChangedError
from ..engine.facts import Content
from ..engine.report import prune_aloud
from ..project.config import DEFAULT_OUTPUT
from ..project.project import Project, Target
from .disk import WatchedDisk
from .events import Events, Polling
from .rounds import OtherTasks, Rounds

Load = Callable[[], tuple[Project, list[Target], OtherTasks]]


def watch(load: Load, recipes: list[str], command: str | None, poll: bool) -> int:
    """`recipes` are the files that `load` reads, the config first. Returns on Ctrl-C."""
    with suppress(KeyboardInterrupt), closing(Polling() if poll else Events()) as events:
        root, config = os.path.split(recipes[0])
        disk = WatchedDisk(Project(root, config, DEFAULT_OUTPUT, {}), events)
        loaded_from, rounds, doubted, announced = None, None, None, False
        while True:
            try:
                if (digests := [disk.answer(Content(path)) for path in recipes]) != loaded_from:
                    loaded_from, rounds = digests, _load(load, disk)
                if rounds and rounds.play(doubted) and command:
                    _run(command)
            except InputChangedError:  # a file is half written; nothing that we doubted may be lost
                disk.wait(soon=True)
                doubted = None
                continue
            unfinished = bool(rounds and rounds.unfinished)
            if not announced and not unfinished:
                if rounds:
                    rounds.warm_up()
                say(paint("watching for changes; Ctrl-C stops", "dim"))
                announced = True
            doubted = disk.wait(soon=unfinished)
    return 0


def _load(load: Load, disk: WatchedDisk) -> Rounds | None:
    try:
        disk.project, targets, others = load()
        prune_aloud(disk.project)
    except UserError as error:
        complain(str(error))
        return None
    disk.invalidate()
    return Rounds(targets, others, disk)


def _run(command: str) -> None:
    if status := subprocess.call(command, shell=True):
        complain(f"`{command}` exited with status {status}", "warning")

"""`doit watch`: a task that does nothing unless it is named, and then takes over the process."""

import sys
from typing import Any

from doit.dependency import UptodateCalculator

from ..watch import POLL_HELP, RUN_HELP


def watch_task() -> dict[str, Any]:
    return {
        "actions": None,
        "params": [
            {"name": "run", "long": "run", "type": str, "default": None, "help": RUN_HELP},
            {"name": "poll", "long": "poll", "type": bool, "default": False, "help": POLL_HELP},
        ],
        "pos_arg": "tasks",
        "uptodate": [_Start()],
    }


class _Start(UptodateCalculator):
    """Starts watch. Unlike an action or a teardown, this runs in doit's main thread under `-n`."""

    def setup(self, dep_manager: Any, tasks_dict: Any) -> None:
        self._database = dep_manager

    def __call__(self, task: Any) -> bool:
        if task.pos_arg_val is None:  # it was not named
            return False  # and with no actions, it runs without a word
        from .session import watch_dodo  # watchdog is slow to import

        self._database.close()  # each run of the user's tasks opens it again
        sys.exit(watch_dodo(task.pos_arg_val, self._database, **task.options))

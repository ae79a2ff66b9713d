"""What runs the library. A dodo.py needs one line: `from bakein.tasks import *`."""

from collections.abc import Iterator
from typing import Any

__all__ = ["task_bakein", "task_watch"]

# The imports are late so that the `bakein` command never imports doit.


def task_bakein() -> Iterator[dict[str, Any]]:
    from .doit.tasks import create_tasks

    yield from create_tasks()


def task_watch() -> dict[str, Any]:
    """build, then rebuild on every save"""
    from .doit.watch import watch_task

    return watch_task()

"""What runs the library. A dodo.py needs one line: `from bakein.tasks import *`."""

from collections.abc import Iterator
from typing import Any

__all__ = ["task_bakein"]


def task_bakein() -> Iterator[dict[str, Any]]:
    from .doit.tasks import create_tasks  # so that the `bakein` command never imports doit

    yield from create_tasks()

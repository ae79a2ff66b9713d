"""The kinds of target. Each is a module that imports its heavy libraries only inside `bake`."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from typing import Any, Protocol, cast

from ...core.files import Files
from ...core.options import BaseOptions
from ...core.output import Inventory, Output
from ...core.steps import Check

KINDS = ("kernels", "shaders", "tuning", "params", "blobs", "models")


class Kind(Protocol):
    """What the engine needs of a kind's module.

    A kind on the route to C also has `plan(name, options, files)`, for `inspect` and `verify`.
    One that refers to other targets has `linked(options, options_by_task)`.
    """

    Options: type[BaseOptions]  # the keys of [KIND.NAME]

    def bake(
        self, name: str, options: Any, files: Files
    ) -> Iterable[Output | Check | Inventory | str]:
        """Read through `files` alone; yield the outputs, any checks, and remarks for the log."""
        ...

    def known_files(self, name: str, options: Any) -> list[str]:
        """Return the outputs' names, payloads aside. `shards` is always set."""
        ...

    def sizes(self, options: Any, files: Files) -> dict[str, int]:
        """Return the size of each tensor, kernel, table or file that the target bakes."""
        ...


@cache
def load_kind(kind: str) -> Kind:
    return cast(Kind, import_module(f"{__name__}.{kind}"))

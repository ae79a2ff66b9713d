"""The kinds of target. Each is a module that imports its heavy libraries only inside `bake`."""

from collections.abc import Iterable
from importlib import import_module
from typing import Any, Protocol, cast

from ...core.files import Files
from ...core.output import Inventory, Output
from ...core.steps import Check

_ARRAYS = r"NAME\.[hc]|NAME_shard[0-9]+\.[cS]|NAME_[0-9a-f]{32}\.bin"
# Each kind, with all that it may write. In its folder, these files are ours to replace and remove.
KINDS = {
    "kernels": r"NAME\.(h|c|cc)|NAME_shard[0-9]+\.c",
    "tuning": r"NAME\.(h|c|cc)",
    "params": _ARRAYS,
    "blobs": _ARRAYS,
    "models": r"NAME\.nb|__model__\.nb|param\.nb|model\.pdmodel|model\.pdiparams",
}


class Kind(Protocol):
    Options: type[Any]  # a frozen dataclass whose fields are the keys of [KIND.NAME]

    def bake(
        self, name: str, options: Any, files: Files
    ) -> Iterable[Output | Check | Inventory | str]:
        """Read through `files` alone; yield the outputs, any checks, and remarks for the log."""
        ...

    def known_files(self, name: str, options: Any) -> list[str]:
        """The outputs whose names follow from the options alone, given that `shards` is set."""
        ...

    def sizes(self, options: Any, files: Files) -> dict[str, int]:
        """The bytes of each tensor, kernel, table or file that the target bakes."""
        ...


def load_kind(kind: str) -> Kind:
    return cast(Kind, import_module(f"{__name__}.{kind}"))

"""Keeps `bakein convert` from overwriting a file that its input needs."""

import os
from collections.abc import Iterable

from ...core.errors import UserError
from ...core.files import Bytes, Files


class SparedInputs(Files):
    """Remembers every file that is read, such as a shard or a model's weights."""

    def __init__(self, source: str) -> None:
        super().__init__()
        self._source = source
        self._loaded: set[str] = set()

    def refuse_to_overwrite(self, outputs: Iterable[str]) -> None:
        """Raise if an output is a file that was read, unless IN itself is being replaced."""
        existing = [path for path in outputs if os.path.exists(path)]
        if os.path.exists(self._source) and _any_is(existing, self._source):
            return
        for path in existing:
            if _any_is(self._loaded, path):
                raise UserError("is part of the input, and would be lost; choose another OUT", path)

    def _load(self, path: str, map_from: float) -> Bytes:
        data = super()._load(path, map_from)
        self._loaded.add(path)
        return data


def _any_is(paths: Iterable[str], other: str) -> bool:
    """Compare the files themselves, since links and letter case give one file several paths."""
    return any(os.path.samefile(path, other) for path in paths)

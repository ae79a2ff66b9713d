"""What a target's last good build read and wrote: `<output>/.bakein/NAME.json`.

It is a cache. A checksum leads the file, and one that fails it counts as absent.
"""

import json
import os
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

from ...core.digests import digest
from ...core.errors import about
from ..project.project import Project
from .facts import Facts, facts_from
from .recipe import Recipe
from .stamps import Stamps


class Record(NamedTuple):
    recipe: Recipe
    facts: Facts
    outputs: dict[str, str | None]  # name: digest
    fingerprints: dict[str, str | None]
    stamps: Stamps


class RecordFile:
    def __init__(self, project: Project, name: str) -> None:
        self._stem = project.state_file(name)
        self._folder = os.path.dirname(self._stem)
        self._last: tuple[bytes, Record] | None = None  # spares watch the parsing

    def load(self) -> Record | None:
        try:
            with open(f"{self._stem}.json", "rb") as file:
                checksum = file.readline(64)
                if not self._last or self._last[0] != checksum:
                    if _checksum(body := file.read()) != checksum:
                        return None
                    recipe, facts, *rest = json.loads(body)
                    self._last = (checksum, Record(recipe, facts_from(facts), *rest))
                return self._last[1]
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def save(self, record: Record) -> None:
        stored = [record.recipe, list(record.facts.items()), *record[2:]]
        body = json.dumps(stored, separators=(",", ":"), check_circular=False).encode()
        self._last = (_checksum(body), record)
        with about(f"{self._stem}.json"), open(f"{self._stem}.json", "wb") as file:
            file.write(self._last[0] + body)

    def delete(self) -> None:
        with about(f"{self._stem}.json"), suppress(FileNotFoundError):
            os.unlink(f"{self._stem}.json")

    def lock(self) -> AbstractContextManager[object]:
        """Keeps other threads and processes out of this target. It dies with its process."""
        import locket

        with about(self._folder):
            os.makedirs(self._folder, exist_ok=True)
        return locket.lock_file(f"{self._stem}.lock")


def _checksum(body: bytes) -> bytes:
    return f"{digest(body)}\n".encode()

"""What a target's last good build read and wrote: `<output>/.bakein/NAME.json`.

It is a cache. A checksum leads the file, and one that fails it counts as absent.
"""

import json
import os
from contextlib import AbstractContextManager, suppress
from functools import cache
from typing import NamedTuple

from ... import core, templates
from ...core.digests import digest, hasher
from ...core.errors import about
from ..project.project import Project, Target
from .disk import Facts
from .folder import MARKER
from .stamps import Stamps


class Record(NamedTuple):
    recipe: dict[str, str]
    facts: Facts
    outputs: dict[str, str | None]  # name: digest
    fingerprints: dict[str, str | None]
    passed: list[str]  # the fingerprints of its checks
    stamps: Stamps


class RecordFile:
    def __init__(self, project: Project, name: str) -> None:
        self._folder = project.place(project.folder(MARKER))
        self._stem = os.path.join(self._folder, name)
        self._last: tuple[bytes, Record] | None = None  # spares watch the parsing

    def load(self) -> Record | None:
        try:
            with open(f"{self._stem}.json", "rb") as file:
                checksum = file.readline(64)
                if not self._last or self._last[0] != checksum:
                    if _checksum(body := file.read()) != checksum:
                        return None
                    self._last = (checksum, Record(**json.loads(body)))
                return self._last[1]
        except (OSError, ValueError, TypeError):
            return None

    def save(self, record: Record) -> None:
        body = json.dumps(record._asdict(), separators=(",", ":")).encode()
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


def recipe_of(target: Target) -> dict[str, str]:
    """All that decides the outputs, apart from the inputs."""
    options = {key: digest(ascii(value).encode()) for key, value in vars(target.options).items()}
    return {"bakein": _code_digest(), "kind": target.kind, **options}


def _checksum(body: bytes) -> bytes:
    return f"{digest(body)}\n".encode()


@cache
def _code_digest() -> str:
    """Our code and templates, rather than the version number, which a git install leaves as is."""
    running = hasher()
    tasks = os.path.dirname(os.path.dirname(__file__))
    for package in (core.__path__[0], tasks, templates.__path__[0]):
        for folder, subfolders, names in os.walk(package):
            subfolders[:] = sorted(set(subfolders) - {"__pycache__"})
            for name in sorted(names):
                with open(f"{folder}/{name}", "rb", buffering=0) as file:
                    running.update(file.readall())
    return running.hexdigest()

"""Keeps the results of a target's steps in `<output>/.bakein/NAME.steps/`, one to a file.

It is a cache: a damaged result counts as absent. An encrypted target's results are encrypted.

A mapped input can change under a step, whose result would then be kept under the wrong digest.
So once a build has mapped one, its results are pending until `settle` finds the inputs untouched.
"""

import json
import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from math import inf

from ...core.errors import UserError, about
from ...core.files import MAP_FROM, Bytes, contents
from ...core.output import TEMPORARY, Draft
from ...core.steps import Steps
from ..project.project import Project, Target
from .disk import Disk
from .facts import Facts
from .recipe import code_digest
from .step_envelopes import Checksummed, Encrypted, Envelope

BUILDS_KEPT = 4  # so that an undo or a switch of branch is free
_HISTORY = "history.json"
_RESULT = re.compile(f"[0-9a-f]{{32}}|{TEMPORARY}")

LoadKey = Callable[[str | None, str | None], bytes]


class StepCache(Steps):
    def __init__(self, disk: Disk, target: Target, load_key: LoadKey, read_only: bool) -> None:
        self.used: set[str] = set()  # the files of the results that this build relies on
        self.mapped_inputs: Facts = {}  # their stamps
        self._pending: dict[str, str] = {}  # temporary names, which only this build knows
        self._disk, self._folder = disk, _folder(disk.project, target.name)
        self._options, self._load_key, self._read_only = target.options, load_key, read_only
        self._map_from = MAP_FROM if disk.maps else inf

    def get(self, key: str) -> Bytes | None:
        name = self._use(key)
        try:
            stored = contents(self._path(name), self._map_from)
        except (OSError, UserError):
            return None
        return self._envelope.open(name, memoryview(stored))

    def put(self, key: str, chunks: Iterable[Bytes]) -> None:
        if self._read_only:
            return
        name = self._use(key)
        if self.mapped_inputs:
            self._pending.setdefault(name, f".bakein-{os.urandom(8).hex()}.tmp")
        with about(self._folder), Draft(self._path(name)) as draft:
            os.makedirs(self._folder, exist_ok=True)
            draft.write(self._envelope.close(name, chunks))
            draft.publish()

    def settle(self) -> None:
        """Keep the pending results if no mapped input has changed, and otherwise delete them."""
        stamps, look = self.mapped_inputs.items(), self._disk.fresh_answer
        untouched = self._pending and all(look(question) == stamp for question, stamp in stamps)
        for name in list(self._pending):
            with suppress(OSError):  # Windows keeps a file that is still mapped
                if untouched:
                    os.replace(self._path(name), os.path.join(self._folder, name))
                else:
                    os.unlink(self._path(name))
        self._pending.clear()

    def prune(self) -> None:
        """After a good build, delete the results that none of the last few builds used."""
        self.settle()
        if not os.path.isdir(self._folder):
            return
        # Under another key, or none, nothing old is kept: it may be plaintext.
        era, latest = self._envelope.name(code_digest()), sorted(self.used)
        earlier = [build for build in self._history().get(era, []) if build != latest]
        builds = [latest, *earlier][:BUILDS_KEPT]
        with about(self._folder), open(os.path.join(self._folder, _HISTORY), "w") as file:
            file.write(json.dumps({era: builds}))
        _delete_results(self._folder, kept={name for build in builds for name in build})

    @cached_property
    def _envelope(self) -> Envelope:
        options = self._options
        if getattr(options, "encrypted", False):
            return Encrypted(self._load_key(options.key_file, options.key_env))
        return Checksummed()

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, self._pending.get(name, name))

    def _use(self, key: str) -> str:
        self.used.add(name := self._envelope.name(code_digest() + key))
        return name

    def _history(self) -> dict[str, list[list[str]]]:
        try:
            with open(os.path.join(self._folder, _HISTORY), "rb") as file:
                stored = json.load(file).items()
                return {era: [list(map(str, build)) for build in builds] for era, builds in stored}
        except (OSError, ValueError, TypeError, AttributeError):
            return {}


def delete_steps(project: Project, name: str) -> None:
    folder = _folder(project, name)
    with suppress(OSError):
        _delete_results(folder, kept=set())
        os.unlink(os.path.join(folder, _HISTORY))
        os.rmdir(folder)


def _folder(project: Project, name: str) -> str:
    return project.state_file(f"{name}.steps")


def _delete_results(folder: str, kept: set[str]) -> None:
    for name in filter(_RESULT.fullmatch, set(os.listdir(folder)) - kept):
        with suppress(OSError):  # Windows keeps a file that is still mapped
            os.unlink(os.path.join(folder, name))

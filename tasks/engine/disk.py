"""Answers the questions that a build asks of the file system.

A question is `TOPIC:SUBJECT`, such as `file:kernels/a.cl`; a fact is a question with its answer.
A target is fresh while the facts that its last build gathered still hold.
"""

import json
import os
import stat
import time
from math import inf
from typing import Any

from ...core import globs
from ...core.digests import digest
from ...core.errors import UserError
from ...core.files import Bytes, Files, contents
from ...core.keys import load_key
from ..project.project import Project
from .folder import MARKER
from .stamps import Stamps, digest_of, remembered, stamp_of, unsettled_for

Facts = dict[str, Any]


class InputChangedError(Exception):
    """An input is changing under us, so this attempt's result would be worthless."""


class WouldMapError(Exception):
    """The build needs to map a file, which this process must not risk."""


class Disk:
    def __init__(self, project: Project, stamps: Stamps | None = None, maps: bool = True) -> None:
        self.project = project
        self.stamps = {} if stamps is None else stamps
        self.maps = maps
        self.known: Facts = {}  # answers that are taken on trust until they are doubted
        self.listed: dict[str, dict[str, frozenset[str]]] = {}  # pattern: {folder: names}
        self._root = os.path.join(project.root, "")

    def answer(self, question: str) -> Any:
        """None stands for anything that is missing or unreadable."""
        if question not in self.known:
            topic, _, subject = question.partition(":")
            try:
                self.known[question] = self._look(topic, subject)
            except (OSError, ValueError, UserError):
                self.known[question] = None
        return self.known[question]

    def invalidate(self) -> None:
        self.known.clear()

    def start_build(self) -> None:
        """Waiting for a lock takes time, so what we knew may be out of date."""
        self.invalidate()

    def place(self, path: str) -> str:
        return path if os.path.isabs(path) else self._root + path

    def load(self, path: str, map_from: float) -> Bytes:
        """A file's bytes. Their digest becomes the known one, whatever the file holds by now."""
        info = os.stat(place := self.place(path))
        if mapped := info.st_size >= map_from:
            self.known[f"stamp:{path}"] = stamp_of(info)
            if not self.maps:
                raise WouldMapError
            # A map shows later writes, so wait until any write would show in the stamp too.
            time.sleep(unsettled_for(info))
        settled = not unsettled_for(info)
        data = contents(place, map_from=1 if mapped else inf)
        found = (mapped and remembered(self.stamps, path, info)) or digest(data)
        if settled:
            self.stamps[path] = [stamp_of(info), found]
        self.known[f"file:{path}"] = found
        return data

    def _look(self, topic: str, subject: str) -> Any:
        if topic == "glob":
            return self.glob(subject)
        if topic == "key":
            return key_digest(load_key(self.project.root, *json.loads(subject)))
        if topic == "real":
            return Files(self.project.root).real_path(subject)
        info = os.stat(place := self.place(subject))
        if topic == "file":
            return digest_of(self.stamps, subject, place, info)
        if topic == "stamp":
            return stamp_of(info)
        return {stat.S_IFREG: "file", stat.S_IFDIR: "folder"}.get(stat.S_IFMT(info.st_mode))

    def glob(self, pattern: str) -> list[str]:
        resolved = self.project.resolve(pattern)
        listed = self.listed[pattern] = {}

        def enter(folder: str, names: list[str]) -> bool:
            marked = MARKER in names and os.path.isfile(os.path.join(self.place(folder), MARKER))
            if resolved == pattern and (marked or self.is_output(folder)):
                return False
            listed[folder] = frozenset(names)
            return True

        return globs.match(self.project.root, resolved, enter)

    def is_output(self, folder: str) -> bool:
        """An output folder that holds the whole project is no reason to ignore the project."""
        output, root, inner = (
            os.path.join(os.path.normpath(self.place(path)), "")
            for path in (self.project.output, ".", folder)
        )
        return inner.startswith(output) and not root.startswith(output)


def file_of(question: str) -> str | None:
    """The one file that a question is about, if there is one."""
    topic, _, subject = question.partition(":")
    return None if topic == "glob" else json.loads(subject)[0] if topic == "key" else subject


def key_digest(key: bytes) -> str:
    from hashlib import sha256

    return sha256(key).hexdigest()

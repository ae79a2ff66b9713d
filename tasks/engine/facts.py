"""The questions that a build can ask of the world. A fact is a question with its answer.

A target is up to date while the facts of its last build still hold. Each question is a tuple that
ends in its topic, so that two questions about one file differ, and so that JSON can store it.
An answer of None means that the subject is missing or unreadable.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Protocol, get_args

from ...core.file_status import status
from ...core.files import Files
from ...core.keys import load_key
from ...core.tools import EVERY_VARIABLE, find_tool, library_version, variable_digest
from .stamps import Stamps, digest_of, stamp_of


class World(Protocol):
    root: str
    stamps: Stamps

    def abs_path(self, path: str) -> str: ...

    def glob(self, pattern: str) -> list[str]: ...


class Content(NamedTuple):
    """The digest of a file's bytes."""

    path: str
    topic: str = "content"

    def look(self, world: World) -> str | None:
        abs_path = world.abs_path(self.path)
        return digest_of(world.stamps, self.path, abs_path, status(abs_path))


class UserCode(NamedTuple):
    """The digest of a Python file that the build runs."""

    path: str
    topic: str = "code"

    def look(self, world: World) -> str | None:
        return Content(self.path).look(world)


class FileType(NamedTuple):
    """Whether a path is a "file" or a "folder". This is how an absence is recorded."""

    path: str
    topic: str = "type"

    def look(self, world: World) -> str | None:
        mode = os.stat(world.abs_path(self.path)).st_mode
        return "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else None


class RealPath(NamedTuple):
    """Where a path leads, through any links."""

    path: str
    topic: str = "real path"

    def look(self, world: World) -> str:
        return Files(world.root).real_path(self.path)


class Stamp(NamedTuple):
    """A file's size, times and inode, which also show an edit that was undone."""

    path: str
    topic: str = "stamp"

    def look(self, world: World) -> str:
        return stamp_of(status(world.abs_path(self.path)))


class Matches(NamedTuple):
    """The files that a glob matches."""

    pattern: str
    topic: str = "glob"

    def look(self, world: World) -> list[str]:
        return world.glob(self.pattern)


class Key(NamedTuple):
    """The SHA-256 of an encryption key."""

    path: str | None
    variable: str | None
    topic: str = "key"

    def look(self, world: World) -> str:
        return key_digest(load_key(world.root, self.path, self.variable))


class Program(NamedTuple):
    """The identity of a tool, such as a compiler."""

    name: str
    variable: str
    topic: str = "program"

    def look(self, world: World) -> str | None:
        tool = find_tool(self.name, self.variable)
        return tool and tool.identity


class Library(NamedTuple):
    """The installed release of a Python library."""

    name: str
    topic: str = "library"

    def look(self, world: World) -> str | None:
        return library_version(self.name)


class Variable(NamedTuple):
    """The SHA-256 of an environment variable."""

    name: str
    topic: str = "variable"

    def look(self, world: World) -> str | None:
        return variable_digest(self.name)


Question = (
    Content | UserCode | FileType | RealPath | Stamp | Matches | Key | Program | Library | Variable
)
Facts = dict[Question, Any]

_BY_TOPIC = {each._field_defaults["topic"]: each for each in get_args(Question)}


def facts_from(pairs: Iterable[tuple[list[Any], Any]]) -> Facts:
    """Rebuild the facts from `facts.items()` as JSON returns it."""
    return {tuple.__new__(_BY_TOPIC[fields[-1]], fields): answer for fields, answer in pairs}


def file_of(question: Question) -> str | None:
    """Return the one file that a question is about, if there is one."""
    return getattr(question, "path", None)


def subject_of(question: Question) -> str:
    if isinstance(question, Variable):
        return "the environment" if question.name == EVERY_VARIABLE else f"${question.name}"
    return "the key" if isinstance(question, Key) else question[0]


def describe_change(question: Question, was: Any, now: Any) -> Iterator[str]:
    """Say in words how an answer changed."""
    if was == now:
        return
    if isinstance(question, Matches) and was is not None and now is not None:
        yield from (f"{path} is new" for path in sorted(set(now) - set(was)))
        yield from (f"{path} is gone" for path in sorted(set(was) - set(now)))
    else:
        change = "is gone" if now is None else "is new" if was is None else "changed"
        yield f"{subject_of(question)} {change}"


def key_digest(key: bytes) -> str:
    from hashlib import sha256  # loads OpenSSL, which a project with no key never needs

    return sha256(key).hexdigest()

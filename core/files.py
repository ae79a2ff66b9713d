"""The one door to input files. A build passes a subclass that records what went through it."""

import mmap
import os
import stat
import sys
from collections.abc import Callable, Hashable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from functools import cache
from math import inf
from typing import Any, TypeVar

from . import globs
from .digests import Bytes, digest
from .errors import UserError, about
from .keys import load_key
from .steps import Steps
from .tools import Tool, find_tool, library_version, variable_digest

T = TypeVar("T")

MAX_LOADED = 1 << 30
MAP_FROM = 4 << 20  # below this size, reading is as quick, and no truncation can hurt it
# Small files add up, so once this much has been read, smaller ones are mapped too.
_MAX_READ, _THEN_MAP_FROM = 32 << 20, 64 << 10
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


def contents(path: str, map_from: float = MAP_FROM) -> Bytes:
    """Return a file's bytes: mapped if there are at least `map_from`, and otherwise read."""
    info = os.stat(path)
    if not stat.S_ISREG(info.st_mode):  # opening a pipe would hang
        raise UserError(
            "is a folder, not a file" if stat.S_ISDIR(info.st_mode) else "is not a file"
        )
    with open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size >= map_from:
            allow_many_open_files()
            return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
        if info.st_size > MAX_LOADED:
            raise UserError("is over 1 GiB, the limit for a file of this kind")
        return file.readall()


def decode_text(data: bytes, path: str) -> str:
    """Return a file's bytes as UTF-8 text, without a BOM."""
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError("is not UTF-8 text; save it as UTF-8", path, line) from None


def relative(path: str, start: str) -> str:
    """Return `path` as seen from the folder `start`, with `/`; absolute if on another drive."""
    same_drive = os.path.splitdrive(path)[0].lower() == os.path.splitdrive(start)[0].lower()
    return (os.path.relpath(path, start) if same_drive else path).replace(os.sep, "/")


def portable_path(path: str) -> str:
    """Spell a path that a user typed with `/`, and with the home folder in place of `~`."""
    path = path.replace("\\", "/")
    return os.path.expanduser(path).replace(os.sep, "/") if path.startswith("~/") else path


@cache
def allow_many_open_files() -> None:
    """Each map holds a descriptor, and macOS starts a process with only 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 16)), hard))


class Files:
    """Input files, named by `/`-separated paths that are absolute or relative to `root`."""

    def __init__(self, root: str = ".") -> None:
        self.root = root
        self.steps = Steps()
        self._read = 0
        self._computed: dict[Hashable, Any] = {}

    def read(self, path: str, limit: int | None = None) -> bytes:
        """Return the file's bytes. A file over `limit`, or over 1 GiB, is refused unread."""
        with suppress(OSError, ValueError):  # reading reports these
            if limit and os.path.getsize(os.path.join(self.root, path)) > limit:
                self._note_unreadable(path)
                cause = f"is over {limit / 2**20:g} MiB, the limit for a file of this kind"
                raise UserError(cause, path)
        return bytes(self._checked(path, map_from=inf))

    def map(self, path: str) -> memoryview:
        """Return the file's bytes, without loading a large file."""
        data = self._checked(path, MAP_FROM if self._read < _MAX_READ else _THEN_MAP_FROM)
        self._read += len(data) if isinstance(data, bytes) else 0
        return memoryview(data)

    def text(self, path: str) -> str:
        """Return the file as UTF-8 text, without a BOM."""
        return decode_text(self.read(path), path)

    def digest(self, path: str) -> str:
        """Return the file's digest. A build knows it without reading an unchanged file."""
        return digest(self.map(path))

    def size(self, path: str) -> int:
        """Return the file's size. A build knows it without reading an unchanged file."""
        return len(self.map(path))

    def code(self, path: str) -> bytes:
        """Return the text of a Python file of the user's, which the build is about to run."""
        return self.read(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(os.path.join(self.root, path))

    def is_dir(self, path: str) -> bool:
        return os.path.isdir(os.path.join(self.root, path))

    def real_path(self, path: str) -> str:
        """Return where a path leads, through any links."""
        return relative(os.path.realpath(os.path.join(self.root, path)), os.path.abspath(self.root))

    def glob(self, pattern: str) -> list[str]:
        """Return the sorted files that match, or the one file or folder that the pattern names."""
        with about(pattern):
            return globs.match(self.root, pattern, lambda folder, names: True)

    def expand(self, patterns: Iterable[str]) -> list[str]:
        """Return each pattern's matches, with repeats. One that matches nothing is an error."""
        paths: list[str] = []
        for pattern in patterns:
            if not (matches := self.glob(pattern)):
                raise UserError(f"{pattern!r} matches no file; correct the path or add the file")
            paths += matches
        return paths

    def key(self, path: str | None, variable: str | None) -> bytes:
        """Return the 32-byte key from the environment variable if set, or else from the file."""
        return load_key(self.root, path, variable)

    def tool(self, program: str, variable: str) -> Tool | None:
        """Return the program that the environment variable names, or else `program` on PATH."""
        return find_tool(program, variable)

    def library(self, module: str) -> str | None:
        """Identify the installed release of a Python library, without importing it."""
        return library_version(module)

    def variable(self, name: str) -> str | None:
        """Return a digest of an environment variable, or None if it is not set."""
        return variable_digest(name)

    def progress(self, total: int) -> AbstractContextManager[Callable[[int], None]]:
        """Give a function that any thread calls with the work done. A build draws it as a bar."""
        return nullcontext(lambda count: None)

    def memo(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Call `compute` once. Watch keeps the result until a file that it looked at changes.

        `name` must hold all else that the result depends on, apart from the target's options.
        """
        if name not in self._computed:
            self._computed[name] = compute()
        return self._computed[name]

    def _load(self, path: str, map_from: float) -> Bytes:
        return contents(os.path.join(self.root, path), map_from)

    def _note_unreadable(self, path: str) -> None:
        """A build records this, so that watch retries when the file changes."""

    def _checked(self, path: str, map_from: float) -> Bytes:
        with about(path):
            data = self._load(path, map_from)
        if len(data) < 1024 and _LFS_POINTER in bytes(data[: len(_LFS_POINTER) + 3]):
            raise UserError("is a Git LFS pointer, not the file itself; run `git lfs pull`", path)
        return data

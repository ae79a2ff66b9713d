"""The one writer: a file is written under a temporary name, then renamed if its bytes differ."""

import os
import stat
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from .digests import digest, hasher
from .errors import UserError, about
from .files import Bytes, contents

TEMPORARY = r"\.bakein-[0-9a-f]{16}\.tmp"
IN_USE = "is open in another program, or is read-only"
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.3, 0)  # seconds


class Output(NamedTuple):
    """A file that a target produces."""

    name: str
    chunks: Callable[[], Iterable[Bytes]]  # may run on another thread, or not at all
    # A digest of all that decides the bytes, apart from the target's options and our code.
    # While it stays the same and the file is intact, `chunks` is not called.
    fingerprint: str | None = None
    size: int = 0  # roughly how many bytes there will be, for showing progress


class Inventory(NamedTuple):
    """A digest of each asset by its name, so that the build's log can name those that changed."""

    digests: dict[str, str]


def ready(name: str, data: Bytes) -> Output:
    """An output whose bytes are at hand."""
    return Output(name, lambda: (data,), size=len(data))


def patiently(change: Callable[..., None], *paths: str) -> None:
    """Replace or delete a file. Windows refuses while it is open, as in a virus scanner."""
    if sys.platform != "win32":
        return change(*paths)
    for pause in _PAUSES:
        with suppress(PermissionError):
            return change(*paths)
        time.sleep(pause)
    raise UserError(IN_USE)


class Draft:
    """A temporary file beside `path`. Leaving the `with` block removes it unless published."""

    def __init__(self, path: str, shown: str | None = None) -> None:
        self.path, self._shown = path, shown or path
        self.mode: int | None = None  # by default, what the umask allows
        self.size = 0
        self._temporary = os.path.join(os.path.dirname(path), f".bakein-{os.urandom(8).hex()}.tmp")

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            os.unlink(self._temporary)

    def write(self, chunks: Iterable[Bytes]) -> str:
        """Write the chunks, and return their digest."""
        running = hasher()
        with about(self._shown), open(self._temporary, "xb") as file:
            # Before any byte is in it. On Windows a mode could only make the draft undeletable.
            if self.mode is not None and sys.platform != "win32":
                os.chmod(self._temporary, self.mode)
            for chunk in chunks:
                running.update(chunk)
                self.size += file.write(chunk)
        return running.hexdigest()

    def publish(self) -> None:
        with about(self._shown):
            patiently(os.replace, self._temporary, self.path)


def write_file(path: str, chunks: Iterable[Bytes]) -> bool:
    """Replace one file, making its folder if need be. Return False if it held these bytes already.

    As with a shell's `>`, a link leads to the file that is written, and that file keeps its mode.
    """
    with about(path), Draft(os.path.realpath(path), shown=path) as draft:
        os.makedirs(os.path.dirname(draft.path), exist_ok=True)
        old = os.stat(path) if os.path.exists(path) else None
        if old and not stat.S_ISREG(old.st_mode):
            raise UserError("is a folder" if stat.S_ISDIR(old.st_mode) else "is not a file")
        draft.mode = old and stat.S_IMODE(old.st_mode)
        written = draft.write(chunks)
        if old and old.st_size == draft.size and digest(contents(path)) == written:
            return False
        draft.publish()
        return True

"""The one writer: a file is written beside its place, then renamed into it if its bytes differ."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

from .digests import digest, hasher
from .errors import about
from .files import Bytes, contents

TEMPORARY = r"\.bakein-[0-9a-f]{16}\.tmp"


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


class Draft:
    """A temporary file beside `path`. Leaving the `with` block removes it unless published."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._temporary = os.path.join(os.path.dirname(path), f".bakein-{os.urandom(8).hex()}.tmp")

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):
            os.unlink(self._temporary)

    def write(self, chunks: Iterable[Bytes]) -> str:
        """Write the chunks, and return their digest."""
        running = hasher()
        with about(self.path), open(self._temporary, "xb") as file:
            for chunk in chunks:
                running.update(chunk)
                file.write(chunk)
        return running.hexdigest()

    def publish(self) -> None:
        with about(self.path):
            os.replace(self._temporary, self.path)


def write_file(path: str, chunks: Iterable[Bytes]) -> bool:
    """Replace one file, making its folder if need be. False if it held these bytes already."""
    with about(path), Draft(path) as draft:
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
        written = draft.write(chunks)
        if os.path.exists(path) and digest(contents(path)) == written:
            return False
        draft.publish()
        return True

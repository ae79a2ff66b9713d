"""Runs a file's parser in a child process, since a damaged file can crash or hang HDF5.

The child never opens the file. It asks its parent for each run of bytes, so both see the same ones.
"""

import faulthandler
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import IO, Any

from ....errors import UserError

MAX_SECONDS = 60  # for each result
_PAGE = 1 << 14  # HDF5 makes many small reads, close together


def run_in_child(module: str, function: str, data: memoryview, *args: Any) -> Iterator[Any]:
    """Yield what `function(data, *args)` yields. Only the child imports its module."""
    # -P keeps the user's folder, and any `pickle.py` in it, off the child's path.
    command = [sys.executable, "-P", "-m", __name__]
    pipe = subprocess.PIPE
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)
    assert child.stdin and child.stdout
    try:
        _send(child.stdin, (module, function, len(data), args))
        while True:
            match pickle.load(child.stdout):
                case "read", start, stop:
                    _send(child.stdin, bytes(data[start:stop]))
                case "yield", result:
                    yield result
                case "raise", error:
                    raise error
                case _:
                    return
    except (EOFError, OSError, pickle.UnpicklingError):
        raise UserError("is damaged: the HDF5 library crashed or hung on it") from None
    finally:
        child.kill()
        child.wait()
        child.stdout.close()
        with suppress(OSError):  # a reply that the child did not live to read
            child.stdin.close()


class _ParentsBytes:
    """The parent's data, as the child sees it: something with a length, which can be sliced."""

    def __init__(self, size: int) -> None:
        self._size = size

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, span: slice) -> bytes:
        start, stop, _ = span.indices(self._size)
        page = start - start % _PAGE
        if stop > page + _PAGE:
            return _fetch(start, stop)
        return _fetch_page(page)[start - page : stop - page]


@lru_cache(maxsize=256)
def _fetch_page(start: int) -> bytes:
    return _fetch(start, start + _PAGE)


def _fetch(start: int, stop: int) -> bytes:
    _send(sys.stdout.buffer, ("read", start, stop))
    return pickle.load(sys.stdin.buffer)


def _send(pipe: IO[bytes], message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _serve() -> None:
    module, function, size, args = pickle.load(sys.stdin.buffer)
    try:
        results = getattr(import_module(module), function)(_ParentsBytes(size), *args)
        while True:
            # This timer fires even while C code holds the GIL.
            faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
            result = next(results)
            faulthandler.cancel_dump_traceback_later()
            _send(sys.stdout.buffer, ("yield", result))
    except StopIteration:
        _send(sys.stdout.buffer, "done")
    except Exception as error:
        _send(sys.stdout.buffer, ("raise", error))


if __name__ == "__main__":
    _serve()

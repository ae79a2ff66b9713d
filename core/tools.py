"""Identifies the programs, libraries and environment variables that decide an output."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import find_spec
from typing import NamedTuple

from .digests import digest_chunks

_VERSION_TIMEOUT = 60  # seconds
_LIBRARY_HEAD = 1 << 16  # holds a shared library's build ID; all of LLVM would be slow to read
EVERY_VARIABLE = "="  # no variable can have this name


class Tool(NamedTuple):
    path: str
    identity: str  # changes when the program is replaced or upgraded


def find_tool(program: str, variable: str) -> Tool | None:
    """Find the program that the environment variable names, or else `program` on PATH."""
    import shutil
    import subprocess

    if not (path := shutil.which(os.environ.get(variable) or program)):
        return None
    # The file alone is not enough: it may be a wrapper, or keep its code in shared libraries.
    try:
        version = subprocess.run(
            [path, "--version"],
            input=b"",
            capture_output=True,
            timeout=_VERSION_TIMEOUT,
            env={**os.environ, "LD_DEBUG": "libs"},
        )
        with open(path, "rb") as file:
            parts = [version.stdout, file.read(), *sorted(_shared_libraries(version.stderr))]
        return Tool(os.path.abspath(path), digest_chunks(parts))
    except (OSError, subprocess.TimeoutExpired):
        return None


def _shared_libraries(loader_log: bytes) -> Iterator[bytes]:
    """Yield the size and start of each library that glibc's loader says it loaded."""
    for path in set(re.findall(rb"\tcalling init: (.+)", loader_log)):
        with suppress(OSError), open(path, "rb") as file:  # a wrapper may run it in a container
            yield b"%d %s" % (os.path.getsize(path), file.read(_LIBRARY_HEAD))


def variable_digest(name: str) -> str | None:
    """Return the SHA-256 of an environment variable, which may be a secret; None if it is unset.

    For `EVERY_VARIABLE`, return that of the list of their names.
    """
    value = sorted(os.environ) if name == EVERY_VARIABLE else os.environ.get(name)
    if value is None:
        return None
    from hashlib import sha256  # loads OpenSSL, which most builds never need

    return sha256(ascii((name, value)).encode()).hexdigest()


def library_version(module: str) -> str | None:
    """Identify a top-level module by its first file and the release that is installed beside it.

    `importlib.metadata` knows the release too, but importing it takes longer than a small build.
    """
    spec = find_spec(module)
    folders = list((spec and spec.submodule_search_locations) or ())
    first_file = spec.origin if spec and spec.has_location else None
    if not (path := folders[0] if folders else first_file):
        return None
    releases = [name for name in os.listdir(os.path.dirname(path)) if name.endswith("-info")]
    # Where none is named after the module, as for yaml or cv2, any of them may be its release.
    named = [name for name in releases if name.lower().startswith(f"{module.lower()}-")]
    with open(first_file or os.devnull, "rb") as file:
        return digest_chunks([ascii(sorted(named or releases)).encode(), file.read()])

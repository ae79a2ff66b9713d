"""Identifies the programs and libraries whose work ends up in an output."""

import os
from importlib.util import find_spec
from typing import NamedTuple

from .digests import digest_chunks

_VERSION_TIMEOUT = 60  # seconds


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
            [path, "--version"], input=b"", capture_output=True, timeout=_VERSION_TIMEOUT
        )
        with open(path, "rb") as file:
            return Tool(os.path.abspath(path), digest_chunks([version.stdout, file.read()]))
    except (OSError, subprocess.TimeoutExpired):
        return None


def library_version(module: str) -> str | None:
    """Identify a top-level module by its first file and the release that is installed beside it.

    `importlib.metadata` knows the release too, but importing it takes longer than a small build.
    """
    spec = find_spec(module)
    folders = list((spec and spec.submodule_search_locations) or ())
    first_file = spec.origin if spec and spec.has_location else None
    if not (place := folders[0] if folders else first_file):
        return None
    releases = [name for name in os.listdir(os.path.dirname(place)) if name.endswith("-info")]
    # Where none is named after the module, as for yaml or cv2, any of them may be its release.
    named = [name for name in releases if name.lower().startswith(f"{module.lower()}-")]
    with open(first_file or os.devnull, "rb") as file:
        return digest_chunks([ascii(sorted(named or releases)).encode(), file.read()])

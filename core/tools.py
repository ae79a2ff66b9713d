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
    if not (spec and spec.origin and spec.has_location):
        return None
    site = os.path.dirname(spec.origin)
    if spec.submodule_search_locations:
        site = os.path.dirname(site)
    releases = [name for name in os.listdir(site) if name.lower().startswith(f"{module.lower()}-")]
    with open(spec.origin, "rb") as file:
        return digest_chunks([ascii(sorted(releases)).encode(), file.read()])

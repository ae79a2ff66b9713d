"""The environment variables that a transform is given, and which of them count as its inputs."""

import os

# These differ between one build and the next, so code that reads every variable would always run.
_WITHHELD = {"_", "PWD", "OLDPWD", "SHLVL", "MAKEFLAGS", "MFLAGS", "MAKELEVEL"}
_OUR_OWN = {"TMPDIR", "PYTHONHASHSEED"}
READ_AT_START = ("PYTHONPATH", "PYTHONOPTIMIZE")


def worker_environment(scratch: str) -> dict[str, str]:
    """Return the worker's variables. A fixed seed gives sets the same order in every run."""
    given = {name: value for name, value in os.environ.items() if name not in _WITHHELD}
    return given | {"TMPDIR": scratch, "PYTHONHASHSEED": "0"}


def is_input(name: str) -> bool:
    """Return whether the worker sees the user's own value of this variable."""
    return name not in _WITHHELD and name not in _OUR_OWN

"""Builds in a child process, because truncating a mapped file kills whoever reads it."""

import pickle
import signal
import subprocess
import sys

from ...core.errors import UserError
from ..project.project import Target
from .disk import Disk, InputChangedError
from .outcome import Outcome


def attempt_in_child(target: Target, disk: Disk) -> Outcome:
    request = pickle.dumps((target, disk.project, disk.stamps))
    # -P keeps the user's folder, and any `json.py` in it, off the child's path.
    command = [sys.executable, "-P", "-m", str(__package__)]
    child = subprocess.run(command, input=request, stdout=subprocess.PIPE)
    if child.returncode == 0:
        result = pickle.loads(child.stdout)
        if isinstance(result, InputChangedError):
            raise result
        return result
    if -child.returncode == getattr(signal, "SIGBUS", None):
        raise InputChangedError("a mapped input")
    return Outcome({}, UserError(f"the process that built it ended with status {child.returncode}"))

"""Builds in a child process, because truncating a mapped file kills whoever reads it."""

import pickle
import signal
import subprocess
import sys

from ...core.errors import UserError
from ..project import Target
from .builder import Builder, Outcome
from .disk import Disk, MovedError


def attempt_in_child(target: Target, disk: Disk) -> Outcome:
    request = pickle.dumps((target, disk.project, disk.stamps))
    # -P keeps the user's folder, and any `json.py` in it, off the child's path.
    command = [sys.executable, "-P", "-m", __name__]
    child = subprocess.run(command, input=request, stdout=subprocess.PIPE)
    if child.returncode == 0:
        result = pickle.loads(child.stdout)
        if isinstance(result, MovedError):
            raise result
        return result
    if -child.returncode == getattr(signal, "SIGBUS", None):
        raise MovedError("a mapped input")
    return Outcome({}, UserError(f"the process that built it ended with status {child.returncode}"))


def _serve() -> None:
    target, project, stamps = pickle.load(sys.stdin.buffer)
    try:
        result = Builder(target, Disk(project, stamps)).attempt()
    except MovedError as error:
        result = error
    except KeyboardInterrupt:
        sys.exit(1)
    pickle.dump(result, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()

"""Starts the worker, and reads its replies.

Each reply is a line of JSON: an entry of the trace, and at the end an error or the size of the
result, whose bytes follow. The trace is sent as it grows, so a crash does not lose it.
"""

import json
import pickle
import sys
from contextlib import suppress
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import IO

from ...digests import Bytes
from ...errors import UserError
from .environment import worker_environment
from .messages import Request
from .trace import Trace


def run_worker(request: Request) -> tuple[Trace, Bytes | UserError]:
    """Return what the function relied on, and its result or its failure."""
    # -P keeps the user's folder, and any `json.py` in it, off the path until we have started.
    command = [sys.executable, "-P", "-m", f"{__package__}.worker"]
    trace: Trace = []
    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        environment = worker_environment(scratch)
        with Popen(command, env=environment, stdin=PIPE, stdout=PIPE) as worker:
            assert worker.stdin and worker.stdout
            try:
                with suppress(OSError), worker.stdin:  # if it ended early, its status says why
                    pickle.dump(request, worker.stdin)
                result = _read_replies(worker.stdout, trace)
            except BaseException:
                worker.kill()
                raise
    if result is None:
        cause = f"the transform's process ended with status {worker.returncode}"
        return trace, UserError(cause, request.path)
    return trace, result


def _read_replies(pipe: IO[bytes], trace: Trace) -> Bytes | UserError | None:
    """Add to the trace, and return the last reply; or None if the worker died before that."""
    while (line := pipe.readline()).endswith(b"\n"):
        topic, *fields = json.loads(line)
        if topic == "error":
            return UserError(*fields)
        if topic == "result":
            result = pipe.read(fields[0])
            return result if len(result) == fields[0] else None
        trace.append([topic, *fields])
    return None

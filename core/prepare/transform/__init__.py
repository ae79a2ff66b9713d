"""Runs a user's function over the tensors, and keeps its result.

The function runs in a process of its own, so that its modules, its output and its crashes stay
there. That process reports a trace: each file that it relied on, and what it found there. A kept
result is used again if the tensors are the same and its trace still holds.
"""

import json
import sys
from collections.abc import Mapping

from ...digests import Bytes, digest
from ...errors import UserError
from ...files import Files
from ...steps import step_key
from ...tensors.tensor import Tensor
from ..options import split_transform
from ..sources import Sources
from .messages import Request, decode_result, digest_tensors
from .trace import Trace, confirm, holds

_TRACES_KEPT = 8  # an edit may change which files are imported, and undoing it should cost nothing
_ATTEMPTS = 3


def transformed(
    files: Files, transform: str, sources: Sources, by_old_name: Mapping[str, Tensor]
) -> list[Tensor]:
    """Apply `FILE.py:FUNCTION` to the tensors, which are keyed by their names in `sources`."""
    path, function = split_transform(transform)
    code_digest = digest(files.code(path))
    tensors = list(by_old_name.values())
    names = {old: tensor.name for old, tensor in by_old_name.items()}
    request = Request(files.root, path, function, sources, names, digest_tensors(tensors))
    key = step_key("transform", path, function, code_digest, request.tensors_digest, sys.version)

    traces: list[Trace] = json.loads(bytes(files.steps.get(key) or b"[]"))
    for trace in traces:
        if holds(files, trace) and (result := files.steps.get(step_key(key, trace))) is not None:
            break
    else:
        trace, result = _run(files, request)
        files.steps.put(step_key(key, trace), [result])
    if trace not in traces[:1]:
        latest_first = [trace, *(other for other in traces if other != trace)]
        files.steps.put(key, [json.dumps(latest_first[:_TRACES_KEPT]).encode()])
    return decode_result(result, tensors)


def _run(files: Files, request: Request) -> tuple[Trace, Bytes]:
    """Run the function, and again if a file that it read changed meanwhile."""
    from .process import run_worker

    changed = None
    for _ in range(_ATTEMPTS):
        trace, result = run_worker(request)
        # This records the facts of a failure too, so that watch notices the fix.
        trace, changed = confirm(files, trace)
        if changed is None:
            if isinstance(result, UserError):
                raise result
            return trace, result
    raise UserError(f"{changed} changes each time that the transform runs", request.path)

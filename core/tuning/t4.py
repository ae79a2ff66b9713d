"""T4, the results format that Kernel Tuner and KTT share.

It does not name the kernel, so its key is the file's name up to the first dot.
"""

import posixpath
from typing import Any

from ..errors import UserError
from .objectives import Directions, objective_named
from .table import Table, encoded, named_setting


def recognises(document: dict[str, Any]) -> bool:
    """Return whether this JSON object holds T4 results."""
    runs = document.get("results")
    if not isinstance(runs, list):
        return False
    if not runs:
        return isinstance(document.get("schema_version"), str)
    return isinstance(runs[0], dict) and "configuration" in runs[0]


def read(document: dict[str, Any], path: str, directions: Directions) -> Table:
    """Return the best of the runs that gave a correct answer."""
    runs, metadata = document["results"], document.get("metadata")
    if not all(map(_is_run, runs)):
        raise UserError("looks like T4 results, but a field is missing or malformed")
    objectives = next(filter(None, (run.get("objectives") for run in runs)), None)
    objective = objective_named(objectives, directions)
    best = objective.best(
        (measurement.get("value"), run)
        for run in runs
        if run["invalidity"] == "correct" and run.get("correctness") != 0
        for measurement in run.get("measurements", [])
        if measurement.get("name") == objective.name
    )
    if best is None:
        raise objective.no_run_error()
    device = metadata.get("device") if isinstance(metadata, dict) else None  # only KTT writes it
    key = encoded(posixpath.basename(path).partition(".")[0])
    return Table(
        "t4", {key: named_setting(best["configuration"])}, device if type(device) is str else ""
    )


def _is_run(run: Any) -> bool:
    return (
        isinstance(run, dict)
        and "invalidity" in run
        and isinstance(run.get("configuration"), dict)
        and isinstance(measurements := run.get("measurements", []), list)
        and all(isinstance(measurement, dict) for measurement in measurements)
    )

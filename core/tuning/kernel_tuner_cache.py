"""Kernel Tuner's cache, finished or not. Its key is KERNEL/SIZE/FIXED: `blur/64x48/T=half`."""

import json
import re
from collections.abc import Collection, Iterator
from typing import Any

from ..errors import UserError
from .objectives import Directions, Objective, as_list, objective_named
from .table import Table, joined_key, named_setting

BATCH_BYTES = 256 << 10  # few enough runs to stay in the processor's cache
_START_OF_RUNS = re.compile(rb'"cache":\s*\{')
_END_OF_RUN = re.compile(rb'\},(?=\r?\n")')  # Kernel Tuner writes each run on a line of its own


def recognises(document: dict[str, Any]) -> bool:
    """Return whether this JSON object is a cache."""
    return "tune_params_keys" in document and "cache" in document


def close_unfinished(text: str) -> str:
    """Add the two closing braces that an unfinished cache lacks. Return other text unchanged."""
    if '"tune_params_keys"' in text and text.count("{") == text.count("}") + 2:
        return text.rstrip().removesuffix(",") + "}}"
    return text


def read(document: dict[str, Any], directions: Directions) -> Table:
    """Return the cache's best run."""
    kernel, names, runs = map(document.get, ("kernel_name", "tune_params_keys", "cache"))
    device, size = document.get("device_name") or "", as_list(document.get("problem_size"))
    if not (
        isinstance(kernel, str)
        and isinstance(device, str)
        and isinstance(names, list)
        and isinstance(runs, dict)
        and all(isinstance(name, str) for name in names)
        and all(isinstance(length, int | float | str) for length in size)
    ):
        raise _malformed()
    objective = objective_named(document.get("objective"), directions)
    if (best := _best(runs.values(), objective)) is None:
        raise objective.no_run_error()
    if missing := [name for name in names if name not in best]:
        raise UserError(f"its best run has no value for {missing[0]!r}")
    fixed = [
        f"{name}={best[name]}" for name in _fixed_parameters(names, document.get("tune_params"))
    ]
    key = joined_key(kernel, "x".join(map(str, size)), ",".join(fixed))
    return Table("kernel-tuner", {key: named_setting({name: best[name] for name in names})}, device)


def read_in_batches(data: bytes, directions: Directions) -> Table | None:
    """Return the best run of a large cache, without ever holding all of its runs.

    Return None if the file is small, is no cache, has another layout or is damaged. The caller
    must then parse it whole, which also locates any damage.
    """
    start = _START_OF_RUNS.search(data, 0, BATCH_BYTES)
    if not start or len(data) <= BATCH_BYTES:
        return None
    try:
        document = json.loads(data[: start.end()] + b"}}")
        if not recognises(document):
            return None
        objective = objective_named(document.get("objective"), directions)
        finalists = [_best(runs.values(), objective) for runs in _batches(data, start.end())]
    except (ValueError, RecursionError):
        return None
    return read(document | {"cache": dict(enumerate(filter(None, finalists)))}, directions)


def _batches(data: bytes, start: int) -> Iterator[dict[str, Any]]:
    """Parse the runs a batch at a time. If a cut falls inside a run, parsing raises an error."""
    import orjson

    while start < len(data):
        cut = _END_OF_RUN.search(data, start + BATCH_BYTES)
        end = cut.end() if cut else len(data)
        batch, start = data[start:end].rstrip(), end
        # The last batch of a finished cache ends with the braces of the runs and of the file.
        ending = {b",": b"}", b"}": b""}.get(batch[-1:], b"?")
        text = b"".join([b"{", batch[:-1], ending])
        try:
            yield orjson.loads(text)
        except ValueError:  # Python writes NaN and Infinity, which only its own parser reads
            yield json.loads(text)


def _best(runs: Collection[Any], objective: Objective) -> dict[str, Any] | None:
    if not all(isinstance(run, dict) for run in runs):
        raise _malformed()
    return objective.best(
        (run.get(objective.name), run)
        for run in runs
        # Older releases write the kind of failure in place of the time.
        if "__error__" not in run and not isinstance(run.get("time"), str)
    )


def _fixed_parameters(names: list[str], candidates: Any) -> list[str]:
    """Return the parameters that had one candidate, and so are part of the problem.

    They are a cache's only record of such things as precision.
    """
    return [
        name
        for name in sorted(names if isinstance(candidates, dict) else ())
        if len(as_list(candidates.get(name))) == 1 and not name.startswith("block_size_")
    ]


def _malformed() -> UserError:
    return UserError("looks like a Kernel Tuner cache, but a field is missing or malformed")

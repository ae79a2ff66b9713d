"""Kernel Tuner's cache, finished or not. Its key is KERNEL/SIZE/FIXED: `blur/64x48/T=half`."""

import re
from typing import Any

from ..errors import UserError
from .table import Settings, encoded, named

_FAILED = 1e20  # older releases record this as the score of a failed run
# The cache names its objective but not the direction, so only Kernel Tuner's own can be followed.
_LESS_IS_BETTER = re.compile(r"time|energy|cost|loss")
_MORE_IS_BETTER = re.compile(r"fitness|[GT](B/s|FLOP/s|FLOPS/W|FLOP/J)")


def closed(text: str) -> str:
    """JSON text, with the two braces that it lacks if it is the cache of an unfinished run."""
    if '"tune_params_keys"' in text and text.count("{") == text.count("}") + 2:
        return text.rstrip().removesuffix(",") + "}}"
    return text


def recognises(document: dict[str, Any]) -> bool:
    return "tune_params_keys" in document and "cache" in document


def read(document: dict[str, Any]) -> Settings:
    kernel, names, cache = map(document.get, ("kernel_name", "tune_params_keys", "cache"))
    size = _as_list(document.get("problem_size"))
    if not (
        isinstance(kernel, str)
        and isinstance(names, list)
        and isinstance(cache, dict)
        and all(isinstance(name, str) for name in names)
        and all(isinstance(run, dict) for run in cache.values())
        and all(isinstance(length, int | float | str) for length in size)
    ):
        raise UserError("looks like a Kernel Tuner cache, but a field is missing or malformed")
    best = _best(list(cache.values()), _as_list(document.get("objective")))
    if missing := [name for name in names if name not in best]:
        raise UserError(f"its best run has no value for {missing[0]!r}")
    fixed = [f"{name}={best[name]}" for name in _fixed(names, document.get("tune_params"))]
    key = "/".join(filter(None, [kernel, "x".join(map(str, size)), ",".join(fixed)]))
    return {encoded(key): named({name: best[name] for name in names})}


def _fixed(names: list[str], candidates: Any) -> list[str]:
    """A parameter with one candidate is part of the problem. Only so can a cache tell precision."""
    return [
        name
        for name in sorted(names if isinstance(candidates, dict) else ())
        if len(_as_list(candidates.get(name))) == 1 and not name.startswith("block_size_")
    ]


def _best(runs: list[dict[str, Any]], objectives: list[Any]) -> dict[str, Any]:
    for objective in [*(name for name in objectives[:1] if isinstance(name, str)), "time"]:
        scored = [run for run in runs if "__error__" not in run and _is_score(run.get(objective))]
        if scored and _LESS_IS_BETTER.fullmatch(objective):
            return min(scored, key=lambda run: run[objective])
        if scored and _MORE_IS_BETTER.fullmatch(objective):
            return max(scored, key=lambda run: run[objective])
    raise UserError("holds no successful run; let Kernel Tuner run for longer, or leave it out")


def _is_score(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _FAILED


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]

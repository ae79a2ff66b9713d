"""The JSON that CLBlast's tuners write. Its key is KERNEL/PRECISION/SIZES: `Xdot/32/n=16384`."""

import re
from typing import Any

from ..errors import UserError
from .table import Search, Table, joined_key, named_setting

_NOT_SIZES = ("arg_alpha", "arg_beta")
_PARAMETERS = r"(?:\s*+\w++=[0-9]{1,20}+\b)++\s*"
_TIME = r"[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?"
_BEST_TIME_ROUNDING = 0.0056  # the rounding error of `best_time`, plus that of `results`


def recognises(document: dict[str, Any]) -> bool:
    """Return whether this JSON object holds CLBlast's results."""
    return isinstance(document.get("kernel_family"), str) and "precision" in document


def read(document: dict[str, Any]) -> Table:
    """Return the parameters that the tuner chose."""
    fastest = _fastest(document.get("results"))
    # The times in `results` are rounded and can tie, so the tuner's own choice comes first.
    fields = fastest | document

    def field(name: str, pattern: str = ".+") -> str:
        value = fields.get(name)
        if not (isinstance(value, str | int | float) and re.fullmatch(pattern, str(value))):
            raise UserError(f"looks like CLBlast's results, but {name} is missing or malformed")
        return str(value)

    sizes = [name for name in fields if name.startswith("arg_") and name not in _NOT_SIZES]
    problem = ",".join(f"{name.removeprefix('arg_')}={field(name)}" for name in sorted(sizes))
    key = joined_key(field("best_kernel"), field("precision"), problem)
    pairs = (word.split("=") for word in field("best_parameters", _PARAMETERS).split())
    best = named_setting({name: int(value) for name, value in pairs})

    # `best_time` has two decimals, and the same time in `results` has three.
    time = float(field("best_time", _TIME))
    if fastest and abs(fastest["best_time"] - time) <= _BEST_TIME_ROUNDING:
        time = fastest["best_time"]
    # `device` is the driver's name for it, and `clblast_device_name` is CLBlast's own.
    names = [field(name) for name in ("device", "clblast_device_name") if fields.get(name)]
    return Table(
        "clblast", {key: best}, next(iter(names), ""), Search(field("kernel_family"), time)
    )


def _fastest(results: Any) -> dict[str, Any]:
    """Work out the `best_` fields from the list of runs. Older releases write only that list."""
    try:
        best = min(results, key=lambda result: result["time"])
        words = " ".join(f"{name}={value}" for name, value in best["parameters"].items())
        time = float(best["time"])
        return {"best_kernel": best["kernel"], "best_time": time, "best_parameters": words}
    except (TypeError, KeyError, ValueError, AttributeError, OverflowError):
        return {}

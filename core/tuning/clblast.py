"""The JSON that CLBlast's tuners write. Its key is KERNEL/PRECISION/SIZES: `Xdot/32/n=16384`."""

import re
from typing import Any

from ..errors import UserError
from .table import Search, Settings, encoded, named

_NOT_SIZES = ("arg_alpha", "arg_beta")
_PARAMETERS = r"(?:\s*+\w++=[0-9]{1,20}+\b)++\s*"
_TIME = r"[0-9]+(\.[0-9]*)?(e[-+]?[0-9]+)?"


def recognises(document: dict[str, Any]) -> bool:
    return isinstance(document.get("kernel_family"), str) and "precision" in document


def read(document: dict[str, Any]) -> Settings:
    # The times in `results` are rounded and can tie, so the tuner's own verdict goes first.
    fields = _fastest(document.get("results")) | document

    def field(name: str, pattern: str = ".+") -> str:
        value = fields.get(name)
        if not (isinstance(value, str | int | float) and re.fullmatch(pattern, str(value))):
            raise UserError(f"looks like CLBlast's results, but {name} is missing or malformed")
        return str(value)

    sizes = [name for name in fields if name.startswith("arg_") and name not in _NOT_SIZES]
    problem = ",".join(f"{name.removeprefix('arg_')}={field(name)}" for name in sorted(sizes))
    key = "/".join(filter(None, [field("best_kernel"), field("precision"), problem]))
    pairs = (word.split("=") for word in field("best_parameters", _PARAMETERS).split())
    best = named({name: int(value) for name, value in pairs})
    search = Search(field("kernel_family"), float(field("best_time", _TIME)))
    return {encoded(key): best._replace(search=search)}


def _fastest(results: Any) -> dict[str, Any]:
    """The `best_` fields, for the releases that do not write them."""
    try:
        best = min(results, key=lambda result: result["time"])
        words = " ".join(f"{name}={value}" for name, value in best["parameters"].items())
        return {"best_kernel": best["kernel"], "best_time": best["time"], "best_parameters": words}
    except (TypeError, KeyError, ValueError, AttributeError):
        return {}

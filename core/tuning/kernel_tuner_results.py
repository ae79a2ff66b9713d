"""What Kernel Tuner's `store_results` writes: the best runs of each device and problem size.

Its key is KERNEL/SIZE: `blur/64x48`.
"""

from collections import defaultdict
from typing import Any

from ..errors import UserError
from .objectives import Directions, Objective, objective_named
from .table import Settings, Table, joined_key, named_setting


def recognises(document: dict[str, Any]) -> bool:
    """Return whether this JSON object holds stored results."""
    return isinstance(document.get("kernel_name"), str) and "tunable_parameters" in document


def read(document: dict[str, Any], directions: Directions) -> list[Table]:
    """Return a table for each device, with the best run for each problem size."""
    if (version := document.get("version_number")) != "1.0":
        raise UserError(f"holds Kernel Tuner's results in version {version!r}; bakein reads 1.0")
    names, runs = document["tunable_parameters"], document.get("data")
    source = document.get("kernel_string", "")
    if not (
        isinstance(names, list)
        and isinstance(runs, list)
        and isinstance(source, str)
        and all(isinstance(name, str) for name in names)
        and all(_is_run(run, names) for run in runs)
    ):
        raise UserError("looks like Kernel Tuner's results, but a field is missing or malformed")
    objective = _objective(document, directions)
    problems: dict[tuple[str, str], list[dict[str, Any]]] = defaultdict(list)
    for run in runs:
        problems[run["device_name"], run["problem_size"]].append(run)

    devices: dict[str, Settings] = defaultdict(dict)
    for (device, size), candidates in problems.items():
        if best := objective.best((run.get(objective.name), run) for run in candidates):
            parameters = {name: best["tunable_parameters"][name] for name in names}
            devices[device][joined_key(document["kernel_name"], size)] = named_setting(parameters)
    if not devices:
        raise objective.no_run_error()
    return [
        Table("kernel-tuner-results", settings, device, tuned_source=source)
        for device, settings in devices.items()
    ]


def _objective(document: dict[str, Any], directions: Directions) -> Objective:
    name, higher_is_better = document.get("objective"), document.get("objective_higher_is_better")
    if isinstance(name, str) and isinstance(higher_is_better, bool):
        return Objective(name, higher_is_better)
    return objective_named(name, directions)


def _is_run(run: Any, names: list[str]) -> bool:
    return (
        isinstance(run, dict)
        and isinstance(run.get("device_name"), str)
        and isinstance(run.get("problem_size"), str)
        and isinstance(run.get("tunable_parameters"), dict)
        and all(name in run["tunable_parameters"] for name in names)
    )

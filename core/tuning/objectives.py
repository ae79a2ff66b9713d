"""Picks a tuner's best run, by the measurement that the tuner was asked to improve."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple, TypeVar

from ..errors import UserError

Run = TypeVar("Run")
Directions = Mapping[str, Literal["min", "max"]]  # the config's `objectives`

_FAILED = 1e20  # older releases of Kernel Tuner record this as the score of a failed run
# Kernel Tuner's own objectives, and the energy and power that its observers measure.
_LOWER_IS_BETTER = re.compile(r"time|cost|loss|(?:(?:nvml|ps|tegra|rapl|rocm)_)?(?:energy|power)")
_HIGHER_IS_BETTER = re.compile(r"fitness|[GT](?:B/s|FLOP/s|FLOPS/W|FLOP/J)")


class Objective(NamedTuple):
    name: str
    higher_is_better: bool

    def best(self, scored: Iterable[tuple[Any, Run]]) -> Run | None:
        """Return the first run with the best score. A run whose score is no number has failed."""
        valid = (pair for pair in scored if _is_score(pair[0]))
        choose = max if self.higher_is_better else min
        return choose(valid, key=lambda pair: pair[0], default=(None, None))[1]

    def no_run_error(self) -> UserError:
        """Return the error for a file in which no run has a score."""
        fix = "let the tuner run for longer, or leave the file out"
        return UserError(f"holds no successful run that measured {self.name!r}; {fix}")


def objective_named(names: Any, directions: Directions) -> Objective:
    """Return the first named objective, or "time", for a file that records no direction."""
    name = next(iter(as_list(names)), "time")
    if not isinstance(name, str):
        raise UserError("its objective must be the name of a measurement")
    if name in directions:
        return Objective(name, directions[name] == "max")
    if _LOWER_IS_BETTER.fullmatch(name):
        return Objective(name, higher_is_better=False)
    if _HIGHER_IS_BETTER.fullmatch(name):
        return Objective(name, higher_is_better=True)
    raise UserError(
        f"was tuned for {name!r}, and does not say whether less or more of that is better; "
        f'give the target objectives = {{ {name!r} = "min" }}, or "max"'
    )


def as_list(value: Any) -> list[Any]:
    """Return the items of a field that may hold a list, one item or nothing."""
    return value if isinstance(value, list) else [] if value is None else [value]


def _is_score(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < _FAILED

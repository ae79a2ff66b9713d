"""Several files' settings as one: the later file wins."""

from collections.abc import Iterable
from typing import NamedTuple

from .table import Setting, Settings, Table


class Merged(NamedTuple):
    settings: Settings
    overridden: int  # how many keys a later file overrode

    def remarks(self) -> list[str]:
        count = self.overridden
        return [f"{count} key{'s' * (count > 1)} overridden by a later file"] if count else []


def merge(layers: Iterable[Settings]) -> Merged:
    merged: Settings = {}
    overridden: set[bytes] = set()
    for layer in layers:
        shared = merged.keys() & layer.keys()
        kept = {key: merged[key] for key in shared if _outruns(merged[key], layer[key])}
        overridden |= shared - kept.keys()
        merged |= layer
        merged |= kept
    return Merged(merged, len(overridden))


def stored_by_mace(tables: Iterable[Table]) -> set[bytes]:
    return set().union(*(table.settings for table in tables if table.from_mace))


def _outruns(earlier: Setting, later: Setting) -> bool:
    """Another search of the same problem is a rival, not a newer result: the faster one wins."""
    first, second = earlier.search, later.search
    if not first or not second:
        return False
    return first.name != second.name and first.best_time < second.best_time

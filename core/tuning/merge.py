"""Merges the tables of one device. A later table wins, unless one glob matched both."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ..errors import UserError
from ..wording import printable
from .devices import device_id
from .table import Settings, Table, shown

MAX_KEYS_LISTED = 100  # in one remark


class Merged(NamedTuple):
    settings: Settings
    origins: dict[bytes, Table]  # the table that each key's setting came from
    remarks: list[str]


def merge(tables: Iterable[Table]) -> Merged:
    """Return one setting for each key, with remarks that name the keys that were overridden."""
    settings: Settings = {}
    origins: dict[bytes, Table] = {}
    repeated: dict[bytes, list[Table]] = {}
    for table in tables:
        for key in origins.keys() & table.settings.keys():
            repeated.setdefault(key, [origins[key]]).append(table)
        settings |= table.settings
        origins |= dict.fromkeys(table.settings, table)

    overridden: dict[tuple[str, str], list[bytes]] = defaultdict(list)
    for key, holders in sorted(repeated.items()):
        remaining: list[Table] = []  # those not overridden so far; the fastest of them wins
        for later in holders:
            for earlier in remaining:
                differ = earlier.settings[key] != later.settings[key]
                if differ and not _are_two_searches(earlier, later):
                    _refuse_same_glob(key, earlier, later)
                    overridden[later.path, earlier.path].append(key)
            remaining = [later, *(each for each in remaining if _are_two_searches(each, later))]
        origins[key] = min(
            remaining, key=lambda table: table.search.best_time if table.search else 0
        )
        settings[key] = origins[key].settings[key]
    remarks = [
        f"{printable(later)} overrides {key_list(keys)} of {printable(earlier)}"
        for (later, earlier), keys in overridden.items()
    ]
    return Merged(settings, origins, remarks)


def stored_by_mace(tables: Iterable[Table]) -> set[bytes]:
    """Return the keys of MACE's own files, as they spell them."""
    return set().union(*(table.settings for table in tables if table.from_mace))


def key_list(keys: list[bytes]) -> str:
    """Return the keys as a list for a message."""
    names, others = ", ".join(map(shown, keys[:MAX_KEYS_LISTED])), len(keys) - MAX_KEYS_LISTED
    return f"{names} and {others:,} more" if others > 0 else names


def _are_two_searches(first: Table, second: Table) -> bool:
    """Return whether they are different CLBlast searches of one problem. The faster then wins."""
    if not first.search or not second.search:
        return False
    same_device = device_id(first.device) == device_id(second.device)
    return same_device and first.search.name != second.search.name


def _refuse_same_glob(key: bytes, earlier: Table, later: Table) -> None:
    """Refuse to choose between two tuners' results by the order of their files' names."""
    from_tuners = not earlier.is_typed and not later.is_typed
    if from_tuners and earlier.glob == later.glob and not (earlier.from_mace and later.from_mace):
        raise UserError(
            f"{printable(earlier.path)} and {printable(later.path)} both match {later.glob!r}, "
            f"and have different results for {shown(key)}. "
            "If they are for different devices, list each under its own name in `devices`. "
            "If they are for different builds of the kernel, such as float and half, give each its "
            "own target, or tune again with a parameter that has one candidate, such as "
            '"TYPE": ["half"], and use the caches. If one replaces the other, list it again after '
            "the glob"
        )

"""Decides which results each device gets, and arranges them in sections for `NAME_find`.

`NAME_find` searches the sections in order, and stops at the first that has the key.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

from ..errors import UserError
from ..wording import printable
from .devices import device_id, named_devices, without_driver
from .merge import Merged, stored_by_mace
from .overrides import hidden_overrides
from .short_names import resolve
from .table import Setting, Table

Answers = dict[bytes, Setting | None]  # None ends the search, with nothing found


class Section(NamedTuple):
    device: bytes  # its id; empty in a section that serves every device
    from_mace: bool  # whether a key is also tried obfuscated
    answers: Mapping[bytes, Setting | None]


class Lookup(NamedTuple):
    sections: list[Section]
    results: list[tuple[str, Merged]]  # each device's name, or "" for any device, with its results
    remarks: list[str]


def build_lookup(sources: Sequence[Table], devices: Mapping[str, Sequence[Table]]) -> Lookup:
    """Arrange the tables of the config's `sources`, and those of each of its `devices`."""
    listed = {name: _listed_tables(name, tables) for name, tables in devices.items()}
    builder = _Builder(stored_by_mace([*sources, *(t for own in listed.values() for t in own)]))
    # A name with a driver's version sorts after the bare name, and must be searched before it.
    for name in sorted(listed, key=device_id, reverse=True):
        own = builder.answers(name, listed[name])
        builder.remarks += hidden_overrides(name, own, sources)
        builder.add(device_id(name), own)

    named = named_devices(sources)
    default = next(iter(named)) if len(named) == 1 else b""
    sources_for = partial(_sources_for, sources, several_devices=len(named) > 1)
    shared = builder.answers("", sources_for(default))
    for device, name in sorted(
        _devices_with_own_section(named, default, listed).items(), reverse=True
    ):
        own = builder.answers(name, sources_for(device))
        differing = (key for key in own.keys() | shared.keys() if own.get(key) != shared.get(key))
        builder.add(device, {key: own.get(key) for key in differing})
    builder.add(b"", shared)

    if len(named) > 1:
        names = ", ".join(map(printable, sorted(named.values())))
        builder.remarks.append(
            f"tuned for {names}; NULL and other devices get none of these results"
        )
    return Lookup(builder.sections, builder.results, list(dict.fromkeys(builder.remarks)))


def _sources_for(sources: Sequence[Table], device: bytes, several_devices: bool) -> list[Table]:
    """Return the tables of `sources` that name this device, or name none."""
    tables = [table for table in sources if device_id(table.device) in (b"", device)]
    if not several_devices:
        return tables
    # A tuner's file that names no device may be from any of them, so it only fills gaps.
    own = {key for table in tables if device_id(table.device) for key in table.settings}
    return [
        table._replace(settings={k: s for k, s in table.settings.items() if k not in own})
        if table.names_kernels and not device_id(table.device)
        else table
        for table in tables
    ]


def _listed_tables(name: str, tables: Sequence[Table]) -> list[Table]:
    """Return the tables listed under a device. If a file has several devices, take its own."""
    by_path: dict[str, list[Table]] = {}
    for table in tables:
        by_path.setdefault(table.path, []).append(table)
    chosen: list[Table] = []
    for path, found in by_path.items():
        own = [each for each in found if device_id(each.device) == without_driver(device_id(name))]
        if len(found) > 1 and not own:
            others = ", ".join(printable(each.device) for each in found)
            raise UserError(f"has results for {others}, but none for {name!r}", path)
        chosen += own or found
    return chosen


def _devices_with_own_section(
    named: dict[bytes, str], default: bytes, listed: Mapping[str, Sequence[Table]]
) -> dict[bytes, str]:
    """Return the devices whose results from `sources` differ from those of an unknown device."""
    if not default:
        return named
    return {  # those whose own files show that they are not the device of `sources`
        device_id(name): name
        for name, tables in listed.items()
        if (own := named_devices(tables)) and default not in (without_driver(device_id(name)), *own)
    }


class _Builder:
    def __init__(self, mace_keys: set[bytes]) -> None:
        self._mace_keys = mace_keys
        self.sections: list[Section] = []
        self.results: list[tuple[str, Merged]] = []
        self.remarks: list[str] = []

    def answers(self, device: str, tables: Sequence[Table]) -> Answers:
        """Merge a device's tables, and return what each key and short name gives."""
        merged, short_names, ambiguous, warnings = resolve(tables, self._mace_keys)
        self.results.append((device, merged))
        self.remarks += merged.remarks
        self.remarks += (f"{printable(device)}: {each}" if device else each for each in warnings)
        # An ambiguous name ends the search, since a later section may hold another precision.
        return {**merged.settings, **short_names, **dict.fromkeys(ambiguous if device else ())}

    def add(self, device: bytes, answers: Answers) -> None:
        """Append a device's sections. MACE's keys get a section of their own.

        That one is searched twice: for the key as given, and for its obfuscated form.
        """
        mace = {key: answers.pop(key) for key in answers.keys() & self._mace_keys}
        for from_mace, part in ((False, answers), (True, mace)):
            if part:
                self.sections.append(Section(device, from_mace, part))

"""What `NAME_find` searches: sections of keys, tried in order.

One result can go by several names: a MACE key plain or obfuscated, and a tuner's key by any
beginning that fits no other. Merging goes by one name for each, so that any name overrides it.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..errors import UserError
from .merge import merge, stored_by_mace
from .obfuscation import obfuscated
from .table import Setting, Settings, Table, encoded, shown


class Section(NamedTuple):
    device: bytes  # empty for the section that serves every device
    from_mace: bool  # if so, a key is also tried obfuscated
    settings: Mapping[bytes, Setting | None]  # None ends the search, with nothing found


class Lookup(NamedTuple):
    sections: list[Section]
    remarks: list[str]


def build_lookup(fallback: Sequence[Table], devices: Mapping[str, Sequence[Table]]) -> Lookup:
    groups = [*sorted(devices.items()), ("", fallback)]
    stored = stored_by_mace(table for _, tables in groups for table in tables)
    lookup = Lookup([], [])
    for device, tables in groups:
        meanings = _short_names(tables)
        aliases = {name: keys[0] for name, keys in meanings.items() if len(keys) == 1}
        merged = merge(_by_full_name(table, aliases, stored) for table in tables)
        unclear = sorted(meanings.keys() - aliases.keys() - merged.settings.keys())

        settings = merged.settings
        mace = {key: settings.pop(key) for key in settings.keys() & stored}
        short = {name: settings.get(key) for name, key in aliases.items()}
        # An unclear name must not reach the fallback, whose result may be for another precision.
        plain = settings | short | dict.fromkeys(unclear if device else ())
        for from_mace, part in ((False, plain), (True, mace)):
            if part:
                lookup.sections.append(Section(encoded(device), from_mace, part))

        remarks = merged.remarks()
        if unclear:
            names, example = ", ".join(map(shown, unclear)), shown(meanings[unclear[0]][0])
            remarks.append(f"several results fit {names}; use a longer key, such as {example}")
        lookup.remarks.extend(f"{device}: {remark}" if device else remark for remark in remarks)
    return lookup


def _short_names(tables: Sequence[Table]) -> dict[bytes, list[bytes]]:
    """`Xdot` and `Xdot/32` for `Xdot/32/n=16384`, each with all the keys that it fits."""
    keys = {key for table in tables if table.from_tuner for key in table.settings}
    meanings: dict[bytes, list[bytes]] = defaultdict(list)
    for key in sorted(keys):
        for name in _beginnings(key):
            if name not in keys:
                meanings[name].append(key)
    return meanings


def _beginnings(key: bytes) -> Iterator[bytes]:
    while key := key.rpartition(b"/")[0]:
        yield key


def _by_full_name(table: Table, aliases: dict[bytes, bytes], stored: set[bytes]) -> Settings:
    settings = table.settings
    # Obfuscating is slow, and needless unless another file has MACE keys that this one lacks.
    may_be_stored = len(stored) > (len(settings) if table.from_mace else 0)
    if not aliases and not may_be_stored:
        return settings

    def full_name(key: bytes) -> bytes:
        if key in aliases:
            return aliases[key]
        if may_be_stored and not table.from_tuner:
            hidden = obfuscated(key)
            return hidden if hidden in stored and hidden not in settings else key
        return key

    spellings: dict[bytes, bytes] = {}
    for key, setting in settings.items():
        if settings[other := spellings.setdefault(full_name(key), key)] != setting:
            cause = f"{shown(other)!r} and {shown(key)!r} name one result, with different values"
            raise UserError(f"{cause}; keep one", table.path)
    return {name: settings[key] for name, key in spellings.items()}

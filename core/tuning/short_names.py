"""Merges tables in which one result can have several names.

A MACE key may be plain or obfuscated. A tuner's key may be cut at any `/`, if what remains fits
no other key. Each result is merged under its full name, so that any of its names overrides it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..errors import UserError
from ..wording import printable
from .merge import Merged, key_list, merge
from .obfuscation import obfuscated
from .overrides import unmatched_overrides
from .table import Settings, Table, shown


class Resolved(NamedTuple):
    merged: Merged
    short_names: Settings  # those that fit one result, each with its setting
    ambiguous: list[bytes]  # those that fit several
    warnings: list[str]


def resolve(tables: Sequence[Table], mace_keys: set[bytes]) -> Resolved:
    """Merge one device's tables, and work out what each short name stands for."""
    tuned = {key for table in tables if table.names_kernels for key in table.settings}
    matches: dict[bytes, list[bytes]] = defaultdict(list)
    for key in sorted(tuned):
        for name in _prefixes(key):
            matches[name].append(key)
    full_names = {n: keys[0] for n, keys in matches.items() if len(keys) == 1 and n not in tuned}
    tables = [_under_full_names(table, full_names, mace_keys) for table in tables]
    merged = merge(tables)

    ambiguous = sorted(matches.keys() - full_names.keys() - merged.settings.keys())
    near_misses = dict(_near_misses(merged, tuned, matches))
    warnings = [*near_misses.values(), *unmatched_overrides(tables, explained=near_misses)]
    if ambiguous:
        example = shown(matches[ambiguous[0]][0])
        warnings.append(
            f"several results fit {key_list(ambiguous)}; use a longer key, such as {example}"
        )
    short_names = {name: merged.settings[key] for name, key in full_names.items()}
    return Resolved(merged, short_names, ambiguous, warnings)


def _prefixes(key: bytes) -> Iterator[bytes]:
    """Yield `Xdot/32` and `Xdot` for `Xdot/32/n=16384`."""
    while key := key.rpartition(b"/")[0]:
        yield key


def _near_misses(
    merged: Merged, tuned: set[bytes], matches: dict[bytes, list[bytes]]
) -> Iterator[tuple[bytes, str]]:
    """Yield each typed key that names a tuned kernel yet replaces no result, with a warning."""
    for key, table in merged.origins.items() if matches else ():
        if table.is_typed and key not in tuned:
            nearest = next((n for n in (key, *_prefixes(key)) if n in matches), None)
            if nearest:
                cause = "fits several results" if nearest == key else "fits no result"
                warning = (
                    f"{shown(key)} in {printable(table.path)} overrides nothing, since it {cause}; "
                    f"the tuned keys are {key_list(matches[nearest])}"
                )
                yield key, warning


def _under_full_names(table: Table, full_names: dict[bytes, bytes], mace_keys: set[bytes]) -> Table:
    settings = table.settings
    # Obfuscating is slow, and needless unless another file has MACE keys that this one lacks.
    may_be_mace_key = len(mace_keys) > (len(settings) if table.from_mace else 0)
    if not full_names and not may_be_mace_key:
        return table

    def full_name(key: bytes) -> bytes:
        if key in full_names:
            return full_names[key]
        if may_be_mace_key and not table.names_kernels:
            stored = obfuscated(key)
            return stored if stored in mace_keys and stored not in settings else key
        return key

    spellings: dict[bytes, bytes] = {}
    for key, setting in settings.items():
        if settings[other := spellings.setdefault(full_name(key), key)] != setting:
            cause = f"'{shown(other)}' and '{shown(key)}' name one result, with different values"
            raise UserError(f"{cause}; keep one", table.path)
    return table._replace(settings={name: settings[key] for name, key in spellings.items()})

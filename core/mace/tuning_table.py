"""The one table that MACE's runtime gets, with each key spelt as the runtime will ask for it."""

from collections.abc import Sequence

from ..errors import UserError
from ..tuning.merge import Merged, merge, stored_by_mace
from ..tuning.obfuscation import obfuscated
from ..tuning.table import Settings, Table, shown

_UINT32 = range(2**32)


def merge_for_mace(tables: Sequence[Table], obfuscate: bool) -> Merged:
    """MACE's own files pass through as they are; `obfuscate` is about the keys of all others."""
    stored = stored_by_mace(tables)
    meanings: dict[bytes, bytes] = {}

    def respelt(table: Table) -> Settings:
        settings: Settings = {}
        for key, setting in table.settings.items():
            if len(setting.values) < len(setting.parameters) or not all(
                value in _UINT32 for value in setting.values
            ):
                cause = f"key {shown(key)!r}: MACE takes only whole numbers from 0 to {2**32 - 1}"
                raise UserError(cause, table.path)
            spelling = obfuscated(key) if obfuscate else key
            if (other := meanings.setdefault(spelling, key)) != key:
                cause = f"MACE obfuscates {shown(other)!r} and {shown(key)!r} alike; rename one"
                raise UserError(cause, table.path)
            settings[spelling] = setting
            if key in stored:  # copied from a MACE file, so the runtime asks for it as it is
                settings[key] = setting
        return settings

    return merge(table.settings if table.from_mace else respelt(table) for table in tables)

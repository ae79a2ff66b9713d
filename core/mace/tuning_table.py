"""The one table that MACE's runtime gets, with each key spelt as the runtime will ask for it."""

from collections.abc import Sequence

from ..errors import UserError
from ..tuning.devices import named_devices
from ..tuning.merge import Merged, merge, stored_by_mace
from ..tuning.obfuscation import obfuscated
from ..tuning.overrides import unmatched_overrides
from ..tuning.table import Settings, Table, shown
from ..wording import printable

_UINT32 = range(2**32)


def merge_for_mace(tables: Sequence[Table], obfuscate: bool) -> Merged:
    """Merge the tables. Keys from MACE's own files stay as they are, whatever `obfuscate` says."""
    if len(devices := named_devices(tables)) > 1:
        names = ", ".join(map(printable, sorted(devices.values())))
        raise UserError(
            f"the results are for {names}, but MACE has one table; make a target for each"
        )
    stored = stored_by_mace(tables)
    meanings: dict[bytes, bytes] = {}

    def respelt(table: Table) -> Table:
        settings: Settings = {}
        for key, setting in table.settings.items():
            if len(setting.values) < len(setting.parameters) or not all(
                value in _UINT32 for value in setting.values
            ):
                cause = f"key '{shown(key)}': MACE takes only whole numbers from 0 to {2**32 - 1}"
                raise UserError(cause, table.path)
            spelling = obfuscated(key) if obfuscate else key
            if (other := meanings.setdefault(spelling, key)) != key:
                cause = f"MACE obfuscates '{shown(other)}' and '{shown(key)}' alike; rename one"
                raise UserError(cause, table.path)
            settings[spelling] = setting
            if key in stored:  # copied from a MACE file, so the runtime asks for it as it is
                settings[key] = setting
        return table._replace(settings=settings)

    merged = merge(table if table.from_mace else respelt(table) for table in tables)
    return merged._replace(remarks=[*merged.remarks, *unmatched_overrides(tables)])

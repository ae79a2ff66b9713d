"""`[tuning.NAME]`: tuning results, merged into one table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Literal

from ...core.files import Files
from ...core.output import Output, ready
from .options import OptionError

if TYPE_CHECKING:
    from ...core.tuning.table import Table

MaceLayout = Literal["mace-map", "mace-1.0", "mace-1.1"]
MaceKeys = Literal["obfuscated", "plain"]


@dataclass(frozen=True)
class Options:
    sources: tuple[str, ...] = ()
    devices: dict[str, tuple[str, ...]] = field(default_factory=dict)
    layout: Literal["c", MaceLayout] = "c"
    mace_keys: MaceKeys = "obfuscated"

    def __post_init__(self) -> None:
        if not self.sources and not self.devices:
            raise OptionError("sources", "name at least one tuning file")
        if "" in self.devices:
            raise OptionError("devices", "a device needs a name; `sources` serves every device")
        if self.devices and self.layout != "c":
            raise OptionError("devices", "MACE has one table; make a target for each device")


def bake(name: str, options: Options, files: Files) -> Iterator[Output | str]:
    from ...core.emit import tuning as emit
    from ...core.mace.tuning_table import merge_for_mace
    from ...core.tuning.lookup import build_lookup

    tables = _read(files, options.sources)
    if options.layout == "c":
        devices = {device: _read(files, sources) for device, sources in options.devices.items()}
        lookup = build_lookup(tables, devices)
        yield from lookup.remarks
        yield ready(f"{name}.h", emit.c_header(name))
        yield ready(f"{name}.c", emit.c_source(name, lookup.sections))
    else:
        merged = merge_for_mace(tables, obfuscate=options.mace_keys == "obfuscated")
        yield from merged.remarks()
        yield ready(f"{name}.cc", emit.mace_source(merged.settings, options.layout))


def known_files(name: str, options: Options) -> list[str]:
    return [f"{name}.h", f"{name}.c"] if options.layout == "c" else [f"{name}.cc"]


def sizes(options: Options, files: Files) -> dict[str, int]:
    """The bytes of each table's keys, values and options."""
    from ...core.tuning.merge import merge

    def size(sources: tuple[str, ...]) -> int:
        settings = merge(table.settings for table in _read(files, sources)).settings
        width = 8 if options.layout == "c" else 4
        return sum(len(key) + width * len(s.values) + len(s.options) for key, s in settings.items())

    groups = {"any device": options.sources, **options.devices}
    return {device: size(sources) for device, sources in groups.items() if sources}


def _read(files: Files, patterns: tuple[str, ...]) -> "list[Table]":
    from ...core.tuning.formats import read_table

    # A file that several patterns match counts once, where it comes last.
    paths = reversed(dict.fromkeys(reversed(files.expand(patterns))))
    return [files.memo(("tuning", path), partial(read_table, files, path)) for path in paths]

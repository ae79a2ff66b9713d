"""`[tuning.NAME]`: tuning results, merged into one table."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from ...core.errors import suggestion
from ...core.files import Files
from ...core.options import BaseOptions
from ...core.output import Output, ready
from ...core.steps import Check
from ...core.tuning.devices import device_id
from ...core.tuning.table import Table
from .kernel_sources import KernelSources
from .options import OptionError

if TYPE_CHECKING:
    from ...core.tuning.lookup import Lookup
    from ...core.tuning.merge import Merged

MaceLayout = Literal["mace-map", "mace-1.0", "mace-1.1"]
MaceKeys = Literal["obfuscated", "plain"]


class Options(BaseOptions):
    sources: tuple[str, ...] = ()
    devices: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    kernels: str | None = None
    launch_parameters: tuple[str, ...] = ()
    objectives: dict[str, Literal["min", "max"]] = {}  # noqa: RUF012
    export: bool = False
    layout: Literal["c", MaceLayout] = "c"
    mace_keys: MaceKeys = "obfuscated"

    def validate(self) -> None:
        if not self.sources and not self.devices:
            raise OptionError("sources", "name at least one tuning file")
        if self.devices and self.layout != "c":
            raise OptionError("devices", "MACE has one table; make a target for each device")
        if self.export and self.layout != "c":
            raise OptionError("export", 'needs layout = "c"; MACE declares its own symbols')
        if self.kernels == "":
            raise OptionError("kernels", "must name a target, such as gpu for [kernels.gpu]")
        spellings: dict[bytes, str] = {}
        for name, globs in self.devices.items():
            if device_id(name)[:1] in (b"", b"|"):
                raise OptionError("devices", "a device needs a name; `sources` serves every device")
            if self.devices[other := spellings.setdefault(device_id(name), name)] != globs:
                raise OptionError("devices", f"{other!r} and {name!r} are one device; keep one")


class LinkedOptions(Options):
    """The options of a target that has `kernels`, with those of the kernels that it names."""

    kernel_sources: KernelSources


def linked(options: Options, by_task: Mapping[str, Any]) -> Options:
    """Return the options, joined by those of the target that `kernels` names."""
    if options.kernels is None:
        return options
    if not (kernels := by_task.get(f"kernels:{options.kernels}")):
        names = [task.removeprefix("kernels:") for task in by_task if task.startswith("kernels:")]
        cause = f"there is no [kernels.{options.kernels}]; {suggestion(options.kernels, names)}"
        raise OptionError("kernels", cause)
    keys = [key for key in KernelSources.key_types() if key != "xor_key"]
    sources = KernelSources(**{key: getattr(kernels, key) for key in keys})
    return LinkedOptions(**vars(options), kernel_sources=sources)


def bake(name: str, options: Options, files: Files) -> Iterator[Output | Check | str]:
    if options.layout == "c":
        from ...core.emit.tuning import c_header, c_source

        lookup = _lookup(options, files)
        results = [merged for _, merged in lookup.results]
        yield from lookup.remarks
        yield ready(f"{name}.h", c_header(name, options.export))
        yield ready(f"{name}.c", c_source(name, lookup.sections))
    else:
        from ...core.mace.tuning_source import mace_source

        results = [merged := _mace_table(options, files)]
        yield from merged.remarks
        yield ready(f"{name}.cc", mace_source(merged.settings, options.layout))
    if isinstance(options, LinkedOptions):
        from .tuned_kernels import review

        assert options.kernels is not None
        kernels = options.kernel_sources
        yield from review(options.kernels, kernels, files, results, options.launch_parameters)


def known_files(name: str, options: Options) -> list[str]:
    return [f"{name}.h", f"{name}.c"] if options.layout == "c" else [f"{name}.cc"]


def sizes(options: Options, files: Files) -> dict[str, int]:
    """Return the bytes of each device's keys, values and options."""
    if options.layout == "c":
        results, width = _lookup(options, files).results, 8
    else:
        results, width = [("", _mace_table(options, files))], 4
    totals: dict[str, int] = {}
    for device, merged in results:
        for key, (values, _, text) in merged.settings.items():
            label = device or "any device"
            totals[label] = totals.get(label, 0) + len(key) + width * len(values) + len(text)
    return totals


def traces(name: str, options: Options, files: Files) -> list[bytes]:
    """Return byte strings that every binary with this table contains, in any byte order."""
    from ...core.emit.tuning_arrays import Arrays
    from ...core.mace.tuning_source import mace_traces

    if options.layout == "c":
        return Arrays(_lookup(options, files).sections).traces()
    return mace_traces(_mace_table(options, files).settings, options.layout)


def _lookup(options: Options, files: Files) -> "Lookup":
    from ...core.tuning.lookup import build_lookup

    read = partial(_read, options, files)
    devices = {device: read(globs) for device, globs in options.devices.items()}
    return build_lookup(read(options.sources), devices)


def _mace_table(options: Options, files: Files) -> "Merged":
    from ...core.mace.tuning_table import merge_for_mace

    tables = _read(options, files, options.sources)
    return merge_for_mace(tables, obfuscate=options.mace_keys == "obfuscated")


def _read(options: Options, files: Files, globs: tuple[str, ...]) -> list[Table]:
    """Return the tables in the matching files. A file counts once, for its last glob."""
    from ...core.tuning.formats import read_tables

    matched: dict[str, str] = {}
    for glob in globs:
        for path in files.expand([glob]):
            matched.pop(path, None)
            matched[path] = glob
    read = partial(read_tables, files, directions=options.objectives)
    return [
        table._replace(glob=glob)
        for path, glob in matched.items()
        for table in files.memo(("tuning", path), partial(read, path))
    ]

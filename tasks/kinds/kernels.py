"""`[kernels.NAME]`: GPU sources with their includes resolved, as a set in C or as MACE's map."""

from collections.abc import Iterable, Iterator
from typing import Literal

from ...core.emit.assets import Asset, Catalog, Plan, StoredAsset
from ...core.emit.file_names import archive_files
from ...core.files import Files
from ...core.output import Output
from ...core.steps import Check
from .kernel_sources import KernelSources, kernels_of, library_of, mace_map_of, reader_of, review
from .options import OptionError
from .storage import StorageOptions, bake_plan

_SHARD_BYTES = 256 << 10  # kernels are edited often, so their shards are small


class Options(StorageOptions, KernelSources):
    cipher: Literal["chacha20-poly1305", "none"] | None = None

    @property
    def encrypted(self) -> bool:
        return self.layout == "c" and self.cipher != "none"

    @property
    def compressed(self) -> bool:
        return self.layout == "c" and self.compress is not False

    def validate(self) -> None:
        self.validate_sources()
        if self.layout != "c":
            self._validate_mace()
        elif self.xor_key is not None:
            raise OptionError("xor_key", "is for MACE's layouts; layout c takes key_file")
        elif self.cipher != "none" and not (self.key_file or self.key_env):
            fix = 'make a key with `bakein key new FILE` and name it here, or set cipher = "none"'
            raise OptionError("key_file", f"is needed; {fix}")
        super().validate()

    def _validate_mace(self) -> None:
        for key in ("cipher", "key_file", "key_env"):
            if getattr(self, key) is not None:
                raise OptionError(key, 'needs layout = "c"; MACE can only undo its own XOR')
        for key in ("compress", "export", "align", "section", "max_size"):
            if getattr(self, key) != getattr(StorageOptions, key):
                raise OptionError(key, 'needs layout = "c"; MACE keeps its kernels in its own map')
        if self.xor_key == "":
            raise OptionError("xor_key", "must not be empty")


def plan(name: str, options: Options, files: Files) -> Plan | None:
    """Plan the kernels as a set. MACE's layouts have no plan, as MACE fixes how they are stored."""
    if options.layout != "c":
        return None
    from ...core.emit.sets import plan_set

    library = library_of(options, files)

    def load(kernel: str, path: str) -> Asset:
        return Asset.of_pieces(kernel, library.expand(library.source(path)))

    catalog = Catalog(kernels_of(options, files), load, files.memo)
    return plan_set(name, catalog, options.storage, files, "counted", shard_bytes=_SHARD_BYTES)


def bake(name: str, options: Options, files: Files) -> Iterator[Output | Check | str]:
    if planned := plan(name, options, files):
        yield from bake_plan(f"kernels:{name}", options, planned)
    else:
        yield from _bake_mace(name, options, files)
    yield from review(options, files)


def stored(name: str, options: Options, files: Files) -> Iterable[StoredAsset]:
    """Return what a binary holds of the kernels, in any layout."""
    if planned := plan(name, options, files):
        return planned.stored()
    from ...core.mace.kernel_map import stored_entry

    mace = mace_map_of(options, files)
    return [stored_entry(entry, mace.xor_key) for entry in mace.entries(kernels_of(options, files))]


def known_files(name: str, options: Options) -> list[str]:
    if options.layout == "c":
        return archive_files(name, options.storage)
    return [f"{name}.cc"] if options.layout == "mace-0.11" else [f"{name}.h", f"{name}.cc"]


def sizes(options: Options, files: Files) -> dict[str, int]:
    reader = reader_of(options, files)
    return {name: len(reader.whole_text(path)) for name, path in kernels_of(options, files)}


def _bake_mace(name: str, options: Options, files: Files) -> Iterator[Output]:
    from ...core.mace.kernel_map import mace_outputs

    mace = mace_map_of(options, files)
    return mace_outputs(name, mace.entries(kernels_of(options, files)), mace.layout)

"""`[shaders.NAME]`: GLSL, compiled to SPIR-V in each of its variants, as a set."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from ...core.emit.assets import Asset, Catalog, Plan
from ...core.emit.file_names import archive_files
from ...core.errors import UserError
from ...core.files import Files
from ...core.globs import without
from ...core.kernels.variants import Variant, check_names, list_variants
from ...core.output import Inventory, Output
from ...core.shaders.flags import parse_flags
from .options import OptionError
from .storage import StorageOptions, bake_plan, inventory_of
from .variant_option import validate_variants

if TYPE_CHECKING:
    from ...core.shaders.build import Shaders

_WORD_BYTES = 4
_SHARD_BYTES = 512 << 10  # small, because an edit changes variants that are spread over the shards


class Options(StorageOptions):
    sources: tuple[str, ...]
    exclude: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    variants: Any = None

    def validate(self) -> None:
        super().validate()
        validate_variants(self.variants)
        if not self.sources:
            raise OptionError("sources", "must name at least one file or glob")
        if self.align < _WORD_BYTES:
            raise OptionError("align", f"must be at least {_WORD_BYTES}, as SPIR-V is 32-bit words")
        try:
            parse_flags(self.flags)
        except UserError as error:
            raise OptionError("flags", error.cause) from None


def plan(name: str, options: Options, files: Files) -> Plan:
    from ...core.emit.sets import plan_set

    spirv, remarks = _build(options, files)
    catalog = Catalog.of(Asset.of(*named) for named in spirv.items())
    planned = plan_set(name, catalog, options.storage, files, shard_bytes=_SHARD_BYTES)
    return planned._replace(remarks=[*remarks, *planned.remarks])


def bake(name: str, options: Options, files: Files) -> Iterator[Output | Inventory | str]:
    planned = plan(name, options, files)
    yield from bake_plan(f"shaders:{name}", options, planned)
    yield inventory_of(planned)
    for folder in options.include_dirs:
        if not files.is_dir(folder):
            yield f"include_dirs: there is no folder {folder!r}"


def known_files(name: str, options: Options) -> list[str]:
    return archive_files(name, options.storage)


def sizes(options: Options, files: Files) -> dict[str, int]:
    return {name: len(spirv) for name, spirv in _build(options, files).spirv.items()}


def _build(options: Options, files: Files) -> "Shaders":
    from ...core.shaders.build import build_shaders  # a run with nothing to do needs none of it

    return build_shaders(files, _variants(options, files), secret=options.encrypted)


def _variants(options: Options, files: Files) -> list[Variant]:
    """Return the variants that are not excluded, each with the target's flags before its own."""
    for pattern in filter(files.is_dir, options.sources):
        fix = f"{pattern.rstrip('/')}/**/*.comp"
        raise UserError(f'is a folder; name its shaders, as in sources = "{fix}"', pattern)
    listed = list_variants(files, options.sources, options.variants)
    if not (kept := set(without({variant.path for variant in listed}, options.exclude))):
        raise UserError("`exclude` leaves no shaders")
    flags = (*(f"-I{folder or '.'}" for folder in options.include_dirs), *options.flags)
    variants = [each._replace(flags=flags + each.flags) for each in listed if each.path in kept]
    check_names(variants)
    return variants

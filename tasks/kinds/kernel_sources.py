"""The keys of `[kernels.NAME]` that say which source text it bakes, and how that is checked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ...core.files import Files
from ...core.globs import fixed_part
from ...core.steps import Check
from .options import OptionError

if TYPE_CHECKING:
    from ...core.kernels.includes import Library
    from ...core.kernels.names import Kernels
    from ...core.kernels.source import Style
    from ...core.mace.kernels import MaceMap


@dataclass(frozen=True, kw_only=True)
class KernelSources:
    sources: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    layout: Literal["c", "mace-0.11", "mace-1.0", "mace-1.1"] = "c"
    xor_key: str | None = None
    minify: bool | None = None  # on for layout c
    check: bool = False
    defines: tuple[str, ...] = ()
    opencl_version: Literal["1.0", "1.1", "1.2", "2.0", "3.0"] = "1.2"

    def validate_sources(self) -> None:
        if not self.sources:
            raise OptionError("sources", "must name at least one file or glob")
        for define in self.defines:
            if not re.fullmatch(r"\w+(\([^)]*\))?(=.*)?", define):
                raise OptionError("defines", f'{define!r} must be "NAME" or "NAME=value"')


def review(options: KernelSources, files: Files) -> Iterator[Check | str]:
    """Yield the remarks on the source text, and its checks."""
    for folder in options.include_dirs:
        if not files.is_dir(folder):
            yield f"include_dirs: there is no folder {folder!r}"
    if options.check:
        yield from _checks(options, files)


def _checks(options: KernelSources, files: Files) -> Iterator[Check]:
    from ...core.kernels.check import clang_check

    reader = reader_of(options, files, "marked")

    def check(path: str) -> Check:
        clang = files.tool("clang", "CLANG")
        return clang_check(
            clang, path, reader.whole_text(path), options.opencl_version, options.defines
        )

    for _, path in kernels_of(options, files):
        yield files.memo(("check", path), lambda path=path: check(path))


def kernels_of(options: KernelSources, files: Files) -> "Kernels":
    from ...core.kernels.names import find_kernels

    return files.memo("kernels", lambda: find_kernels(files, options.sources))


def reader_of(
    options: KernelSources, files: Files, style: "Style | None" = None
) -> "Library | MaceMap":
    """In the target's own style, unless one is given."""
    return (library_of if options.layout == "c" else mace_map_of)(options, files, style)


def library_of(options: KernelSources, files: Files, style: "Style | None" = None) -> "Library":
    from ...core.kernels.includes import Library

    own_style = "marked" if options.minify is False else "minified"
    return Library(files, options.include_dirs, style or own_style)


def mace_map_of(options: KernelSources, files: Files, style: "Style | None" = None) -> "MaceMap":
    from ...core.kernels.includes import Library
    from ...core.mace.kernels import XOR_KEY, MaceMap

    assert options.layout != "c"
    folders = tuple(dict.fromkeys(map(fixed_part, options.sources)))
    own_style = "minified" if options.minify else "verbatim"
    library = Library(files, (*folders, *options.include_dirs), style or own_style)
    return MaceMap(library, options.layout, (options.xor_key or XOR_KEY).encode(), folders)

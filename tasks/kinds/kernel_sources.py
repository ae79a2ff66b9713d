"""The keys of `[kernels.NAME]` that say which source text it bakes, and how that is checked."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, Literal

from ...core.files import Files
from ...core.globs import fixed_part, without
from ...core.kernels.languages import LANGUAGES, LanguageName
from ...core.options import BaseOptions
from ...core.steps import Check
from .options import OptionError

if TYPE_CHECKING:
    from ...core.kernels.includes import Library
    from ...core.kernels.names import Kernels
    from ...core.kernels.source import Style
    from ...core.mace.kernels import MaceMap


class KernelSources(BaseOptions):
    sources: tuple[str, ...]
    exclude: tuple[str, ...] = ()
    language: LanguageName | None = None  # by each kernel's suffix
    include_dirs: tuple[str, ...] = ()
    system_headers: tuple[str, ...] = ()
    layout: Literal["c", "mace-0.11", "mace-1.0", "mace-1.1"] = "c"
    xor_key: str | None = None
    minify: bool | None = None  # on for layout c
    check: bool = False
    skip_check: tuple[str, ...] = ()
    defines: tuple[str, ...] = ()
    flags: tuple[str, ...] = ()
    variants: Any = None
    opencl_version: Literal["1.0", "1.1", "1.2", "2.0", "3.0"] = "1.2"

    def validate_sources(self) -> None:
        if not self.sources:
            raise OptionError("sources", "must name at least one file or glob")
        for define in self.defines:
            if not re.fullmatch(r"\w+(\([^)]*\))?(=.*)?", define):
                raise OptionError("defines", f'{define!r} must be "NAME" or "NAME=value"')
        if self.variants is not None:
            from .variant_option import validate_variants

            validate_variants(self.variants)


def kernels_of(options: KernelSources, files: Files) -> "Kernels":
    """Return each kernel's name and path."""
    from ...core.kernels.names import find_kernels

    globs = options.sources, options.exclude
    return files.memo(("kernels", globs), lambda: find_kernels(files, *globs))


def texts_of(options: KernelSources, files: Files) -> dict[str, bytes]:
    """Return each kernel's baked text, with its includes, by name."""
    reader = reader_of(options, files)
    return {name: reader.whole_text(path) for name, path in kernels_of(options, files)}


def review(options: KernelSources, files: Files) -> Iterator[Check | str]:
    """Yield the remarks on the source text, and its checks."""
    from ...core.kernels.unresolved import unresolved_includes

    for folder in options.include_dirs:
        if not files.is_dir(folder):
            yield f"include_dirs: there is no folder {folder!r}"
    paths = [path for _, path in kernels_of(options, files)]
    yield from unresolved_includes(
        library_of(options, files), paths, reader_of(options, files).source
    )
    if options.check:
        yield from _checks(options, files)


def check_of(
    options: KernelSources,
    files: Files,
    path: str,
    defines: Mapping[str, str],
    flags: Sequence[str] = (),
) -> Check | None:
    """Return the check of one kernel, whose defines and flags add to the target's.

    Return None if `skip_check` names the kernel, or if we have no compiler for its language.
    """
    from ...core.kernels.check import Kernel
    from ...core.kernels.compilers import COMPILERS

    reader = reader_of(options, files, "marked")
    language = reader.source(path).language
    if language.name not in COMPILERS or not without([path], options.skip_check):
        return None
    kernel = files.memo(
        ("kernel to check", path, library_of(options, files).settings, options.opencl_version),
        lambda: Kernel(path, language, reader.whole_text(path), options.opencl_version),
    )
    shared = [f"-D{each}" for each in options.defines if each.partition("=")[0] not in defines]
    own = [*(f"-D{macro}={value}" for macro, value in defines.items()), *flags]
    return kernel.check(files, [*shared, *options.flags, *own], " ".join(own))


def _checks(options: KernelSources, files: Files) -> Iterator[Check | str]:
    from ...core.kernels.variants import list_variants

    def variants() -> list[tuple[str, tuple[tuple[str, str], ...], tuple[str, ...]]]:
        listed = list_variants(files, options.sources, options.variants)
        paths = set(without((path for _, path in kernels_of(options, files)), options.skip_check))
        return sorted({(v.path, v.defines, v.flags) for v in listed if v.path in paths})

    unchecked: set[str] = set()
    for path, defines, flags in files.memo("variants to check", variants):
        compute = partial(check_of, options, files, path, dict(defines), flags)
        if check := files.memo(("check", path, defines, flags), compute):
            yield check
        else:
            unchecked.add(path)
    reader = reader_of(options, files, "marked")
    for title, count in sorted(Counter(reader.source(p).language.title for p in unchecked).items()):
        yield f"check: bakein has no compiler for {title}; kernels not checked: {count}"


def reader_of(
    options: KernelSources, files: Files, style: "Style | None" = None
) -> "Library | MaceMap":
    """Return what gives the kernels' text, in the target's own style unless one is given."""
    return (library_of if options.layout == "c" else mace_map_of)(options, files, style)


def library_of(options: KernelSources, files: Files, style: "Style | None" = None) -> "Library":
    """Return the target's kernels and headers, in its own style unless one is given."""
    from ...core.kernels.includes import Library

    if options.layout == "c":
        folders, own_style = (), "marked" if options.minify is False else "minified"
    else:
        folders, own_style = _folders(options), "minified" if options.minify else "verbatim"
    return Library(
        files,
        (*folders, *options.include_dirs),
        style or own_style,
        LANGUAGES[options.language] if options.language else None,
        options.system_headers,
    )


def mace_map_of(options: KernelSources, files: Files, style: "Style | None" = None) -> "MaceMap":
    """Return the target as MACE's map."""
    from ...core.mace.kernels import XOR_KEY, MaceMap

    assert options.layout != "c"
    key = (options.xor_key or XOR_KEY).encode()
    return MaceMap(library_of(options, files, style), options.layout, key, _folders(options))


def _folders(options: KernelSources) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(fixed_part, options.sources)))

"""[kernels.NAME]: OpenCL sources with their includes resolved, encrypted, as C or for MACE."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ...core.digests import digest
from ...core.emit.shards import shard_file
from ...core.files import Files
from ...core.globs import fixed_part
from ...core.output import Check, Output
from .options import OptionError, Shards

if TYPE_CHECKING:
    from ...core.kernels.includes import Library
    from ...core.kernels.names import Kernels
    from ...core.kernels.source import Style
    from ...core.mace.kernels import MaceMap


@dataclass(frozen=True)
class Options:
    sources: tuple[str, ...]
    include_dirs: tuple[str, ...] = ()
    layout: Literal["c", "mace-0.11", "mace-1.0", "mace-1.1"] = "c"
    minify: bool | None = None  # on for layout c
    cipher: Literal["chacha20-poly1305", "none"] | None = None
    key_file: str | None = None
    key_env: str | None = None
    xor_key: str | None = None
    shards: Shards | None = None
    check: bool = False
    defines: tuple[str, ...] = ()
    opencl_version: Literal["1.0", "1.1", "1.2", "2.0", "3.0"] = "1.2"

    def __post_init__(self) -> None:
        if not self.sources:
            raise OptionError("sources", "must name at least one file or glob")
        for define in self.defines:
            if not re.fullmatch(r"\w+(\([^)]*\))?(=.*)?", define):
                raise OptionError("defines", f'{define!r} must be "NAME" or "NAME=value"')
        if self.layout != "c":
            for key in ("cipher", "key_file", "key_env"):
                if getattr(self, key) is not None:
                    raise OptionError(key, 'needs layout = "c"; MACE can only undo its own XOR')
            if self.xor_key == "":
                raise OptionError("xor_key", "must not be empty")
        elif self.xor_key is not None:
            raise OptionError("xor_key", "is for MACE's layouts; layout c takes key_file")
        elif self.cipher != "none" and not (self.key_file or self.key_env):
            fix = 'make a key with `bakein key new FILE` and name it here, or set cipher = "none"'
            raise OptionError("key_file", f"is needed; {fix}")


def bake(name: str, options: Options, files: Files) -> Iterator[Output | Check | str]:
    for folder in options.include_dirs:
        if not files.is_dir(folder):
            yield f"include_dirs: there is no folder {folder!r}"
    yield from (_bake_c if options.layout == "c" else _bake_mace)(name, options, files)
    if options.check:
        yield from _checks(options, files)


def known_files(name: str, options: Options) -> list[str]:
    if options.layout != "c":
        return [f"{name}.cc"] if options.layout == "mace-0.11" else [f"{name}.h", f"{name}.cc"]
    return [f"{name}.h", f"{name}.c", *(shard_file(name, i) for i in range(options.shards or 1))]


def sizes(options: Options, files: Files) -> dict[str, int]:
    reader = _reader(options, files)
    return {name: len(reader.whole_text(path)) for name, path in _kernels(options, files)}


def _bake_c(name: str, options: Options, files: Files) -> Iterator[Output]:
    from ...core.emit.kernels import c_outputs
    from ...core.kernels.cipher import ChaCha20Poly1305, Cipher, NoCipher
    from ...core.kernels.vault import Vault

    def new_cipher() -> Cipher:
        if options.cipher == "none":
            return NoCipher()
        return ChaCha20Poly1305(files.key(options.key_file, options.key_env))

    library, kernels = _library(options, files), _kernels(options, files)
    shards = Vault(library, kernels, new_cipher).shards(options.shards)
    names = files.memo(("names", kernels), lambda: digest(ascii(kernels).encode()))
    return c_outputs(name, shards, options.cipher != "none", names)


def _bake_mace(name: str, options: Options, files: Files) -> Iterator[Output]:
    from ...core.mace.kernel_map import mace_outputs

    mace = _mace_map(options, files)
    return mace_outputs(name, mace.entries(_kernels(options, files)), mace.layout)


def _checks(options: Options, files: Files) -> Iterator[Check]:
    from ...core.kernels.check import clang_check

    reader = _reader(options, files, "marked")

    def check(path: str) -> Check:
        return clang_check(path, reader.whole_text(path), options.opencl_version, options.defines)

    for _, path in _kernels(options, files):
        yield files.memo(("check", path), lambda path=path: check(path))


def _kernels(options: Options, files: Files) -> "Kernels":
    from ...core.kernels.names import find_kernels

    return files.memo("kernels", lambda: find_kernels(files, options.sources))


def _reader(options: Options, files: Files, style: "Style | None" = None) -> "Library | MaceMap":
    """In the target's own style, unless one is given."""
    return (_library if options.layout == "c" else _mace_map)(options, files, style)


def _library(options: Options, files: Files, style: "Style | None" = None) -> "Library":
    from ...core.kernels.includes import Library

    own_style = "marked" if options.minify is False else "minified"
    return Library(files, options.include_dirs, style or own_style)


def _mace_map(options: Options, files: Files, style: "Style | None" = None) -> "MaceMap":
    from ...core.kernels.includes import Library
    from ...core.mace.kernels import XOR_KEY, MaceMap

    assert options.layout != "c"
    folders = tuple(dict.fromkeys(map(fixed_part, options.sources)))
    own_style = "minified" if options.minify else "verbatim"
    library = Library(files, (*folders, *options.include_dirs), style or own_style)
    return MaceMap(library, options.layout, (options.xor_key or XOR_KEY).encode(), folders)

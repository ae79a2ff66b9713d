"""[kernels.NAME]: OpenCL sources with their includes resolved, encrypted, as C or for MACE."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...core.digests import digest
from ...core.emit.shards import shard_file
from ...core.files import Files
from ...core.output import Output
from ...core.steps import Check
from .kernel_sources import KernelSources, kernels_of, library_of, mace_map_of, reader_of, review
from .options import OptionError, Shards


@dataclass(frozen=True, kw_only=True)
class Options(KernelSources):
    cipher: Literal["chacha20-poly1305", "none"] | None = None
    key_file: str | None = None
    key_env: str | None = None
    shards: Shards | None = None

    @property
    def encrypted(self) -> bool:
        return self.layout == "c" and self.cipher != "none"

    def __post_init__(self) -> None:
        self.validate_sources()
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
    yield from (_bake_c if options.layout == "c" else _bake_mace)(name, options, files)
    yield from review(options, files)


def known_files(name: str, options: Options) -> list[str]:
    if options.layout != "c":
        return [f"{name}.cc"] if options.layout == "mace-0.11" else [f"{name}.h", f"{name}.cc"]
    return [f"{name}.h", f"{name}.c", *(shard_file(name, i) for i in range(options.shards or 1))]


def sizes(options: Options, files: Files) -> dict[str, int]:
    reader = reader_of(options, files)
    return {name: len(reader.whole_text(path)) for name, path in kernels_of(options, files)}


def _bake_c(name: str, options: Options, files: Files) -> Iterator[Output]:
    from ...core.emit.kernels import c_outputs
    from ...core.kernels.cipher import ChaCha20Poly1305, Cipher, NoCipher
    from ...core.kernels.vault import Vault

    def new_cipher() -> Cipher:
        if options.cipher == "none":
            return NoCipher()
        return ChaCha20Poly1305(files.key(options.key_file, options.key_env))

    library, kernels = library_of(options, files), kernels_of(options, files)
    shards = Vault(library, kernels, new_cipher).shards(options.shards)
    names = files.memo(("names", kernels), lambda: digest(ascii(kernels).encode()))
    return c_outputs(name, shards, options.cipher != "none", names)


def _bake_mace(name: str, options: Options, files: Files) -> Iterator[Output]:
    from ...core.mace.kernel_map import mace_outputs

    mace = mace_map_of(options, files)
    return mace_outputs(name, mace.entries(kernels_of(options, files)), mace.layout)

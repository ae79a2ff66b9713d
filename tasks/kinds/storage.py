"""The storage keys, which kernels, shaders, blobs and params share, and the baking of a plan."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal

from ...core.emit.assets import Plan
from ...core.emit.encodings import ENCODINGS
from ...core.emit.storage import Storage
from ...core.errors import UserError
from ...core.options import BaseOptions
from ...core.output import Inventory, Output
from ...core.sizes import human_size
from .options import OptionError, Shards, Size

if TYPE_CHECKING:
    Encoding = str
else:
    Encoding = Literal[tuple(ENCODINGS)]

MAX_ALIGN = 1 << 16
_SUGGEST_ASM_FROM_BYTES = 32 << 20


class StorageOptions(BaseOptions):
    key_file: str | None = None
    key_env: str | None = None
    compress: bool | None = None  # on if there is a key
    export: bool = False
    encoding: Encoding = "auto"
    machine: Literal["x86", "x64", "arm64"] = "x64"
    align: int = 16
    section: str | None = None
    max_size: Size | None = None
    shards: Shards | None = None

    def validate(self) -> None:
        for key in ("key_file", "key_env"):
            if getattr(self, key) == "":  # it must not pass for having no key
                raise OptionError(key, "must not be empty")
        if not 1 <= self.align <= MAX_ALIGN or self.align.bit_count() != 1:
            raise OptionError("align", f"must be a power of two from 1 to {MAX_ALIGN}")
        if self.section is not None and not re.fullmatch(r"[A-Za-z_.][\w.$]*", self.section, re.A):
            raise OptionError("section", 'must be a section\'s name, such as ".weights"')
        if re.match(r"\.(?:[st]?bss|noinit)\b", self.section or ""):
            raise OptionError("section", 'holds no data in the program; use one such as ".weights"')

    @property
    def encrypted(self) -> bool:
        return bool(self.key_file or self.key_env)

    @property
    def compressed(self) -> bool:
        return self.encrypted if self.compress is None else self.compress

    @property
    def storage(self) -> Storage:
        return Storage(
            *[getattr(self, key, value) for key, value in Storage._field_defaults.items()]
        )


def bake_plan(task: str, options: StorageOptions, plan: Plan) -> Iterator[Output | str]:
    """Yield the plan's outputs and remarks, unless it takes more than `max_size`."""
    if options.max_size is not None and (excess := plan.size - options.max_size) > 0:
        raise UserError(
            f"{task} takes {plan.size} bytes, which is {excess} "
            f"{'byte' if excess == 1 else 'bytes'} over its max_size of "
            f"{human_size(options.max_size)}; shrink the data or raise max_size"
        )
    yield from plan.outputs
    yield from plan.remarks
    if options.encoding == "auto" and plan.size >= _SUGGEST_ASM_FROM_BYTES:
        yield (
            f'{human_size(plan.size)} of strings are slow to compile; encoding = "asm" is much '
            'faster with gcc and clang, and "coff" with MSVC'
        )


def inventory_of(plan: Plan) -> Inventory:
    return Inventory({each.asset.name: each.asset.digest for each in plan.stored()})

"""The keys that `[params.NAME]` and `[blobs.NAME]` share."""

import re
from dataclasses import dataclass
from typing import Literal

from ...core.errors import UserError
from ...core.sizes import human_size
from .options import OptionError, Size

Encoding = Literal["auto", "literal", "string", "asm", "embed"]
MAX_ALIGN = 1 << 16


@dataclass(frozen=True, kw_only=True)
class ArrayOptions:
    encoding: Encoding = "auto"
    align: int = 16
    section: str | None = None
    max_size: Size | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.align <= MAX_ALIGN or self.align.bit_count() != 1:
            raise OptionError("align", f"must be a power of two from 1 to {MAX_ALIGN}")
        if self.section is not None and not re.fullmatch(r"[A-Za-z_.][\w.$]*", self.section, re.A):
            raise OptionError("section", 'must be a section\'s name, such as ".weights"')
        if re.match(r"\.(?:[st]?bss|noinit)\b", self.section or ""):
            raise OptionError("section", 'holds no data in the program; use one such as ".weights"')

    def check_size(self, target: str, nbytes: int) -> None:
        if self.max_size is not None and (excess := nbytes - self.max_size) > 0:
            raise UserError(
                f"{target} takes {nbytes} bytes, which is {excess} "
                f"{'byte' if excess == 1 else 'bytes'} over its max_size of "
                f"{human_size(self.max_size)}; shrink the data or raise max_size"
            )

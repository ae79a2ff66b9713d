"""C names for tensors. Adding a tensor never makes an existing C name mean another one."""

import re
from collections import Counter
from collections.abc import Sequence

from ..ctext import mangle, name_bytes
from ..digests import digest

MAX_STEM_LENGTH = 160  # leaves room for the target's prefix within MSVC's 247 characters
# What the header itself declares after the target's prefix.
_TAKEN = re.compile(r"find|count|tensors|.*_(?:RANK|COUNT|DIM[0-9]+)")
# Whole symbols that are not ours to define, such as that of tensor `t` in target `int8`.
_RESERVED = re.compile(
    r"""(?:u?int(?:_least|_fast)?[0-9]+|u?intptr|u?intmax|size|ptrdiff|wchar|char[0-9]+)_t
    | (?:U?INT[0-9]*|SIZE|PTRDIFF|WCHAR|WINT)_(?:MIN|MAX|WIDTH|C)
    | (?:const|dynamic|reinterpret|static)_cast | (?:and|not|or|xor)_eq | co_(?:await|return|yield)
    | static_assert | thread_local | bakein_(?:dtype|tensor)""",
    re.VERBOSE,
)


def symbols(prefix: str, names: Sequence[str]) -> list[str]:
    """Return the C name of each of these distinct tensor names, in a target with this prefix.

    Names that would share a stem all get a suffix from their own hash, so none keeps the plain one.
    """
    found = [_stem(prefix, name) for name in names]
    digits = 8
    while shared := {stem for stem, uses in Counter(found).items() if uses > 1}:
        found = [
            _suffixed(name, digits) if stem in shared else stem
            for name, stem in zip(names, found, strict=True)
        ]
        if digits > 32:
            raise ValueError("the names are not distinct")
        digits += 24
    return [f"{prefix}_{stem}" for stem in found]


def _stem(prefix: str, name: str) -> str:
    stem = mangle(name)
    taken = _TAKEN.fullmatch(stem) or _RESERVED.fullmatch(f"{prefix}_{stem}")
    return _suffixed(name, 8) if taken or len(stem) > MAX_STEM_LENGTH else stem


def _suffixed(name: str, digits: int) -> str:
    suffix = digest(name_bytes(name))[:digits]
    return f"{mangle(name)[:MAX_STEM_LENGTH]}_{suffix}"

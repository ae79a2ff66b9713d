"""C names for tensors. A name never comes to mean another tensor."""

import re
from collections import Counter
from collections.abc import Sequence

from ..digests import digest
from .ctext import mangle

LONGEST_STEM = 160  # leaves room for the target's prefix within MSVC's 247 characters
# What the header itself declares after the target's prefix.
_TAKEN = re.compile(r"find|count|tensors|.*_(?:RANK|COUNT|DIM[0-9]+)")


def stems(names: Sequence[str]) -> list[str]:
    """What follows the target's prefix in the symbol of each of these distinct names.

    Names that would share a stem all get a suffix from their own hash, so none keeps the plain one.
    """
    plain = [mangle(name) for name in names]
    found = [
        _suffixed(name, 8) if len(stem) > LONGEST_STEM or _TAKEN.fullmatch(stem) else stem
        for name, stem in zip(names, plain, strict=True)
    ]
    digits = 8
    while shared := {stem for stem, uses in Counter(found).items() if uses > 1}:
        found = [
            _suffixed(name, digits) if stem in shared else stem
            for name, stem in zip(names, found, strict=True)
        ]
        if digits > 32:
            raise ValueError("the names are not distinct")
        digits += 24
    return found


def _suffixed(name: str, digits: int) -> str:
    suffix = digest(name.encode(errors="surrogateescape"))[:digits]
    return f"{mangle(name)[:LONGEST_STEM]}_{suffix}"

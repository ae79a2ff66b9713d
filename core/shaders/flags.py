"""Sorts glslc's flags by what they mean to a build."""

import re
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from ..errors import UserError

_CHANGES_OUTPUT = re.compile(r"-|-[cEShM]|-o.*|-M[MDFT]|-mfmt=.*|--(help|version|show-limits)")
_SELECTS_HLSL = re.compile(r"-x(?!glsl$).*")
# With these, glslc must read the user's own files: it embeds them, or lexes them differently.
_NEEDS_REAL_FILES = re.compile(r"-g.*|-std=.*|-flimit-file.*")
_TAKES_NEXT_WORD = ("-I", "-x", "-flimit-file")


class Flags(NamedTuple):
    defines: tuple[tuple[str, str], ...]
    include_dirs: tuple[str, ...]
    limit_files: tuple[str, ...]
    others: tuple[str, ...]
    needs_real_files: bool
    sets_stage: bool


def parse_flags(flags: Sequence[str]) -> Flags:
    """Sort the flags, and refuse those with which glslc would not turn GLSL into SPIR-V."""
    return _parse(tuple(flags))


@cache
def _parse(flags: tuple[str, ...]) -> Flags:
    defines, include_dirs, limit_files, others = [], [], [], []
    words = iter(flags)
    for flag in words:
        if flag in _TAKES_NEXT_WORD:
            if not (argument := next(words, "")):
                raise UserError(f"{flag} needs a value after it")
            flag += argument
        if _CHANGES_OUTPUT.fullmatch(flag):
            raise UserError(f"{flag} changes what glslc writes, which bakein decides; remove it")
        if _SELECTS_HLSL.fullmatch(flag):
            raise UserError("-x selects another language, and shaders must be GLSL")
        if flag.startswith("-D"):
            macro, _, value = flag[2:].partition("=")
            defines.append((macro, value))
        elif flag.startswith("-I"):
            include_dirs.append(flag[2:])
        elif flag.startswith("-flimit-file"):
            limit_files.append(flag.removeprefix("-flimit-file"))
        else:
            others.append(flag)
    return Flags(
        tuple(defines),
        tuple(include_dirs),
        tuple(limit_files),
        tuple(others),
        needs_real_files=any(map(_NEEDS_REAL_FILES.fullmatch, flags)),
        sets_stage=any(flag.startswith("-fshader-stage=") for flag in flags),
    )

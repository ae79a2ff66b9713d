"""Answers `__has_include`, since the compiler that gets the baked text has none of our files."""

import os
import re
from collections.abc import Callable

from ..errors import UserError
from .directives import HEADER_NAME, Directive
from .lexer import STRING

_QUESTION = rb"\b(\w++)\s*+\(\s*+(%s)\s*+\)|(\b__has_include\s*+\()|%s" % (HEADER_NAME, STRING)
_WRAPPER = rb"(\w++)\(\s*+(\w++)\s*+\)[\s(]*+__has_include\s*+\(\s*+\2[\s)]*+"


def answered(directive: Directive, exists: Callable[[str], bool | None]) -> bytes:
    """Return the rest of the directive, with 1 or 0 for each question that `exists` can answer.

    `exists` gives None for a header that only the compiler can know of.
    A macro such as `#define HAS(x) __has_include(x)` stays, and `HAS("ours.h")` becomes 1.
    """
    defines, rest = directive.name == b"define", directive.rest

    def answer(found: re.Match[bytes]) -> bytes:
        asker, header, computed = found.groups()
        if asker == b"__has_include":
            known = exists(os.fsdecode(header))
            return found[0] if known is None else b" %d " % known
        if asker and not defines and exists(os.fsdecode(header)):
            return b" 1 "
        # A #define of __has_include itself is a fallback for compilers that lack it.
        if computed and not (defines and (not found.start() or wrapper_in(directive))):
            cause = 'a computed __has_include cannot be baked; write "name" or <name>'
            raise UserError(cause, line=directive.line)
        return found[0]

    return re.sub(_QUESTION, answer, rest) if _may_ask(directive) else rest


def wrapper_in(directive: Directive) -> bytes | None:
    """Return HAS if the directive is `#define HAS(x) __has_include(x)`."""
    if directive.name != b"define" or b"__has_include" not in directive.rest:
        return None
    return found[1] if (found := re.fullmatch(_WRAPPER, directive.rest)) else None


def refuse_indirect_uses(wrapper: bytes, logical: bytes, is_ours: Callable[[str], object]) -> None:
    """Raise UserError if baked text may still ask this macro about one of our headers."""
    uses = rb"(#\s*+define\s++)?\b%s\s*+\(\s*+(%s)?" % (wrapper, HEADER_NAME)
    for definition, header in re.findall(uses, logical):
        if not definition and (not header or is_ours(os.fsdecode(header))):
            name = wrapper.decode()
            raise UserError(f'{name}() can be baked only in an #if, around "name" or <name>')


def _may_ask(directive: Directive) -> bool:
    """Return whether the directive may ask for a header, directly or through a macro."""
    if directive.name == b"define":
        return b"__has_include" in directive.rest
    return directive.name in (b"if", b"elif") and b"(" in directive.rest

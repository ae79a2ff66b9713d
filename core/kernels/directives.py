"""The directives of one file, its conditionals and its include guard."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..errors import UserError
from .lexer import count_lines, match_directives

MAX_NESTED_IFS = 200

HEADER_NAME = rb'"[^"\0]+"|<[^<>\0]+>'
ONCE_OPERATOR = b"_Pragma"  # the name given to a line that starts with _Pragma("once")

_DIRECTIVE = re.compile(
    rb"\n[^\S\n]*+(?:(?:#|%:)[^\S\n]*+"
    rb"(if|ifn?def|else|elif|elifn?def|endif|define|undef|pragma|version"
    rb"|include|include_next|import|embed)(?![\w$])"
    rb'|_Pragma[^\S\n]*+\([^\S\n]*+"once"[^\S\n]*+\))(.*)'
)
_NAME = re.compile(rb"[\w$\x80-\xff]*")
_NOT_DEFINED = re.compile(rb"!\s*+defined(?:\s++(\w+)|\s*+\(\s*+(\w+)\s*+\))")


class Directive(NamedTuple):
    name: bytes
    rest: bytes
    start: int  # offsets in the logical text, with the final line break
    end: int
    line: int
    next_line: int

    @property
    def macro(self) -> bytes:
        return _NAME.findall(self.rest)[0]

    @property
    def is_once(self) -> bool:
        if self.name == b"pragma":
            return self.rest.split()[:1] == [b"once"]
        return self.name == ONCE_OPERATOR


@dataclass
class Conditional:
    branch: int  # the line of its latest #if, #elif or #else
    holds_edit: bool = False


class Guard(NamedTuple):
    macro: bytes
    line: int  # of the #ifndef
    defined_at: int


def find_directives(logical: bytes) -> Iterator[Directive]:
    """Yield the directives that matter for resolving includes."""
    offset, line = 0, 1
    for found in match_directives(_DIRECTIVE, b"\n" + logical):
        start, end = found.span()
        first = line + count_lines(logical[offset:start])
        offset, line = end, first + count_lines(found[0])
        yield Directive(found[1] or ONCE_OPERATOR, found[2].strip(), start, end, first, line)


def follow_conditionals(opened: list[Conditional], directive: Directive) -> Conditional | None:
    """Keep `opened` up to date, and return the conditional whose branch ends here."""
    if directive.name.startswith(b"if"):
        if len(opened) == MAX_NESTED_IFS:
            raise UserError(f"#if is nested over {MAX_NESTED_IFS} deep", line=directive.line)
        opened.append(Conditional(directive.line))
    elif directive.name.startswith((b"el", b"endif")):
        if not opened:
            raise UserError(f"#{directive.name.decode()} has no #if", line=directive.line)
        opened[-1].branch = directive.line
        return opened.pop() if directive.name == b"endif" else opened[-1]
    return None


def find_guard(directives: list[Directive], logical: bytes) -> Guard | None:
    """Return the #ifndef around the whole file, if the file defines its macro."""
    start = 0
    if directives and directives[0].is_once and not logical[: directives[0].start].strip():
        start, directives = directives[0].end, directives[1:]
    if not directives:
        return None
    first, last = directives[0], directives[-1]
    if first.name == b"if" and (found := _NOT_DEFINED.fullmatch(first.rest)):
        macro = found[1] or found[2]
    else:
        macro = first.macro if first.name == b"ifndef" else None
    if not macro or logical[start : first.start].strip() or logical[last.end :].strip():
        return None
    opened: list[Conditional] = []
    defined_at = 0
    for directive in directives[:-1]:
        follow_conditionals(opened, directive)
        if not opened or opened[0].branch != first.line:
            return None
        if len(opened) == 1 and directive.name == b"define" and directive.macro == macro:
            defined_at = defined_at or directive.line
    return Guard(macro, first.line, defined_at) if defined_at else None

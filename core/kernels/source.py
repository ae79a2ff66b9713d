"""One file, cut at its includes. Nothing here depends on who includes it."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from ..ctext import c_string
from ..digests import digest
from ..errors import UserError
from .lexer import count_lines, logical_lines, minify, normalise

MAX_NESTED_IFS = 200

# "marked" is the text as written, with #line directives; "verbatim" has none.
Style = Literal["minified", "marked", "verbatim"]
Find = Callable[[str], str | None]  # from `"name"` or `<name>` to a path

_DIRECTIVE = re.compile(
    rb"\n[^\S\n]*+(?:#|%:)[^\S\n]*+"
    rb"(if|ifn?def|else|elif|elifn?def|endif|define|undef|pragma|include|include_next|import|embed)"
    rb"(?![\w$])(.*)"
)
_HEADER = rb'"[^"]+"|<[^<>]+>'
_HAS_INCLUDE = re.compile(rb"\b__has_include\s*+\(\s*+(?:(%s)\s*+\))?" % _HEADER)
_NAME = re.compile(rb"[\w$\x80-\xff]*")
_NOT_DEFINED = re.compile(rb"!\s*+defined(?:\s++(\w+)|\s*+\(\s*+(\w+)\s*+\))")
_POP_MACRO = re.compile(rb'pop_macro\s*+\(\s*+\\?"(\w+)')


class Include(NamedTuple):
    spelling: str  # with its quotes or angle brackets
    path: str | None  # None if it was not found
    line: int
    branches: tuple[int, ...]  # the lines of the #if and #else above it, guard aside
    text: bytes  # the directive itself


class Source(NamedTuple):
    path: str
    parts: tuple[bytes | Include, ...]
    ending: bytes = b""  # what closes the last line, should more text follow
    guard: bytes | None = None  # the macro that empties the file once it has been read
    guarded_early: bool = False  # whether that is defined before the first include
    once: bool = False
    undefines: frozenset[bytes] = frozenset()


class _Directive(NamedTuple):
    name: bytes
    rest: bytes
    start: int  # offsets in the logical text, with the final line break
    end: int
    line: int
    next_line: int


@dataclass
class _Conditional:
    branch: int
    holds_edit: bool = False


def scan(path: str, data: bytes, style: Style, find: Find) -> Source:
    """Cut a file at its includes, and settle what the driver cannot: it has no files."""
    text = normalise(data)
    logical = logical_lines(text)
    directives = list(_directives(logical))
    once = any(map(_is_once, directives))
    once_macro = b"BAKEIN_ONCE_" + digest(os.fsencode(path))[:16].encode()
    guard, guard_line, defined_at = _guard(directives, logical) or (None, 0, 0)
    cutter = _Cutter(path, text, logical, style, b"#ifndef %s\n" % once_macro if once else b"")
    opened: list[_Conditional] = []

    for directive in directives:
        name, rest, _, _, line, _ = directive
        closed = _follow_conditionals(opened, directive)
        edit: bytes | Include | None = None
        if name in (b"include", b"include_next", b"import", b"embed"):
            spelling = _included(directive)
            branches = tuple(each.branch for each in opened if each.branch != guard_line)
            edit = Include(spelling, find(spelling), line, branches, cutter.text_of(directive))
        elif _is_once(directive):
            edit = b"#define %s\n" % once_macro
            if not opened:
                guard, defined_at = once_macro, line
        elif name in (b"if", b"elif", b"define") and _HAS_INCLUDE.search(rest):
            edit = b"#%s %s\n" % (name, _answer_has_include(directive, find))
        if edit is not None:
            cutter.replace(directive, edit)
            for each in opened:
                each.holds_edit = True
        elif closed and closed.holds_edit and style == "marked":
            cutter.cut_after(directive)  # the #line marks inside may have been skipped
    if opened:
        raise UserError("this conditional has no #endif", line=opened[-1].branch)

    ending = b"" if style == "minified" else _ending(text, logical)
    parts = cutter.finish(ending + b"#endif\n" if once else b"")
    early = all(part.line > defined_at for part in parts if isinstance(part, Include))
    undefines = [_macro(each) for each in directives if each.name == b"undef"]
    undefines += _POP_MACRO.findall(logical)
    return Source(path, parts, b"" if once else ending, guard, early, once, frozenset(undefines))


class _Cutter:
    """Gathers a file's parts: the text between the directives that are replaced."""

    def __init__(self, path: str, text: bytes, logical: bytes, style: Style, start: bytes) -> None:
        self._path, self._logical, self._style = path, logical, style
        self._lines = [] if style == "minified" else text.splitlines(keepends=True)
        self._offset, self._line = 0, 1
        self._parts: list[bytes | Include] = []
        self._run = [start]

    def text_of(self, directive: _Directive) -> bytes:
        return self._between(directive.start, directive.end, directive.line, directive.next_line)

    def replace(self, directive: _Directive, edit: bytes | Include) -> None:
        self._keep(directive.start, directive.line)
        self._offset, self._line = directive.end, directive.next_line
        if isinstance(edit, Include):
            self._parts += [b"".join(self._run), edit]
            self._run = []
        else:
            self._run.append(edit)

    def cut_after(self, directive: _Directive) -> None:
        self._keep(directive.end, directive.next_line)

    def finish(self, last: bytes) -> tuple[bytes | Include, ...]:
        self._keep(len(self._logical), len(self._lines) + 1)
        return tuple(filter(None, [*self._parts, b"".join([*self._run, last])]))

    def _keep(self, offset: int, line: int) -> None:
        kept = self._between(self._offset, offset, self._line, line)
        if kept and self._style == "marked":
            self._run.append(f"#line {self._line} {c_string(self._path)}\n".encode())
        self._run.append(kept)
        self._offset, self._line = offset, line

    def _between(self, start: int, end: int, line: int, next_line: int) -> bytes:
        if self._style == "minified":
            return minify(self._logical[start:end])
        return b"".join(self._lines[line - 1 : next_line - 1])


def _directives(logical: bytes) -> Iterator[_Directive]:
    offset, line = 0, 1
    for found in _DIRECTIVE.finditer(b"\n" + logical):
        start, end = found.span()
        first = line + count_lines(logical[offset:start])
        offset, line = end, first + count_lines(found[0])
        yield _Directive(found[1], found[2].strip(), start, end, first, line)


def _follow_conditionals(opened: list[_Conditional], directive: _Directive) -> _Conditional | None:
    """Keep `opened` up to date, and return the conditional whose branch ends here."""
    if directive.name.startswith(b"if"):
        if len(opened) == MAX_NESTED_IFS:
            raise UserError(f"#if is nested over {MAX_NESTED_IFS} deep", line=directive.line)
        opened.append(_Conditional(directive.line))
    elif directive.name.startswith((b"el", b"endif")):
        if not opened:
            raise UserError(f"#{directive.name.decode()} has no #if", line=directive.line)
        opened[-1].branch = directive.line
        return opened.pop() if directive.name == b"endif" else opened[-1]
    return None


def _guard(directives: list[_Directive], logical: bytes) -> tuple[bytes, int, int] | None:
    """The macro and line of an #ifndef around the whole file, and the line that defines it."""
    start = 0
    if directives and _is_once(directives[0]) and not logical[: directives[0].start].strip():
        start, directives = directives[0].end, directives[1:]
    if not directives:
        return None
    first, last = directives[0], directives[-1]
    if first.name == b"if" and (found := _NOT_DEFINED.fullmatch(first.rest)):
        macro = found[1] or found[2]
    else:
        macro = _macro(first) if first.name == b"ifndef" else None
    if not macro or logical[start : first.start].strip() or logical[last.end :].strip():
        return None
    opened: list[_Conditional] = []
    defined_at = 0
    for directive in directives[:-1]:
        _follow_conditionals(opened, directive)
        if not opened or opened[0].branch != first.line:
            return None
        if len(opened) == 1 and directive.name == b"define" and _macro(directive) == macro:
            defined_at = defined_at or directive.line
    return (macro, first.line, defined_at) if defined_at else None


def _macro(directive: _Directive) -> bytes:
    return _NAME.findall(directive.rest)[0]


def _is_once(directive: _Directive) -> bool:
    return directive.name == b"pragma" and directive.rest.split()[:1] == [b"once"]


def _included(directive: _Directive) -> str:
    if directive.name != b"include":
        cause = f"#{directive.name.decode()} is not OpenCL C; use #include"
        raise UserError(cause, line=directive.line)
    if not (found := re.match(_HEADER, directive.rest)):
        cause = 'a computed #include cannot be baked; write "name" or <name>, under #if if need be'
        raise UserError(cause, line=directive.line)
    return os.fsdecode(found[0])


def _answer_has_include(directive: _Directive, find: Find) -> bytes:
    def answer(found: re.Match[bytes]) -> bytes:
        if found[1]:
            return b" 1 " if find(os.fsdecode(found[1])) else b" 0 "
        if directive.name == b"define" and found.start() == 0:
            return found[0]  # a fallback for compilers that lack it
        cause = 'a computed __has_include cannot be baked; write "name" or <name>'
        raise UserError(cause, line=directive.line)

    return minify(_HAS_INCLUDE.sub(answer, directive.rest)).rstrip(b"\n")


def _ending(text: bytes, logical: bytes) -> bytes:
    if not logical or logical.endswith(b"\n"):
        return b""
    return b"\n\n" if text.rstrip(b" \t\f\v").endswith((b"\\", b"??/")) else b"\n"

"""One file, cut at its includes. Nothing here depends on where it is included."""

import os
import re
from typing import Literal, NamedTuple, Protocol

from ..digests import digest
from ..errors import UserError
from . import has_include
from .directives import (
    HEADER_NAME,
    ONCE_OPERATOR,
    Conditional,
    Directive,
    find_directives,
    find_guard,
    follow_conditionals,
)
from .languages import Language
from .lexer import logical_lines, minify
from .marks import line_mark

# "marked" is the text as written, with #line directives; "verbatim" has none.
Style = Literal["minified", "marked", "verbatim"]

_INCLUDES = (b"include", b"include_next", b"import", b"embed")
_HEADER_NAME = re.compile(HEADER_NAME)


class Headers(Protocol):
    """Where a file's headers are. A spelling is `"name"` or `<name>`."""

    def find(self, spelling: str, includer: str) -> str | None: ...

    def is_system(self, spelling: str) -> bool: ...


class Include(NamedTuple):
    spelling: str  # with its quotes or angle brackets, or the macro that stands for those
    path: str | None  # None if it was not found
    line: int
    branches: tuple[int, ...]  # the lines of the #if and #else above it, apart from the guard
    text: bytes  # the directive itself
    directive: str = "include"
    obstacle: str | None = None  # why no header can be looked for, if that is so
    system: bool = False  # whether it is one of the compiler's own headers


class Source(NamedTuple):
    path: str
    language: Language
    parts: tuple[bytes | Include, ...]
    ending: bytes = b""  # what closes the last line, should more text follow
    guard: bytes | None = None  # the macro that empties the file once it has been read
    guarded_early: bool = False  # whether that is defined before the first include
    once: bool = False
    undefines: frozenset[bytes] = frozenset()
    wrappers: tuple[bytes, ...] = ()  # the macros that it defines to stand for __has_include


def scan(
    path: str, text: bytes, language: Language, style: Style, headers: Headers, imported: bool
) -> Source:
    """Cut normalised text at its includes. An `imported` file acts as if it had #pragma once."""
    logical = logical_lines(text, language)
    directives = list(find_directives(logical))
    once = imported or any(directive.is_once for directive in directives)
    once_macro = b"BAKEIN_ONCE_" + digest(os.fsencode(path))[:16].encode() if once else b""
    guard, guard_line, defined_at = find_guard(directives, logical) or (None, 0, 0)
    opening = closing = define_once = b""
    if once and language.preprocessor:
        opening, closing = b"#ifndef %s\n" % once_macro, b"#endif\n"
        define_once = b"#define %s\n" % once_macro
    if imported:
        opening, guard, defined_at = opening + define_once, once_macro, 0
    cutter = _Cutter(path, text, logical, language, style, opening)
    opened: list[Conditional] = []
    undefines = re.findall(rb'pop_macro\s*+\(\s*+\\?"(\w+)', logical) if b'"' in logical else []

    def exists(spelling: str) -> bool | None:
        if headers.find(spelling, path):
            return True
        return None if language.system_headers or headers.is_system(spelling) else False

    for directive in directives:
        name, rest, _, _, line, _ = directive
        closed = follow_conditionals(opened, directive)
        edit: bytes | Include | None = None
        if name in _INCLUDES and (language.preprocessor or name == b"include"):
            branches = tuple(each.branch for each in opened if each.branch != guard_line)
            edit = _include(directive, branches, cutter.text_of(directive), path, language, headers)
        elif name == b"undef":
            undefines.append(directive.macro)
        elif name == b"version" and language.line_marks == "numbered":
            cutter.cut_after(directive, marked=False)  # nothing may come before #version
        elif once and directive.is_once:
            edit = define_once + (minify(rest, language) if name == ONCE_OPERATOR else b"")
            if not opened and not imported:
                guard, defined_at = once_macro, line
        elif (answered := has_include.answered(directive, exists)) != rest:
            edit = b"#%s %s" % (name, minify(answered, language))
        if edit is not None:
            cutter.replace(directive, edit)
            for each in opened:
                each.holds_edit = True
        elif closed and closed.holds_edit and style == "marked":
            cutter.cut_after(directive)  # the #line marks inside may have been skipped
    if opened:
        raise UserError("this conditional has no #endif", line=opened[-1].branch)

    ending = b"" if style == "minified" else _ending(text, logical)
    parts = cutter.finish(ending + closing if closing else b"")
    early = all(part.line > defined_at for part in parts if isinstance(part, Include))
    ending = b"" if closing else ending
    wrappers = tuple(filter(None, map(has_include.wrapper_in, directives)))
    return Source(path, language, parts, ending, guard, early, once, frozenset(undefines), wrappers)


class _Cutter:
    """Gathers a file's parts: the text between the directives that are replaced."""

    def __init__(
        self, path: str, text: bytes, logical: bytes, language: Language, style: Style, start: bytes
    ) -> None:
        self._path, self._logical, self._language, self._style = path, logical, language, style
        self._lines = [] if style == "minified" else text.splitlines(keepends=True)
        self._offset, self._line = 0, 1
        self._parts: list[bytes | Include] = []
        self._run = [start]

    def text_of(self, directive: Directive) -> bytes:
        return self._between(directive.start, directive.end, directive.line, directive.next_line)

    def replace(self, directive: Directive, edit: bytes | Include) -> None:
        self._keep(directive.start, directive.line)
        self._offset, self._line = directive.end, directive.next_line
        if isinstance(edit, Include):
            self._parts += [b"".join(self._run), edit]
            self._run = []
        else:
            self._run.append(edit)

    def cut_after(self, directive: Directive, marked: bool = True) -> None:
        self._keep(directive.end, directive.next_line, marked)

    def finish(self, last: bytes) -> tuple[bytes | Include, ...]:
        self._keep(len(self._logical), len(self._lines) + 1)
        return tuple(filter(None, [*self._parts, b"".join([*self._run, last])]))

    def _keep(self, offset: int, line: int, marked: bool = True) -> None:
        kept = self._between(self._offset, offset, self._line, line)
        if kept and marked and self._style == "marked" and not self._may_precede_version(offset):
            self._run.append(line_mark(self._language, self._path, self._line))
        self._run.append(kept)
        self._offset, self._line = offset, line

    def _may_precede_version(self, end: int) -> bool:
        """Return whether this is blank GLSL, after which a header may still bring #version."""
        numbered = self._language.line_marks == "numbered"
        return numbered and not self._logical[self._offset : end].strip()

    def _between(self, start: int, end: int, line: int, next_line: int) -> bytes:
        if self._style == "minified":
            return minify(self._logical[start:end], self._language) if start < end else b""
        return b"".join(self._lines[line - 1 : next_line - 1])


def _include(
    directive: Directive,
    branches: tuple[int, ...],
    text: bytes,
    includer: str,
    language: Language,
    headers: Headers,
) -> Include:
    name, named = directive.name.decode(), _HEADER_NAME.match(directive.rest)
    spelling = os.fsdecode(named[0] if named else b" ".join(directive.rest.split()))
    path, obstacle, system = None, None, False
    if name != "include" and (name, language.name) != ("import", "metal"):
        obstacle = f"#{name} is not {language.title}; use #include"
    elif not named:
        obstacle = (
            'a computed #include cannot be baked; write "name" or <name>, '
            "or name the macro in system_headers to leave it for the compiler"
        )
        system = headers.is_system(f"<{spelling}>")
    elif not (path := headers.find(spelling, includer)):
        system = headers.is_system(spelling) or (language.system_headers and spelling[0] == "<")
    return Include(spelling, path, directive.line, branches, text, name, obstacle, system)


def _ending(text: bytes, logical: bytes) -> bytes:
    if not logical or logical.endswith(b"\n"):
        return b""
    return b"\n\n" if text.rstrip(b" \t\f\v").endswith((b"\\", b"??/")) else b"\n"

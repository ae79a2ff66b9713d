"""Pastes includes into a kernel, so that it means the same under any -D options.

No condition is ever evaluated: a header goes wherever it is included, inside the same #if.
It is left out only where its guard is sure to be defined.
"""

import posixpath
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property, partial
from itertools import count
from typing import NamedTuple

from ..ctext import c_string
from ..errors import UserError, about
from ..files import Files
from .has_include import refuse_indirect_uses
from .hints import fix_for_missing
from .languages import Language, dialect_of, language_of
from .lexer import logical_lines, normalise, unwrap
from .marks import line_mark
from .source import Include, Source, Style, scan

MAX_DEPTH = 200
MAX_INCLUDES = 100_000
MAX_BYTES = 64 << 20
MAX_REENTRIES = 6  # how often a cycle that only a condition can end is unrolled
# Past either of these, a header is no longer repeated just in case -D defines another's guard.
LEAN_FROM_INCLUDES = 1000
LEAN_FROM_BYTES = 1 << 20


class Piece(NamedTuple):
    text: bytes
    shared: bool  # from an included file, so that other kernels may hold the same


@dataclass(frozen=True)
class Library:
    """The kernels and headers of one target."""

    files: Files
    include_dirs: tuple[str, ...]
    style: Style
    language: Language | None = None  # None lets each kernel's suffix decide
    system_headers: tuple[str, ...] = ()  # globs of the names that are left for the compiler

    @cached_property
    def settings(self) -> str:
        """All that decides the text apart from the files, for the names of memos."""
        language = self.language and self.language.name
        return ascii((self.include_dirs, self.style, language, self.system_headers))

    def source(self, path: str) -> Source:
        """Return a kernel, cut at its includes."""
        return self.files.memo(("source", self.settings, path), lambda: self._scan_kernel(path))

    def header(self, path: str, language: Language, imported: bool = False) -> Source:
        """Return a header, read in the language of the kernel that includes it."""
        return self.files.memo(
            ("header", self.settings, path, language, imported),
            lambda: self._scan_header(path, language, imported),
        )

    def expand(self, source: Source, optional: bool = False) -> list[Piece]:
        """Return the file with all its includes. An `optional` file may never be compiled."""
        expansion = _Expansion(self)
        expansion.paste(source, _Scopes(_ALWAYS, _MAYBE if optional else _ALWAYS))
        for wrapper in sorted(expansion.wrappers):
            for each in (source, *expansion.headers.values()):
                self._refuse_indirect_uses(wrapper, each)
        return expansion.pieces

    def text(self, source: Source, optional: bool = False) -> bytes:
        return b"".join(piece.text for piece in self.expand(source, optional))

    def whole_text(self, path: str) -> bytes:
        """Return a kernel's text with all its includes."""
        return self.text(self.source(path))

    def find(self, spelling: str, includer: str) -> str | None:
        """Return the path of the header that `"name"` or `<name>` stands for."""
        if self.system_headers and self.is_system(spelling):
            return None
        name, folders = self._search(spelling, includer)
        paths = (self._shortest(posixpath.join(folder, name)) for folder in folders)
        return next(filter(self.files.is_file, paths), None)

    def is_system(self, spelling: str) -> bool:
        return any(fnmatchcase(spelling[1:-1], pattern) for pattern in self.system_headers)

    def fix_for_missing(self, spelling: str, includer: str) -> str:
        name, folders = self._search(spelling, includer)
        return fix_for_missing(self.files, name, includer, folders)

    def _refuse_indirect_uses(self, wrapper: bytes, source: Source) -> None:
        text = b"".join(part for part in source.parts if isinstance(part, bytes))
        if wrapper in text:
            with about(source.path):
                logical = logical_lines(text, source.language)
                refuse_indirect_uses(wrapper, logical, partial(self.find, includer=source.path))

    def _scan_kernel(self, path: str) -> Source:
        with about(path):
            text = unwrap(self._read(path))
            language = dialect_of(self.language or language_of(path), text)
            return scan(path, text, language, self.style, self, imported=False)

    def _scan_header(self, path: str, language: Language, imported: bool) -> Source:
        with about(path):
            return scan(path, self._read(path), language, self.style, self, imported)

    def _read(self, path: str) -> bytes:
        return normalise(self.files.read(path, limit=MAX_BYTES))

    def _search(self, spelling: str, includer: str) -> tuple[str, list[str]]:
        beside = [posixpath.dirname(includer)] if spelling.startswith('"') else []
        return spelling[1:-1].replace("\\", "/"), [*beside, *self.include_dirs]

    def _shortest(self, written: str) -> str:
        """Return the path without its `..`, unless a link makes that another file."""
        path = posixpath.normpath(written)
        if ".." not in written or path == written:
            return path
        return path if self.files.real_path(path) == self.files.real_path(written) else written


def is_left_for_compiler(include: Include, language: Language) -> bool:
    """Return whether an unresolved include stays as it is, rather than becoming an #error."""
    may_be_system = language.system_headers or include.spelling.startswith("<")
    return include.system or may_be_system or include.obstacle is not None


# A scope is a stretch of the output that is compiled or skipped as one. It is the serial number of
# a pasted file, and the line of a branch in it. Line 0 stands for all that the file's guard covers.
_Scope = tuple[int, int]
_ALWAYS, _MAYBE = (0, 0), (0, 1)


class _Scopes(NamedTuple):
    exact: _Scope
    guards_aside: _Scope  # the same, supposing that -D defines no include guard


class _Expansion:
    def __init__(self, library: Library) -> None:
        self.pieces: list[Piece] = []
        self.headers: dict[str, Source] = {}  # those that were pasted, by path
        self.wrappers: set[bytes] = set()
        self._library = library
        self._stack: list[Source] = []
        self._serials = count(1)
        self._open: dict[int, tuple[int, ...]] = {0: (0, 1)}  # the scopes around this point
        self._defined: dict[bytes, _Scopes] = {}  # where each guard was last defined
        self._undefined: set[bytes] = set()
        self._once: dict[str, Source] = {}  # by real path, whichever link leads to the file
        self._bytes = self._includes = 0

    def paste(self, source: Source, outer: _Scopes) -> None:
        serial = next(self._serials)
        self._stack.append(source)
        self._undefined |= source.undefines
        self.wrappers.update(source.wrappers)
        if source.guard and source.guarded_early:
            self._defined[source.guard] = outer
        guarded = source.language.preprocessor if source.once else source.guard
        whole = outer._replace(exact=(serial, 0)) if guarded else outer
        for part in source.parts:
            if isinstance(part, Include):
                self._open[serial] = (0, *part.branches)
                branch = (serial, self._open[serial][-1])
                self._include(part, _Scopes(branch, branch) if part.branches else whole)
            else:
                self._add(part, shared=len(self._stack) > 1)
        if source.guard:
            self._defined[source.guard] = outer
        self._open.pop(serial, None)
        self._stack.pop()

    def _include(self, include: Include, scopes: _Scopes) -> None:
        self._includes += 1
        if self._includes > MAX_INCLUDES or len(self._stack) > MAX_DEPTH:
            limit = f"{MAX_DEPTH} levels or {MAX_INCLUDES} files"
            raise self._error(include, f"includes go past {limit}; add include guards")
        sure = scopes.guards_aside == _ALWAYS
        if include.path is None:
            return self._unresolved(include, sure)
        header = self._header(include, include.path)
        if self._skip_repeat(header):
            return None
        if header.once and not header.language.preprocessor and header.path in self.headers:
            cause = f"{include.spelling} may be included already; give it an #ifndef guard"
            raise self._error(include, cause)
        if sum(each.path == header.path for each in self._stack) > MAX_REENTRIES:
            sure = sure and not any(each.once for each in self._stack)
            return self._fail(include, "includes itself without end; add an include guard", sure)
        self.headers[header.path] = header
        self.paste(header, scopes)
        return self._add(header.ending)

    def _header(self, include: Include, path: str) -> Source:
        library, language = self._library, self._stack[0].language
        header = library.header(path, language)
        if header.once:
            return self._once.setdefault(library.files.real_path(path), header)
        if header.guard or not (self._once or include.directive == "import"):
            return header
        # Once a file has been imported, #include skips it too.
        real_path = library.files.real_path(path)
        if include.directive == "import" and real_path not in self._once:
            if path in self.headers:
                cause = f"{include.spelling} is both included and imported; add #pragma once to it"
                raise self._error(include, cause)
            self._once[real_path] = library.header(path, language, imported=True)
        return self._once.get(real_path, header)

    def _unresolved(self, include: Include, sure: bool) -> None:
        source = self._stack[-1]
        if include.system or (not sure and is_left_for_compiler(include, source.language)):
            return self._add_in_place_of(include, include.text.rstrip(b"\n") + b"\n")
        if include.obstacle:
            raise self._error(include, include.obstacle)
        fix = "add its folder to include_dirs"
        if sure:  # otherwise the message is baked, and must not depend on the files nearby
            fix = self._library.fix_for_missing(include.spelling, source.path)
            if source.language.system_headers:
                fix += ", or name it in system_headers if the compiler has it"
        return self._fail(include, f"is not found; {fix}", sure)

    def _skip_repeat(self, header: Source) -> bool:
        """Return whether the header can be left out, because its guard is defined here."""
        guard = header.guard
        if guard is None or guard not in self._defined or guard in self._undefined:
            return False
        if self._library.style == "verbatim" and len(self._stack) == 1:
            return False  # MACE's own script repeats it
        exact, guards_aside = (
            line in self._open.get(serial, ()) for serial, line in self._defined[guard]
        )
        lean = self._includes > LEAN_FROM_INCLUDES or self._bytes > LEAN_FROM_BYTES
        if lean and guards_aside and not exact:
            cause = c_string(f"{header.path} is left out, since -D defines an include guard")
            self._add(b"#ifndef %s\n#error %s\n#endif\n" % (guard, cause.encode()))
        return exact or (lean and guards_aside)

    def _fail(self, include: Include, cause: str, sure: bool) -> None:
        """Raise an error if the line is sure to be compiled, or else write an #error."""
        cause = f"{include.spelling} {cause}"
        if sure:
            raise self._error(include, cause)
        self._add_in_place_of(include, f"#error {c_string(cause)}\n".encode())

    def _add_in_place_of(self, include: Include, text: bytes) -> None:
        if self._library.style == "marked":
            source = self._stack[-1]
            self._add(line_mark(source.language, source.path, include.line))
        self._add(text)

    def _add(self, text: bytes, shared: bool = False) -> None:
        self._bytes += len(text)
        if self._bytes > MAX_BYTES:
            cause = f"is over {MAX_BYTES >> 20} MiB with its includes; add include guards"
            raise UserError(cause, self._stack[0].path)
        if text:
            self.pieces.append(Piece(text, shared))

    def _error(self, include: Include, cause: str) -> UserError:
        return UserError(cause, self._stack[-1].path, include.line)

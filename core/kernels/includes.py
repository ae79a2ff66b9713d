"""Pastes includes into a kernel, so that it means the same under any -D options.

No condition is ever evaluated: a header goes wherever it is included, inside the same #if.
It is left out only where its guard is sure to be defined.
"""

import posixpath
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from ..ctext import c_string
from ..errors import UserError, about
from ..files import Files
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

    def source(self, path: str) -> Source:
        return self.files.memo(
            ("source", self.style, self.include_dirs, path), lambda: self._scan(path)
        )

    def expand(self, source: Source, optional: bool = False) -> list[Piece]:
        """The file with all its includes. If `optional`, nothing need be sure to compile it."""
        expansion = _Expansion(self)
        expansion.paste(source, _Scopes(_ALWAYS, _MAYBE if optional else _ALWAYS))
        return expansion.pieces

    def text(self, source: Source, optional: bool = False) -> bytes:
        return b"".join(piece.text for piece in self.expand(source, optional))

    def whole_text(self, path: str) -> bytes:
        return self.text(self.source(path))

    def fix_for_missing(self, spelling: str, includer: str) -> str:
        from .hints import fix_for_missing

        name, folders = self._search(spelling, includer)
        return fix_for_missing(self.files, name, includer, folders)

    def _scan(self, path: str) -> Source:
        with about(path):
            if len(data := self.files.read(path)) > MAX_BYTES:
                raise UserError(f"is over {MAX_BYTES >> 20} MiB, the limit for a kernel")
            return scan(path, data, self.style, lambda spelling: self._find(spelling, path))

    def _find(self, spelling: str, includer: str) -> str | None:
        name, folders = self._search(spelling, includer)
        paths = (self._shortest(posixpath.join(folder, name)) for folder in folders)
        return next(filter(self.files.is_file, paths), None)

    def _search(self, spelling: str, includer: str) -> tuple[str, list[str]]:
        beside = [posixpath.dirname(includer)] if spelling.startswith('"') else []
        return spelling[1:-1].replace("\\", "/"), [*beside, *self.include_dirs]

    def _shortest(self, written: str) -> str:
        """Without its `..`, unless that leaves the folder that a link leads to."""
        path = posixpath.normpath(written)
        if ".." not in written or path == written:
            return path
        return path if self.files.real_path(path) == self.files.real_path(written) else written


# A stretch of the output that is compiled or skipped as one: which pasted file, and the line of
# the branch in it. Line 0 is all that the file's guard covers.
_Scope = tuple[int, int]
_ALWAYS, _MAYBE = (0, 0), (0, 1)


class _Scopes(NamedTuple):
    exact: _Scope
    guards_aside: _Scope


class _Expansion:
    def __init__(self, library: Library) -> None:
        self.pieces: list[Piece] = []
        self._library = library
        self._stack: list[Source] = []
        self._serials = count(1)
        self._open: dict[int, tuple[int, ...]] = {0: (0, 1)}  # the scopes around this point
        self._defined: dict[bytes, _Scopes] = {}  # where each guard was last defined
        self._undefined: set[bytes] = set()
        self._once: dict[str, Source] = {}
        self._bytes = self._includes = 0

    def paste(self, source: Source, outer: _Scopes) -> None:
        serial = next(self._serials)
        self._stack.append(source)
        self._undefined |= source.undefines
        if source.guard and source.guarded_early:
            self._defined[source.guard] = outer
        whole = outer._replace(exact=(serial, 0)) if source.guard or source.once else outer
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
            fix = "add its folder to include_dirs"
            if sure:  # an #error is output, so it must not depend on what lies around
                fix = self._library.fix_for_missing(include.spelling, self._stack[-1].path)
            return self._fail(include, f"is not found; {fix}", sure)
        header = self._library.source(include.path)
        if header.once:  # one file, whichever link leads to it
            header = self._once.setdefault(self._library.files.real_path(header.path), header)
        if self._skip_repeat(header):
            return None
        if sum(each.path == header.path for each in self._stack) > MAX_REENTRIES:
            sure = sure and not any(each.once for each in self._stack)
            return self._fail(include, "includes itself without end; add an include guard", sure)
        self.paste(header, scopes)
        return self._add(header.ending)

    def _skip_repeat(self, header: Source) -> bool:
        guard = header.guard
        if guard is None or guard not in self._defined or guard in self._undefined:
            return False
        if self._library.style == "verbatim" and len(self._stack) == 1:
            return False  # as MACE repeats it
        exact, guards_aside = (
            line in self._open.get(serial, ()) for serial, line in self._defined[guard]
        )
        lean = self._includes > LEAN_FROM_INCLUDES or self._bytes > LEAN_FROM_BYTES
        if lean and guards_aside and not exact:
            cause = c_string(f"{header.path} is left out, since -D defines an include guard")
            self._add(b"#ifndef %s\n#error %s\n#endif\n" % (guard, cause.encode()))
        return exact or (lean and guards_aside)

    def _fail(self, include: Include, cause: str, sure: bool) -> None:
        """An error now if the line is sure to be compiled, or else the driver's if it is."""
        cause = f"{include.spelling} {cause}"
        if sure:
            raise self._error(include, cause)
        if self._library.style == "marked":
            self._add(f"#line {include.line} {c_string(self._stack[-1].path)}\n".encode())
        self._add(f"#error {c_string(cause)}\n".encode())

    def _add(self, text: bytes, shared: bool = False) -> None:
        self._bytes += len(text)
        if self._bytes > MAX_BYTES:
            cause = f"is over {MAX_BYTES >> 20} MiB with its includes; add include guards"
            raise UserError(cause, self._stack[0].path)
        if text:
            self.pieces.append(Piece(text, shared))

    def _error(self, include: Include, cause: str) -> UserError:
        return UserError(cause, self._stack[-1].path, include.line)

"""Parses a GLSL file into a tree of conditionals, whose leaves are directives and runs of code."""

import codecs
import re
from collections.abc import Iterator
from functools import cache, cached_property
from typing import NamedTuple

from ..digests import digest
from ..errors import UserError, about
from ..files import Files
from ..kernels.languages import GLSL, Language, dialect_of
from ..kernels.lexer import count_lines, logical_lines, match_directives, minify, normalise

MAX_SOURCE_BYTES = 64 << 20
MAX_NESTING = 64  # of conditionals in one file; glslc allows no more either
# Stands in a `#line` mark for the name of glslc's input. No source can hold a NUL.
INPUT_NAME = b"\0"

_DIRECTIVE = re.compile(
    rb"\n[^\S\n]*+#[^\S\n]*+(version|define|undef|include|if|ifdef|ifndef|elif|else|endif)\b(.*)"
)
_IDENTIFIER = re.compile(rb"\b[A-Za-z_]\w*")
# What depends on the real lines of the file, or forbids the `#line` marks that stand in for them.
_NEEDS_REAL_LINES = re.compile(
    rb"__LINE__|__FILE__|#\s*(?:line\b|extension\s+(?:all\b|GL_GOOGLE_\w+\s*:\s*(?:disable|warn)))"
)
_STAGE_PRAGMA = re.compile(rb"#\s*pragma\s+shader_stage")


class Piece:
    """A directive that bakein interprets, or a run of other lines. It holds no comments."""

    def __init__(self, keyword: bytes, argument: bytes, mark: bytes = b"") -> None:
        self.keyword = keyword  # empty for a run of other lines, which are then the argument
        self.argument = argument
        self.mark = mark  # a `#line` directive that says where the piece came from

    @cached_property
    def text(self) -> bytes:
        """Return the piece as glslc is given it, so that errors name its own file and line."""
        if self.keyword:
            return b"%s#%s %s\n" % (self.mark, self.keyword, self.argument)
        lines = self.argument.split(b"\n") if b"\r" in self.argument else [self.argument]
        return self.mark + b"\n".join(map(_restore_line_breaks, lines)) + b"\n"

    @cached_property
    def minified(self) -> bytes:
        """Return the piece without its location, blank lines and indentation."""
        text = b"#%s %s" % (self.keyword, self.argument) if self.keyword else self.argument
        return minify(text, GLSL)

    @cached_property
    def identifiers(self) -> frozenset[bytes]:
        """Return each word that could be the name of a macro."""
        return frozenset(_IDENTIFIER.findall(self.argument))

    @cached_property
    def macro(self) -> bytes:
        """Return the name that a `#define` or `#undef` is about; empty if it lacks one."""
        return found[0] if (found := _IDENTIFIER.match(self.argument)) else b""


class Branch(NamedTuple):
    head: Piece  # the `#if`, `#ifdef`, `#ifndef`, `#elif` or `#else`
    body: "list[Node]"


Conditional = list[Branch]
Node = Piece | Conditional


class Source(NamedTuple):
    path: str
    digest: str  # of the file's exact bytes
    size: int
    dialect: Language
    nodes: list[Node]
    has_bom: bool
    needs_real_lines: bool
    names_its_stage: bool


def read_source(files: Files, path: str, dialect: Language | None) -> Source:
    """Parse a header in the dialect of its shader, or a shader in the one that it declares."""
    data = files.read(path, limit=MAX_SOURCE_BYTES)
    with about(path):
        text = normalise(data)
        dialect = dialect or dialect_of(GLSL, text)
        text = logical_lines(text, dialect)
        nodes = _nest(_split(text, file_label(path).encode()))
    return Source(
        path,
        digest(data),
        len(data),
        dialect,
        nodes,
        has_bom=data.startswith(codecs.BOM_UTF8),
        needs_real_lines=bool(_NEEDS_REAL_LINES.search(text)),
        names_its_stage=bool(_STAGE_PRAGMA.search(text)),
    )


def file_label(path: str) -> str:
    """Return what `#line` marks call a file. Unlike its path, this needs no escaping."""
    return digest(ascii(path).encode())[:12]


@cache
def define_piece(macro: str, value: str) -> Piece:
    """Return the `#define` that the flag `-Dmacro=value` stands for."""
    try:
        line = logical_lines(f"{macro} {value}\n".encode(errors="surrogateescape"), GLSL)
    except UserError as error:
        raise UserError(f"in the value of {macro}, {error.cause}") from None
    if line.find(b"\n") != len(line) - 1:
        raise UserError(f"the value of {macro} must be one line, and not end in a backslash")
    return Piece(b"define", line.strip(), b'#line 1 "%s/defines"\n' % INPUT_NAME)


def _restore_line_breaks(logical_line: bytes) -> bytes:
    """Put back the line breaks that comments held; after a directive, which must stay whole."""
    if b"#" in logical_line:
        return logical_line.replace(b"\r", b" ") + b"\n" * logical_line.count(b"\r")
    return logical_line.replace(b"\r", b"\n")


def _split(text: bytes, label: bytes) -> Iterator[tuple[int, Piece]]:
    """Yield each piece with the number of its first line."""
    line = 1

    def piece(keyword: bytes, argument: bytes) -> tuple[int, Piece]:
        return line, Piece(keyword, argument, b'#line %d "%s/%s"\n' % (line, INPUT_NAME, label))

    # Each match starts with the line break before it, so the first line needs one too.
    text, end = b"\n" + text, 0
    for found in [*match_directives(_DIRECTIVE, text), None]:
        code = text[end : found and found.start()]
        if code.strip():
            yield piece(b"", code[1:])
        line += count_lines(code)
        if found:
            yield piece(found[1], found[2].replace(b"\r", b" ").strip())
            line += count_lines(found[0])
            end = found.end()


def _nest(pieces: Iterator[tuple[int, Piece]]) -> list[Node]:
    """Put the pieces between each `#if` and its `#endif` into branches."""
    top: list[Node] = []
    unclosed: list[tuple[int, Conditional]] = []
    for line, piece in pieces:
        keyword, body = piece.keyword.decode(), unclosed[-1][1][-1].body if unclosed else top
        if keyword in ("if", "ifdef", "ifndef"):
            if len(unclosed) == MAX_NESTING:
                raise UserError(f"conditionals nest more than {MAX_NESTING} deep", line=line)
            body.append(conditional := [Branch(piece, [])])
            unclosed.append((line, conditional))
        elif keyword not in ("elif", "else", "endif"):
            body.append(piece)
        elif not unclosed:
            raise UserError(f"this #{keyword} has no #if in the same file", line=line)
        elif keyword != "elif" and piece.argument:
            raise UserError(f"only a comment may follow #{keyword}", line=line)
        elif keyword == "endif":
            unclosed.pop()
        elif unclosed[-1][1][-1].head.keyword == b"else":
            raise UserError(f"this #{keyword} comes after #else", line=line)
        else:
            unclosed[-1][1].append(Branch(piece, []))
    if unclosed:
        raise UserError("this #if has no #endif in the same file", line=unclosed[-1][0])
    return top

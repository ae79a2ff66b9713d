"""The first phases of translation: trigraphs, joined lines and comments. All text is bytes."""

import codecs
import re
from binascii import a2b_hex, b2a_hex
from collections.abc import Iterator
from functools import cache

from ..errors import UserError
from .languages import Language

MAX_DIRECTIVES = 500_000  # in one file; each takes far more memory than its text

_TRIGRAPHS = dict(zip(b"=/'()!<>-", b"#\\^[]|{}~", strict=True))
_TRIGRAPH = re.compile(rb"\?\?([=/'()!<>-])")
_SPLICE = re.compile(rb"\\[ \t\f\v]*+\n")
_STRICT_SPLICE = re.compile(rb"\\\n")
_TO_SPACES = bytes.maketrans(b"\t\r\f\v", b"    ")
_SPACES = re.compile(rb"  +")

# Each pattern starts with a fixed character, which lets `re` skip quickly to the next candidate.
# As in clang, a quote with no partner runs to the end of its line: `#error don't`.
STRING = rb'"(?:[^"\\\r\n]|\\[^\r])*+"?'
_CHARACTER = rb"'(?:[^'\\\r\n]|\\[^\r])*+'?"
_DIGIT_SEPARATORS = rb"'(?<=[0-9a-fA-F]')[0-9a-fA-F][\w']*+"
_C_LITERAL = b"|".join([STRING, _DIGIT_SEPARATORS, _CHARACTER])
_LITERALS = {"c++": _C_LITERAL, "clang": _C_LITERAL, "glsl": STRING, "wgsl": STRING}
_COMMENT = rb"//[^\r\n]*|/\*(?s:.*?\*/|(.*))"
# clang takes a #warning's message as plain text, so `#warning see a/*.h` opens no comment.
# The `/*` counts as one only where a `*/` follows that belongs to no other.
_WARNING = rb"#[ \t]*+warning\b[^\n]{0,200}?/\*(?!(?s:(?!/\*).)*?\*/)[^\n]*+"
_SLASHES_IN_HEADER = rb"#[ \t]*+include[ \t]*+<[^<>\n]{0,200}?//[^<>\n]{0,200}>"
_WGSL_COMMENT_MARK = rb"/\*|\*/"
_WGSL_LINE_END = rb"[\n\v\f]|\xc2\x85|\xe2\x80[\xa8\xa9]|\Z"

# A raw string, or else the literal or comment that may hide what looks like one.
_RAW_STRING_OR_OTHER = (
    rb'"(?:(?<=\bR")|(?<=\b[uUL]R")|(?<=\bu8R"))(?P<tag>[^\s()\\]{0,16})\('
    rb'(?s:(?P<body>.*?)\)(?P=tag)"|.*)|%s|//(?:[^\n]|(?<=\\)\n)*+|/\*(?s:.*?\*/|.*)' % _C_LITERAL
)
_HIDDEN_RAW_STRING = rb'"\0(\w+)"'

_compiled = cache(re.compile)  # on first use, since most builds need few of the patterns


def normalise(data: bytes) -> bytes:
    """Return the same text whichever editor saved the file: no BOM, and lines that end in LF."""
    text = data.removeprefix(codecs.BOM_UTF8)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (nul := text.find(b"\0")) >= 0:
        raise UserError("holds a NUL byte; save it as UTF-8 text", line=count_lines(text[:nul]) + 1)
    return text


def unwrap(text: bytes) -> bytes:
    """Drop the `R"(` and `)"` of a file that is all raw strings, for C++ to #include."""
    if not _may_hold_raw_string(text):
        return text
    bodies: list[bytes] = []
    offset = skipped_from = 0
    for found in _compiled(_RAW_STRING_OR_OTHER).finditer(text):
        is_raw = found["body"] is not None
        between, offset = text[offset : found.start()], found.end()
        if between.strip() != b"R" * is_raw or not (is_raw or found[0].startswith(b"/")):
            return text
        if is_raw:
            # Blank lines keep the numbering, wherever they cannot split a line in two.
            if not bodies or (bodies[-1].endswith(b"\n") and not bodies[-1].endswith(b"\\\n")):
                bodies.append(b"\n" * text.count(b"\n", skipped_from, found.start()))
            bodies.append(found["body"])
            skipped_from = offset
    return b"".join(bodies) if bodies and not text[offset:].strip() else text


def logical_lines(text: bytes, language: Language) -> bytes:
    """Return normalised text as directives see it: lines joined, and a space for each comment.

    A line break that does not end a logical line stays as a CR between tokens, for counting.
    A raw string is written in hex after a NUL, so that nothing changes it; `minify` restores it.
    """
    if language.tokens in ("c++", "clang") and _may_hold_raw_string(text):
        text = _compiled(_RAW_STRING_OR_OTHER).sub(_hide_raw_string, text)
    if language.trigraphs and b"?" in text:
        text = _TRIGRAPH.sub(lambda found: bytes([_TRIGRAPHS[found[1][0]]]), text)
    if language.comments_continue:
        return _drop_comments(_join_lines(text, language), language)
    return _join_lines(_drop_comments(text, language), language)


def match_directives(pattern: re.Pattern[bytes], text: bytes) -> Iterator[re.Match[bytes]]:
    """Yield each match of a pattern for directives, up to the limit."""
    for count, found in enumerate(pattern.finditer(text)):
        if count == MAX_DIRECTIVES:
            raise UserError(f"has more than {MAX_DIRECTIVES:,} directives, which is the limit")
        yield found


def count_lines(text: bytes) -> int:
    """Count the file's line breaks that this stretch of `logical_lines` stands for."""
    return text.count(b"\n") + text.count(b"\r")


def minify(logical: bytes, language: Language) -> bytes:
    """Return logical lines with no blank ones, no indentation, and single spaces.

    A space between tokens must stay, as any macro may turn its argument into a string.
    """
    if b'"' in logical or b"'" in logical:
        words = _words_pattern(language.tokens).findall
        lines = [
            b" ".join(words(line) if b'"' in line or b"'" in line else line.split())
            for line in logical.split(b"\n")
        ]
        text = b"\n".join([*filter(None, lines), b""])
    else:  # with no literal to spare, the whole text can be treated at once
        lines = map(bytes.strip, logical.translate(_TO_SPACES).split(b"\n"))
        text = _SPACES.sub(b" ", b"\n".join([*filter(None, lines), b""]))
    # Characters that have become neighbours must not be read as a joined line or a trigraph.
    if b"\\" in text:
        text = _SPLICE.sub(rb"\\/**/\n", text)
    if language.trigraphs and b"?" in text:
        text = _TRIGRAPH.sub(rb"?\\\n?\1", text)
    if b"\0" in text:
        text = _compiled(_HIDDEN_RAW_STRING).sub(lambda hidden: a2b_hex(hidden[1]), text)
    return text


@cache
def _words_pattern(tokens: str) -> re.Pattern[bytes]:
    return re.compile(rb"(?:%s|\S)++" % _LITERALS[tokens])


@cache
def _comments_pattern(tokens: str) -> re.Pattern[bytes]:
    """Match comments, and all in which `//` or `/*` opens none."""
    warning = [_WARNING] if tokens == "clang" else []
    return re.compile(b"|".join([_LITERALS[tokens], _COMMENT, _SLASHES_IN_HEADER, *warning]))


def _may_hold_raw_string(text: bytes) -> bool:
    return b'"' in text and b'R"' in text  # the search for one byte is far quicker


def _hide_raw_string(found: re.Match[bytes]) -> bytes:
    if found["body"] is None:
        return found[0]
    return b'"\0%s"' % b2a_hex(found[0]) + b"\\\n" * found[0].count(b"\n")


def _join_lines(text: bytes, language: Language) -> bytes:
    if b"\\" not in text:
        return text
    splice = _SPLICE if language.tokens in ("c++", "clang") else _STRICT_SPLICE
    return b"\n".join(
        [
            line.replace(b"\r", b"") + b"\r" * line.count(b"\r") if b"\r" in line else line
            for line in splice.sub(b"\r", text).split(b"\n")
        ]
    )


def _drop_comments(text: bytes, language: Language) -> bytes:
    if language.tokens == "wgsl":
        return _drop_nested_comments(text)
    return _comments_pattern(language.tokens).sub(_without_comment, text)


def _without_comment(found: re.Match[bytes]) -> bytes:
    text = found[0]
    if not text.startswith(b"/"):
        return text.replace(b"/*", b"/ *") if text.startswith(b"#") else text
    if found.lastindex:
        raise _unclosed_comment(found)
    return b" " + b"\r" * count_lines(text) if b"\n" in text or b"\r" in text else b" "


def _drop_nested_comments(text: bytes) -> bytes:
    next_mark, kept, offset = _compiled(_WGSL_COMMENT_MARK).search, [], 0
    while opening := _compiled(rb"/[/*]").search(text, offset):
        end, depth = opening.end(), int(opening[0] == b"/*")
        if not depth and (line_end := _compiled(_WGSL_LINE_END).search(text, end)):
            end = line_end.start()
        while depth:
            if not (mark := next_mark(text, end)):
                raise _unclosed_comment(opening)
            end, depth = mark.end(), depth + (1 if mark[0] == b"/*" else -1)
        kept += [
            text[offset : opening.start()],
            b" ",
            b"\r" * text.count(b"\n", opening.end(), end),
        ]
        offset = end
    return b"".join([*kept, text[offset:]])


def _unclosed_comment(opening: re.Match[bytes]) -> UserError:
    line = count_lines(opening.string[: opening.start()]) + 1
    return UserError("this comment never ends; close it with */", line=line)

"""The first phases of translating C: trigraphs, spliced lines and comments. All in bytes."""

import codecs
import re

from ..errors import UserError

_TRIGRAPHS = dict(zip(b"=/'()!<>-", b"#\\^[]|{}~", strict=True))
_TRIGRAPH = re.compile(rb"\?\?([=/'()!<>-])")
_SPLICE = re.compile(rb"\\[ \t\f\v]*+\n")
# As in clang, a quote with no partner runs to the end of its line: `#error don't`.
_LITERAL = rb""""(?:[^"\\\r\n]|\\[^\r\n])*+"?|'(?:[^'\\\r\n]|\\[^\r\n])*+'?"""
_LITERAL_OR_COMMENT = re.compile(_LITERAL + rb"|//[^\r\n]*|/\*(?s:.*?\*/|(.*))")
_WORD = re.compile(rb"(?:" + _LITERAL + rb"|\S)++")


def normalise(data: bytes) -> bytes:
    """The same bytes whichever editor saved the file: no BOM, and lines that end in LF."""
    text = data.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if (nul := text.find(b"\0")) >= 0:
        raise UserError("holds a NUL byte; save it as UTF-8 text", line=count_lines(text[:nul]) + 1)
    return text


def logical_lines(text: bytes) -> bytes:
    """Normalised text as directives see it: lines spliced, and a space for each comment.

    A line break that no longer ends a line stays as a CR between tokens, for counting.
    """
    text = _TRIGRAPH.sub(lambda found: bytes([_TRIGRAPHS[found[1][0]]]), text)
    text, splices = _SPLICE.subn(b"\r", text)
    if splices:
        text = b"\n".join(
            [
                line.replace(b"\r", b"") + b"\r" * line.count(b"\r") if b"\r" in line else line
                for line in text.split(b"\n")
            ]
        )
    return _LITERAL_OR_COMMENT.sub(_without_comment, text)


def count_lines(text: bytes) -> int:
    """The line breaks in the file that this stretch of `logical_lines` stands for."""
    return text.count(b"\n") + text.count(b"\r")


def minify(logical: bytes) -> bytes:
    """Logical lines with no blank ones, no indentation, and single spaces.

    A space between tokens must stay, as any macro may turn its argument into a string.
    """
    quoted = _has_quote(logical)
    lines = [
        b" ".join(_WORD.findall(line) if quoted and _has_quote(line) else line.split())
        for line in logical.split(b"\n")
    ]
    text = b"\n".join([*filter(None, lines), b""])
    # What now stands side by side must not be read as a splice or a trigraph.
    return _TRIGRAPH.sub(rb"?\\\n?\1", _SPLICE.sub(rb"\\/**/\n", text))


def _has_quote(text: bytes) -> bool:
    return b'"' in text or b"'" in text


def _without_comment(found: re.Match[bytes]) -> bytes:
    if found[1] is not None:
        line = count_lines(found.string[: found.start()]) + 1
        raise UserError("this comment never ends; close it with */", line=line)
    return b" " + b"\r" * count_lines(found[0]) if found[0].startswith(b"/") else found[0]

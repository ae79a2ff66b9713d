"""The #line directives that let a compiler's errors name the original file and line."""

import re
import zlib

from ..ctext import c_string, name_bytes
from .languages import Language


def line_mark(language: Language, path: str, line: int) -> bytes:
    """Return the directive which says that the next line is this line of this file."""
    if language.line_marks == "named":
        return f"#line {line} {c_string(path)}\n".encode()
    if language.line_marks == "numbered":  # GLSL has only numbers for files
        number = 1 + zlib.crc32(name_bytes(path)) % 999_999
        return f"#line {line} {number} // {c_string(path)}\n".encode()
    return b""


def numbered_files(text: bytes) -> dict[str, str]:
    """Return the path that each number in a GLSL text's marks stands for."""
    marks = re.findall(rb'^#line \d+ (\d+) // "(.*)"$', text, re.MULTILINE)
    return {
        number.decode(): path.decode("unicode_escape").encode("latin-1").decode(errors="replace")
        for number, path in marks
    }

"""Bytes as rows of C strings, which compilers read far faster than numbers. Needs no numpy."""

from typing import NamedTuple

# -pedantic allows 4,095 bytes a string, and MSVC 16,380 characters a line.
MAX_ROW_BYTES = 4000

_OCTAL_DIGITS = [bytes(48 + (byte >> shift & 7) for byte in range(256)) for shift in (6, 3, 0)]


class Rows(NamedTuple):
    """The initialiser of `unsigned char name[height][width]`, which holds the bytes end to end.

    Full rows leave no room for a NUL, so C files start with `templates/full_rows.h.j2`.
    C++ insists on the NUL: there the array is `[height][width + 1]`, with a gap after each row.
    """

    height: int
    width: int
    text: str


def row_shape(size: int) -> tuple[int, int]:
    """Return a height of at least 1, and a width that leaves fewer spare bytes than rows."""
    height = -(-size // MAX_ROW_BYTES) or 1
    return height, -(-size // height) or 1


def string_rows(data: bytes) -> Rows:
    height, width = row_shape(len(data))
    escaped = bytearray(b"\\000") * len(data)
    for column, digits in enumerate(_OCTAL_DIGITS, 1):
        escaped[column::4] = data.translate(digits)
    text, step = escaped.decode("ascii"), 4 * width
    rows = (text[row * step : (row + 1) * step] for row in range(height))
    return Rows(height, width, '"' + '",\n"'.join(rows) + '"')

import random

import pytest

from bakein.core.emit.byte_strings import MAX_ROW_BYTES, string_rows
from bakein.core.emit.render import render
from support import STRICT, run, tool

SAMPLES = [
    b"",
    b"??/ \x01a\x007",
    *(random.Random(size).randbytes(size) for size in (MAX_ROW_BYTES, 4001, 70_000)),
]


@pytest.mark.parametrize("compiler", ["gcc", "clang", "gcc-latest"])
def test_rows_hold_the_bytes_end_to_end(tmp_path, compiler):
    arrays = writes = ""
    for index, data in enumerate(SAMPLES):
        rows = string_rows(data)
        arrays += f"const unsigned char a{index}[{rows.height}][{rows.width}] = {{{rows.text}}};\n"
        writes += f"fwrite(a{index}, 1, {len(data)}, stdout);"
    source = f"#include <stdio.h>\n{arrays}int main(void) {{ {writes} return 0; }}\n"
    (tmp_path / "a.c").write_bytes(render("full_rows.h.j2") + source.encode())
    run(tool(compiler), "-std=c99", *STRICT, "a.c", "-o", "a.out", cwd=tmp_path)
    assert run(tmp_path / "a.out", text=False).stdout == b"".join(SAMPLES)


def test_rows_waste_less_than_a_byte_each():
    rows = string_rows(bytes(70_001))
    assert rows.height * rows.width - 70_001 < rows.height

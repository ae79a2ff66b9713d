"""Weights to a linked Windows program, with clang-cl and lld-link."""

import random
from collections.abc import Iterator

from .harness import Bench, Row, call, remove

TITLE = "Object files for Windows"
MAIN = '#include "model.h"\nconst void *start(void) { return model_data; }\n'


def case_link(bench: Bench) -> Iterator[Row]:
    model = random.Random(0).randbytes(100_000_000)
    (bench.scratch / "model.bin").write_bytes(model)
    (bench.scratch / "main.c").write_text(MAIN)
    compiler = f"{bench.peer('clang-19')} --driver-mode=cl /clang:-ffreestanding /O2 /Zl /I. /c --"
    command = (
        "bakein build && cd build/generated/model && cp ../../../../main.c . && "
        f"ls *.c | xargs -P2 -n1 {compiler} && "
        f"{bench.peer('lld-link-19')} /entry:start /subsystem:console /out:main.exe *.obj"
    )
    costs = []
    for encoding in ("coff", "string"):
        config = f'[blobs.model]\nsource = "../model.bin"\nencoding = "{encoding}"\n'
        root = bench.project(config, encoding)
        costs += bench.race(call(command, root), before=remove(root / "build"))
        assert model in (root / "build/generated/model/main.exe").read_bytes()
    yield Row("100 MB to a linked program, `coff`", costs[0], "`string`", costs[1], 10)

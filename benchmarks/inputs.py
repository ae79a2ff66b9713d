"""Made-up kernels, for the benchmarks that need more of them than a real project has."""

import random
from pathlib import Path

from .harness import Bench

KERNELS = '[kernels.gpu]\nsources = "kernels/*.cl"\ninclude_dirs = "kernels"\nkey_file = "key"\n'


def mace_kernel_script(bench: Bench) -> Path:
    return Path(bench.peer("mace_scripts")) / "encrypt_opencl_codegen.py"


def write_kernels(root: Path, count: int, size: int = 5000) -> None:
    """Write kernels of about `size` bytes that share one header, and a key."""
    (root / "key").write_text("5a" * 32)
    (root / "kernels").mkdir()
    macros = (f"#define SCALE_{i}(x) ((x) * {i}.5f)  // a shared macro\n" for i in range(80))
    (root / "kernels/common.h").write_text("".join(macros))
    pick = random.Random(count).randrange
    for index in range(count):
        text = f"#include <common.h>\n\nkernel void op_{index}(global float *data) {{\n"
        while len(text) < size:
            text += (
                f"    data[{pick(999)}] += SCALE_{pick(80)}(data[get_global_id(0) + {pick(99)}]);"
            )
            text += "  /* accumulate */\n" if pick(4) == 0 else "\n"
        (root / f"kernels/op_{index}.cl").write_text(text + "}\n")

"""Kernels to an object file, beside MACE's script and g++.

Peers: `mace`, a MACE checkout; `mace_scripts`, a folder with the scripts of its 0.11; and
`embedded_kernels`, with a folder for each project that holds its OpenCL sources in `kernels/`, and
in `own.o` the same as that project embeds them, compiled with -O2.
"""

import shutil
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

from .harness import Bench, Row, call, growth, remove
from .inputs import KERNELS, mace_kernel_script, write_kernels

TITLE = "Kernels"
GXX = "g++ -std=c++11 -O2 -c -Iout"
OUTPUT = "out/mace/codegen/opencl/encrypt_opencl_kernel.cc"
FLAGS = f"--cl_kernel_dir=kernels --output_path={OUTPUT}"


def _mace_project(bench: Bench) -> Path:
    root = bench.project(KERNELS)
    shutil.copytree(Path(bench.peer("mace")) / "mace/ops/opencl/cl", root / "kernels")
    (root / "key").write_text("5a" * 32)
    return root


def _scripts(bench: Bench) -> dict[str, str]:
    newest = Path(bench.peer("mace")) / "mace/python/tools/encrypt_opencl_codegen.py"
    scripts = {"mace-0.11": mace_kernel_script(bench), "mace-1.1": newest}
    return {
        layout: f"'{sys.executable}' '{script}' {FLAGS} && {GXX} {OUTPUT} -o {layout}.o"
        for layout, script in scripts.items()
    }


def case_layout_c(bench: Bench) -> Iterator[Row]:
    root, scripts = _mace_project(bench), _scripts(bench)
    programs = ["doit", "bakein build"]
    ours = [f"{program} && gcc -O2 -c build/generated/gpu/*.c" for program in programs]
    steps = [call(command, root) for command in (*scripts.values(), *ours)]
    peer, _, *costs = bench.race(*steps, before=remove(root / "build"))
    for program, cost in zip(programs, costs, strict=True):
        yield Row(f"MACE's kernels to objects: `{program}`", cost, "MACE's script", peer, 3)
    size = sum(path.stat().st_size for path in root.glob("gpu*.o"))
    newest = (root / "mace-1.1.o").stat().st_size
    yield Row("MACE's kernels: object size", size, "MACE 1.1", newest, 1 / 0.7, "B")


def case_mace_layouts(bench: Bench) -> Iterator[Row]:
    root = _mace_project(bench)
    for layout, script in _scripts(bench).items():
        ours = f"bakein mace-kernels {FLAGS} --layout={layout} && {GXX} {OUTPUT}"
        cost, peer = bench.race(call(ours, root), call(script, root), before=remove(root / "out"))
        yield Row(f"MACE's kernels to an object, {layout}", cost, "MACE's script", peer, 2)


def case_growth(bench: Bench) -> Iterator[Row]:
    roots = [bench.project(KERNELS, name) for name in ("usual", "large")]
    write_kernels(roots[0], 1000)
    write_kernels(roots[1], 10_000)
    steps = [call("doit", root) for root in roots]
    usual, large = bench.race(*steps, before=remove(*(root / "build" for root in roots)))
    yield growth("clean build of 10,000 kernels", large, usual)


def case_encrypted_size(bench: Bench) -> Iterator[Row]:
    for folder in sorted(Path(bench.peer("embedded_kernels")).iterdir()):
        root = bench.project(KERNELS.replace("kernels/*.cl", "kernels/**/*.cl"), folder.name)
        shutil.copytree(folder / "kernels", root / "kernels")
        (root / "key").write_text("5a" * 32)
        call("bakein build && gcc -O2 -r build/generated/gpu/*.c -o ours.o", root)()
        ours, own = (root / "ours.o").read_bytes(), (folder / "own.o").read_bytes()
        case = f"{folder.name}'s kernels, encrypted, with the runtime"
        yield Row(case, len(ours), "its own object", len(own), 5, "B")
        zipped, own_zipped = len(zlib.compress(ours)), len(zlib.compress(own))
        yield Row(f"{case}, zipped", zipped, "its own object, zipped", own_zipped, 1 / 1.5, "B")

"""Nothing to do, save to output in watch, and many targets."""

import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from .harness import PATH, Bench, Row, call, remove
from .inputs import KERNELS, mace_kernel_script, write_kernels

TITLE = "Nothing to do, and watch"
STOCK_DODO = """
import os, shutil

def task_copy():
    for name in os.listdir("kernels"):
        source, copy = f"kernels/{name}", f"out/{name}"
        yield dict(name=name, file_dep=[source], targets=[copy],
                   actions=[(lambda a, b: shutil.copyfile(a, b) and None, [source, copy])])
"""
NET = '[params.net]\nsource = "net.safetensors"\n'


def _write_model(root: Path, megabytes: int) -> None:
    values = np.random.default_rng(0).standard_normal(250_000, np.float32)
    save_file({f"layer{i}.weight": values + i for i in range(megabytes)}, root / "net.safetensors")


def _settle(command: str, root: Path) -> None:
    """Build, and run once more, when the files are old enough for their stamps to be stored."""
    call(command, root)()
    time.sleep(0.1)
    call(command, root)()


def case_nothing_to_do(bench: Bench) -> Iterator[Row]:
    root, empty = bench.project(KERNELS + NET), bench.project("", "empty")
    (empty / "dodo.py").write_text("")
    write_kernels(root, 50)
    _write_model(root, 500)
    _settle("doit", root)
    steps = call(["doit"], root), call(["bakein", "build"], root), call(["doit"], empty)
    doit, build, floor = bench.race(*steps, repeats=8 * bench.repeats)
    case = "nothing to do, 50 kernels and a 500 MB model"
    yield Row(f"{case}: `doit`", doit, "an empty `dodo.py`", floor, 1 / 1.3)
    yield Row(f"{case}: `bakein build`", build, "an empty `dodo.py`", floor)


def case_nothing_to_do_with_many_files(bench: Bench) -> Iterator[Row]:
    root = bench.project(KERNELS)
    write_kernels(root, 10_000, size=1000)
    (root / "out").mkdir()
    (root / "stock.py").write_text(STOCK_DODO)
    edges = (f"build ninja/{name}: copy kernels/{name}\n" for name in os.listdir(root / "kernels"))
    (root / "build.ninja").write_text("rule copy\n  command = cp $in $out\n" + "".join(edges))
    commands = ["doit", "bakein build", "doit -f stock.py", bench.peer("ninja")]
    for command in commands:
        _settle(command, root)
    doit, build, stock, ninja = bench.race(*(call(command.split(), root) for command in commands))
    case = "nothing to do, 10,000 kernel files"
    yield Row(f"{case}: `doit`", doit, "stock doit, a task a file", stock, 4)
    yield Row(f"{case}: `bakein build`", build, "ninja", ninja, 0.7)


def _save_to_output(root: Path, command: list[str], saves: int) -> float:
    """Median seconds from starting to save a kernel until its new source file is in place."""
    environment = {**os.environ, "PATH": PATH}
    kernels, folder = sorted((root / "kernels").glob("*.cl")), root / "build/generated/gpu"
    choice, times = random.Random(0).choice, []
    with subprocess.Popen(command, cwd=root, env=environment, stdout=subprocess.PIPE) as watch:
        assert watch.stdout
        while b"watching" not in watch.stdout.readline():
            assert watch.poll() is None
        time.sleep(1)
        for _ in range(saves):
            _append_to(path := choice(kernels))  # a first save shows which file holds this kernel
            shard = folder / watch.stdout.readline().split()[-3].decode()
            time.sleep(0.15)
            before, start = shard.stat().st_ino, time.perf_counter()
            _append_to(path)
            while shard.stat().st_ino == before:
                time.sleep(0.0001)
            times.append(time.perf_counter() - start)
            watch.stdout.readline()
        watch.terminate()
    return statistics.median(times)


def _append_to(kernel: Path) -> None:
    kernel.write_text(kernel.read_text() + f"constant int edit_{time.time_ns()} = 1;\n")


def case_watch(bench: Bench) -> Iterator[Row]:
    script = mace_kernel_script(bench)
    few, many = bench.project(KERNELS, "few"), bench.project(KERNELS, "many")
    write_kernels(few, 50)
    write_kernels(many, 2000)
    flags = ["--cl_kernel_dir=kernels", "--output_path=mace/kernels.cc"]
    (mace,) = bench.race(call([sys.executable, script, *flags], few))
    for program in ("doit", "bakein"):
        small, large = (
            _save_to_output(r, [program, "watch"], 8 * bench.repeats) for r in (few, many)
        )
        case = f"`{program} watch`, save to output"
        yield Row(f"{case}, 50 kernels of 5 KB", small, "MACE's kernel script", mace, 15)
        yield Row(f"{case}, 2,000 kernels", large, "50 kernels", small, 1 / 2)


def case_many_targets(bench: Bench) -> Iterator[Row]:
    roots = []
    for count in (50, 500):
        tables = (f'[blobs.b{index}]\nsource = "{index}.bin"\n' for index in range(count))
        roots.append(root := bench.project("".join(tables), str(count)))
        for index in range(count):
            (root / f"{index}.bin").write_bytes(random.Random(index).randbytes(2000))
    steps = [call(["doit"], root) for root in roots]
    few, many = bench.race(*steps, before=remove(*(root / "build" for root in roots)))
    yield Row("500 targets, clean `doit`", many, "10 x the time of 50", 10 * few, 1)
    for root in roots:
        _settle("doit", root)
    few, many = bench.race(*steps)
    yield Row("500 targets, nothing to do", many, "10 x the time of 50", 10 * few, 1)

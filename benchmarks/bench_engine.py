"""Nothing to do, save to output in watch, check, init, and many targets."""

import os
import random
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from .harness import PATH, Bench, Row, call, growth, remove
from .inputs import KERNELS, mace_kernel_script, write_kernels

TITLE = "Nothing to do, watch, check and init"
STOCK_DODO = """
import os, shutil

def task_copy():
    for name in os.listdir("kernels"):
        source, copy = f"kernels/{name}", f"out/{name}"
        yield dict(name=name, file_dep=[source], targets=[copy],
                   actions=[(lambda a, b: shutil.copyfile(a, b) and None, [source, copy])])
"""
SHADER = """#version 450
layout(binding = 0) buffer Data { float data[]; };
void main() { data[gl_GlobalInvocationID.x] *= %d.5; }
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
    commands = ["doit", "bakein build", "doit -f stock.py --db-file stock.db", bench.peer("ninja")]
    for command in commands:
        _settle(command, root)
    doit, build, stock, ninja = bench.race(*(call(command.split(), root) for command in commands))
    case = "nothing to do, 10,000 kernel files"
    yield Row(f"{case}: `doit`", doit, "stock doit, a task a file", stock, 4)
    yield Row(f"{case}: `bakein build`", build, "ninja", ninja, 0.7)


def _save_to_output(bench: Bench, root: Path, program: str, folder: str) -> float:
    """Return the median seconds from saving a file of the folder until its new C is in place."""
    environment = {**os.environ, "PATH": PATH, "GLSLC": bench.peers.get("glslc", "")}
    sources = sorted(set((root / folder).iterdir()) - {root / "kernels/common.h"})
    choice, times = random.Random(0).choice, []
    command = [program, "watch"]
    with subprocess.Popen(command, cwd=root, env=environment, stdout=subprocess.PIPE) as watch:
        try:
            log = watch.stdout
            assert log
            while b"watching" not in log.readline():
                assert watch.poll() is None
            time.sleep(1)
            for _ in range(4 * bench.repeats):
                _append_to(path := choice(sources))  # a first save shows which shard holds it
                name = re.findall(r"\w+_shard\d+\.c", log.readline().decode())[0]
                (shard,) = root.glob(f"build/generated/*/{name}")
                time.sleep(0.15)
                before, start = shard.stat().st_ino, time.perf_counter()
                _append_to(path)
                while shard.stat().st_ino == before:
                    assert time.perf_counter() - start < 10
                    time.sleep(0.0001)
                times.append(time.perf_counter() - start)
                log.readline()
        finally:
            watch.terminate()
    return statistics.median(times)


def _append_to(source: Path) -> None:
    source.write_text(source.read_text() + f"int edit_{time.time_ns()} = 1;\n")


def case_watch(bench: Bench) -> Iterator[Row]:
    script = mace_kernel_script(bench)
    few, many = bench.project(KERNELS, "few"), bench.project(KERNELS, "many")
    write_kernels(few, 50)
    write_kernels(many, 2000)
    flags = ["--cl_kernel_dir=kernels", "--output_path=mace/kernels.cc"]
    (mace,) = bench.race(call([sys.executable, script, *flags], few))
    for program in ("doit", "bakein"):
        small, large = (_save_to_output(bench, root, program, "kernels") for root in (few, many))
        case = f"`{program} watch`, save to output"
        yield Row(f"{case}, 50 kernels of 5 KB", small, "MACE's kernel script", mace, 15)
        yield Row(f"{case}, 2,000 kernels", large, "50 kernels", small, 1 / 2)


def case_watch_set(bench: Bench) -> Iterator[Row]:
    root = bench.project('[blobs.site]\nsources = "kernels"\n')
    write_kernels(root, 1000, size=2000)
    (peer,) = bench.race(call("for f in kernels/*; do xxd -i $f; done >peer.c", root))
    cost = _save_to_output(bench, root, "bakein", "kernels")
    yield Row(
        "`bakein watch`, save to output, a set of 1,000 files", cost, "xxd -i on each", peer, 15
    )


def case_watch_shader(bench: Bench) -> Iterator[Row]:
    root = bench.project('[shaders.vk]\nsources = "shaders/*.comp"\n')
    (root / "shaders").mkdir()
    for index in range(200):
        (root / f"shaders/{index}.comp").write_text(SHADER % index)
    (peer,) = bench.race(call([bench.peer("glslc"), "shaders/0.comp"], root))
    cost = _save_to_output(bench, root, "bakein", "shaders")
    yield Row("`bakein watch`, save to output, 200 shaders", cost, "glslc on that one", peer)


def case_check(bench: Bench) -> Iterator[Row]:
    for label, kernels, megabytes in [
        ("50 kernels and a 500 MB model", 50, 500),
        ("10,000 kernels", 10_000, 1),
    ]:
        root = bench.project(KERNELS + NET, str(kernels))
        write_kernels(root, kernels, size=1000)
        _write_model(root, megabytes)
        (build,) = bench.race(call("bakein build", root), before=remove(root / "build"), repeats=1)
        (check,) = bench.race(call("bakein check", root))
        yield Row(f"`bakein check`, {label}", check, "a clean `bakein build`", build)


def case_init(bench: Bench) -> Iterator[Row]:
    costs = []
    for count in (500, 5000):
        (root := bench.scratch / str(count)).mkdir()
        write_kernels(root, count, size=1000)
        forget = call("rm -f bakein.toml dodo.py kernels.key .gitignore", root)
        costs += bench.race(call("bakein init", root), before=forget)
    yield growth("`bakein init`, 5,000 kernels", costs[1], costs[0])


def case_many_targets(bench: Bench) -> Iterator[Row]:
    roots = []
    for count in (50, 500):
        tables = (f'[blobs.b{index}]\nsource = "{index}.bin"\n' for index in range(count))
        roots.append(root := bench.project("".join(tables), str(count)))
        for index in range(count):
            (root / f"{index}.bin").write_bytes(random.Random(index).randbytes(2000))
    steps = [call(["doit"], root) for root in roots]
    few, many = bench.race(*steps, before=remove(*(root / "build" for root in roots)))
    yield growth("500 targets, clean `doit`", many, few)
    for root in roots:
        _settle("doit", root)
    few, many = bench.race(*steps)
    yield growth("500 targets, nothing to do", many, few)

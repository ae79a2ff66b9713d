"""What CMake adds to a clean build, to an edit, and to a build with nothing to do."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from .harness import Bench, Row, call, growth
from .inputs import KERNELS, write_kernels

TITLE = "CMake and Ninja"
CMAKE_LISTS = """
cmake_minimum_required(VERSION 3.21)
project(app C)
find_package(Bakein REQUIRED)
bakein_add_library(assets CONFIG bakein.toml)
"""
NET = '[params.net]\nsource = "net.safetensors"\n'
BUILD = ["cmake", "--build", "out", "-j", "2"]


def _configured(bench: Bench, kernels: int, megabytes: int) -> Path:
    root = bench.project(KERNELS + NET * bool(megabytes), f"{kernels}-{megabytes}")
    write_kernels(root, kernels)
    values = np.random.default_rng(0).standard_normal(250_000, np.float32)
    save_file({f"layer{i}.weight": values + i for i in range(megabytes)}, root / "net.safetensors")
    (root / "CMakeLists.txt").write_text(CMAKE_LISTS)
    ninja = f"-G Ninja -DCMAKE_MAKE_PROGRAM={bench.peer('ninja')}"
    call(f'cmake -B out {ninja} -DBakein_DIR="$(bakein cmake-dir)"', root)()
    return root


def case_clean_build(bench: Bench) -> Iterator[Row]:
    costs = []
    for scale in (50, 500):
        root = _configured(bench, scale, scale)
        costs += bench.race(call(BUILD, root), before=call([*BUILD, "--target", "clean"], root))
    case = "500 kernels and 500 MB of weights, to a library"
    yield growth(case, costs[1], costs[0])


def case_edit_and_nothing_to_do(bench: Bench) -> Iterator[Row]:
    beside, alone = _configured(bench, 500, 500), _configured(bench, 500, 0)
    bake = call(["bakein", "build", "--asm"], beside)
    # The second round finds the files old enough for their stamps to be stored.
    for step in [call(BUILD, beside), call(BUILD, alone), bake] * 2:
        step()

    def edit() -> None:
        for root in (beside, alone):
            kernel = min((root / "kernels").glob("*.cl"))
            kernel.write_text(kernel.read_text() + f"constant int edit_{time.time_ns()} = 1;\n")

    slow, quick = bench.race(call(BUILD, beside), call(BUILD, alone), before=edit)
    case = "500 kernels and 500 MB of weights"
    yield Row(f"{case}, one kernel edited", slow, "the same with no weights", quick, 1 / 1.5)

    idle, floor = bench.race(call(BUILD, beside), bake, repeats=4 * bench.repeats)
    yield Row(f"{case}, nothing to do", idle, "`bakein build`", floor)

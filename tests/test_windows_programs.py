"""Bakes every kind of asset on Windows, and runs the C there, from mingw and from clang-cl."""

import random

import numpy as np
import pytest

from arrays_support import DUMP, bake, contents, dumped, edge_tensors
from engine_support import npy
from support import FIXTURES, KEY, REPO, STRICT, run
from wine_support import run_on_linux

pytestmark = pytest.mark.only_on_windows

WINDOWS_FILES = FIXTURES / "windows"
MSVCRT = "/usr/x86_64-w64-mingw32/lib/libmsvcrt.a"
ENCODINGS = ["literal", "string", "asm", "embed", "coff"]
PACKINGS = {
    "plain": "compress = false",
    "compressed": "compress = true",
    "encrypted": "key_file = 'key'",
}
MODEL = b"line\r\nend\n\x1a" * 9000 + random.Random(0).randbytes(70_000)
KERNEL = b"int b;\n"
CONFIG = r"""
[blobs.model]
source = 'model.bin'
{storage}
[blobs.site]
sources = 'www\**\*'
{storage}
[params.net]
source = 'w.npy'
{storage}
[kernels.gpu]
sources = 'cl\*.cl'
{storage}
{cipher}
[tuning.tuned]
sources = 'tuning.toml'
"""


def on_linux(project, *command):
    result = run_on_linux(command, cwd=project.root)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"


def mingw(project, inputs, flags):
    run("gcc", "-std=c99", "-O2", *STRICT, *flags, *inputs, "-o", project.root / "program.exe")


def clang_cl(project, inputs, flags):
    """Microsoft's headers and libraries are not ours to install, so it links to msvcrt.dll."""
    # That has no stack cookies or probes, so the whole stack is committed from the start.
    flags = ["-O2", "-W4", "-WX", "-GS-", "-Gs1048576", "-Zl", "-imsvc", WINDOWS_FILES, *flags]
    sources = [WINDOWS_FILES / "start.c", *(path for path in inputs if path.suffix != ".obj")]
    on_linux(project, "clang-19", "--driver-mode=cl", *flags, "-c", "--", *sources)
    objects = [*project.root.glob("*.obj"), *(path for path in inputs if path.suffix == ".obj")]
    options = ["-WX", "-stack:1048576,1048576", "-out:program.exe"]
    on_linux(project, "lld-link-19", *options, *objects, MSVCRT)


def programs(project, main, encoding, *flags):
    """Yield a program from each compiler that has the encoding."""
    generated = [*project.output.glob("[!.]*/*.[cS]"), *project.output.glob("[!.]*/*.obj")]
    includes = [f"-I{folder}" for folder in project.output.glob("[!.]*/")]
    for link in [clang_cl] if encoding == "embed" else [clang_cl, mingw]:
        link(project, [project.write("main.c", main), *generated], [*includes, *flags])
        yield project.root / "program.exe"
        (project.root / "program.exe").unlink()


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_bit_of_an_array_comes_back(project, encoding):
    bake(project, tensors := edge_tensors(), encoding, shards=2)
    for program in programs(project, DUMP, encoding):
        assert dumped(run(program)) == contents(tensors)


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_kind_comes_back_and_equals_what_linux_bakes(project, encoding, packing):
    cipher = "" if packing == "encrypted" else "cipher = 'none'"
    storage = f"encoding = '{encoding}'\n{PACKINGS[packing]}"
    project.configure(CONFIG.format(storage=storage, cipher=cipher))
    project.write("key", KEY.hex())
    project.write("model.bin", MODEL)
    project.write("www/a/b.txt", "page")
    project.write("w.npy", npy(1, 2, 3))
    project.write("cl/b.cl", KERNEL)
    project.write("tuning.toml", "conv = [4, -8, 5000000000]\nblur = { TILE = 16 }\n")
    project.bakein("build")
    on_linux(project, REPO / ".venv/bin/bakein", "check")

    expected = MODEL + b"page" + np.array([1, 2, 3], "f4").tobytes() + KERNEL + b"\0"
    expected += np.array([4, -8, 5_000_000_000], "i8").tobytes() + b"-DTILE=16"
    main = (WINDOWS_FILES / "print_assets.c").read_text()
    for program in programs(project, main, encoding, f"-DPACKED={packing != 'plain':d}"):
        assert run(program, text=False).stdout == expected

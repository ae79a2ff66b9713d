"""CMake, Make and Ninja, by the recipes in docs/cmake.md."""

import os
import time

import pytest

from engine_support import CONFIG, fill, kernel, npy
from support import SCRIPTS, Project, doc_blocks, run, tool

MAIN = """\
#include <stdio.h>
#include "net.h"
int main(void) { printf("%g %d", (double)net_w[0], (int)net_count); return 0; }
"""
NET = '[params.net]\nsource = "weights/*.npy"\n'


@pytest.fixture
def project(tmp_path, monkeypatch):
    """In a path with a space, and with a `bakein` on PATH that counts its starts."""
    project = fill(Project(tmp_path / "my project"))
    project.write("main.c", MAIN)
    project.write("CMakeLists.txt", doc_blocks("docs/cmake.md", "cmake")[0])
    project.counter = tmp_path / "bin" / "bakein"
    project.counter.parent.mkdir()
    project.counter.write_text(f'#!/bin/sh\necho >>"$0.log"\nexec "{SCRIPTS}/bakein" "$@"\n')
    project.counter.chmod(0o755)
    monkeypatch.setenv("PATH", f"{project.counter.parent}{os.pathsep}{os.environ['PATH']}")
    return project


def configure(project, generator, *flags):
    tool({"Ninja": "ninja", "Unix Makefiles": "make"}[generator])
    module = project.bakein("cmake-dir").stdout.strip()
    command = [tool("cmake"), "-B", "build", "-G", generator, f"-DBakein_DIR={module}", *flags]
    run(*command, cwd=project.root)
    return lambda **options: run("cmake", "--build", "build", cwd=project.root, **options).stdout


def edit(project, path, content):
    time.sleep(0.02)  # build tools compare times, which move in ticks
    project.write(path, content) if content else (project.root / path).unlink()


def follows_every_change(project, build, program):
    def starts():
        return project.counter.with_suffix(".log").read_text()

    for path, content, printed in [
        ("main.c", MAIN, "1 1"),
        ("weights/w.npy", npy(5, 2, 3), "5 1"),
        ("weights/v.npy", npy(1), "5 2"),
        ("weights/v.npy", None, "5 1"),
        ("weights/w.npy", npy(6), "6 1"),
    ]:
        edit(project, path, content)
        build()
        assert run(project.root / program).stdout == printed
        before, linked = starts(), (project.root / program).stat().st_mtime_ns
        build()
        assert starts() == before, f"Python ran with nothing to do, after {path}"
        assert (project.root / program).stat().st_mtime_ns == linked


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_one_cmake_build_follows_every_change(project, generator):
    build = configure(project, generator, f"-DBAKEIN_EXECUTABLE={project.counter}")
    follows_every_change(project, build, "build/app")

    for path, content, compiled in [
        ("weights/w.npy", npy(7), ["net_shard"]),
        ("kernels/a.cl", kernel(8), ["gpu_shard"]),
        ("kernels/a.cl", kernel(8) + "// only a comment\n", []),
    ]:
        edit(project, path, content)
        lines = [line for line in build().splitlines() if "Building" in line]
        assert len(lines) == len(compiled)
        assert all(name in line for name, line in zip(compiled, lines, strict=True))
    assert list(project.root.glob("build/assets.bakein/net/*.S"))

    edit(project, "kernels.key", "ab" * 32)
    assert "the key changed" in build()
    edit(project, "kernels/image/common.h", "#define GAIN 5\n")
    assert "kernels/image/common.h is new" in build()
    edit(project, "bakein.toml", CONFIG.replace("blobs.logo", "blobs.icon"))
    edit(project, "main.c", '#include "icon.h"\nint main(void) { return icon_data[0] != 65; }')
    build()
    run(project.root / "build/app")
    edit(project, "tuning/base.toml", "oops")
    build(ok=False)
    build(ok=False)


@pytest.mark.parametrize("asm", ["ON", "OFF"])
def test_new_weights_reach_the_binary_under_ccache(project, asm, tmp_path, monkeypatch):
    monkeypatch.setenv("CCACHE_DIR", str(tmp_path / "ccache"))
    monkeypatch.setenv("CCACHE_DEPEND", "1")
    project.configure(NET)
    launcher = f"-DCMAKE_C_COMPILER_LAUNCHER={tool('ccache')}"
    build = configure(project, "Ninja", launcher, f"-DBAKEIN_USE_ASM={asm}")
    for value in (1, 2, 1):
        edit(project, "weights/w.npy", npy(*[value] * 5000))
        build()
        assert run(project.root / "build/app").stdout == f"{value} 1"
    assert "direct_cache_hit\t0" not in run("ccache", "--print-stats").stdout


def test_cmake_cross_compiles_for_aarch64(project):
    compiler = f"-DCMAKE_C_COMPILER={tool('aarch64-linux-gnu-gcc')}"
    sysroot = ["-DCMAKE_FIND_ROOT_PATH=/nowhere", "-DCMAKE_FIND_ROOT_PATH_MODE_PACKAGE=ONLY"]
    flags = ["-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_EXE_LINKER_FLAGS=-static", *sysroot]
    configure(project, "Ninja", compiler, *flags)()
    assert run(tool("qemu-aarch64"), project.root / "build/app").stdout == "1 1"


def test_cmake_cross_compiles_for_cortex_m4_into_flash(project):
    configure(
        project,
        "Unix Makefiles",
        "-DCMAKE_SYSTEM_NAME=Generic",
        f"-DCMAKE_C_COMPILER={tool('arm-none-eabi-gcc')}",
        "-DCMAKE_C_FLAGS=-mcpu=cortex-m4 -mthumb -mfloat-abi=hard --specs=nosys.specs -Werror",
    )()
    totals = run("arm-none-eabi-size", "-t", project.root / "build/libassets.a").stdout
    assert totals.splitlines()[-1].split()[1:3] == ["0", "0"]
    assert list(project.root.glob("build/assets.bakein/net/*.S"))


def test_cmake_with_clang_and_a_strict_shared_cxx_library(project):
    lists = doc_blocks("docs/cmake.md", "cmake")[0].replace("app C)", "app CXX)")
    project.write(
        "CMakeLists.txt", lists.replace("executable(app main.c", "library(app SHARED a.cc")
    )
    project.write("a.cc", MAIN)
    project.configure(CONFIG.replace("[tuning.tuned]", '[tuning.tuned]\nlayout = "mace-map"'))
    strict = "-DCMAKE_C_FLAGS=-std=c99 -Wall -Wextra -pedantic -Werror"
    configure(project, "Ninja", f"-DCMAKE_C_COMPILER={tool('clang')}", strict)()
    assert (project.root / "build/libapp.so").exists()


def test_a_glob_over_the_whole_repo_does_not_watch_the_build_tree(project):
    project.configure(NET.replace("weights/", "**/"))
    build = configure(project, "Ninja")
    build()
    assert "no work to do" in build()


def test_links_to_the_sources_and_among_them(project, tmp_path):
    project.configure(NET.replace("weights/*.npy", "../beside/w.npy"))
    for value in (1, 2):
        project.write(f"../beside/{value}.npy", npy(value))
    link = tmp_path / "beside/w.npy"
    link.symlink_to("2.npy")
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep/link").symlink_to(project.root)
    build = configure(project, "Ninja", "-S", tmp_path / "deep/link")
    build()
    edit(project, "../beside/2.npy", npy(3))
    assert "w.npy changed" in build()
    time.sleep(0.02)
    link.unlink()
    link.symlink_to("1.npy")
    build()
    assert run(project.root / "build/app").stdout == "1 1"


def test_a_bad_config_stops_cmake_with_our_message(project):
    project.configure(NET + "shardz = 1")
    with pytest.raises(AssertionError, match="did you mean 'shards'"):
        configure(project, "Ninja")


@pytest.mark.parametrize(("program", "file"), [("make", "Makefile"), ("ninja", "build.ninja")])
def test_the_depfile_recipes(project, program, file):
    project.configure(NET)
    project.write(file, doc_blocks("docs/cmake.md", program)[0])
    follows_every_change(project, lambda: run(tool(program), cwd=project.root), "app")


@pytest.mark.parametrize("name", ["a#b$c [1] (2).npy", "a=b;'c'.npy"])
@pytest.mark.parametrize(("program", "file"), [("make", "Makefile"), ("ninja", "build.ninja")])
def test_odd_file_names_stay_names_in_a_depfile(project, program, file, name):
    project.configure(NET)
    project.write(file, doc_blocks("docs/cmake.md", program)[0])
    for value in (1, 2):
        edit(project, f"weights/{name}", npy(value))
        assert "params:net" in run(tool(program), cwd=project.root, timeout=60).stdout

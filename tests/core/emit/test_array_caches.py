"""A payload that changes, at the same size, gets past every compiler cache."""

import shutil

import pytest

from arrays_support import bake, sources, tensor
from support import run, tool

MAIN = '#include "net.h"\nint main(void) { return net_w[0]; }\n'


def linked_values(project, encoding, compile_with, link_with, env=None):
    """Build twice in one place, with other data, and return what each program saw."""
    seen = []
    for value in (1, 2):
        shutil.rmtree(project.output, ignore_errors=True)
        folder = bake(project, [tensor("w", [value] * 64, "uint8")], encoding, table=False)
        files = [project.write("main.c", MAIN), *sources(folder)]
        for file in files:
            flags = [f"-I{folder}", "-MD", "-c", file, "-o", f"{file.stem}.o"]
            run(*compile_with, *flags, cwd=project.root, env=env)
        run(*link_with, *(f"{file.stem}.o" for file in files), "-o", "program", cwd=project.root)
        seen.append(run(project.root / "program", ok=False).returncode)
    return seen


@pytest.mark.parametrize("encoding", ["asm", "embed"])
@pytest.mark.parametrize("mode", ["CCACHE_DIRECT", "CCACHE_NODIRECT", "CCACHE_DEPEND"])
def test_ccache_links_the_new_bytes(project, tmp_path, encoding, mode):
    sloppy = "include_file_mtime,include_file_ctime"  # or else it shuns files as new as these
    env = {"CCACHE_DIR": str(tmp_path / "cache"), "CCACHE_SLOPPINESS": sloppy, mode: "1"}
    clang = tool("clang-19")
    assert linked_values(project, encoding, [tool("ccache"), clang], [clang], env) == [1, 2]


@pytest.mark.parametrize("encoding", ["asm", "embed"])
def test_sccache_links_the_new_bytes(project, tmp_path, encoding):
    sccache, clang = tool("sccache"), tool("clang-19")
    env = {"SCCACHE_DIR": str(tmp_path / "cache"), "SCCACHE_SERVER_UDS": str(tmp_path / "socket")}
    run(sccache, "--start-server", env=env)
    try:
        assert linked_values(project, encoding, [sccache, clang], [clang], env) == [1, 2]
    finally:
        run(sccache, "--stop-server", env=env)


@pytest.mark.parametrize("encoding", ["asm", "embed"])
def test_a_thinlto_cache_links_the_new_bytes(project, tmp_path, encoding):
    clang = [tool("clang-19"), "-O2", "-flto=thin"]
    link = [*clang, "-fuse-ld=lld", f"-Wl,--thinlto-cache-dir={tmp_path / 'cache'}"]
    assert linked_values(project, encoding, clang, link) == [1, 2]
    assert list((tmp_path / "cache").glob("llvmcache-*"))

"""`bakein mace-kernels`, against the maps that MACE's own scripts wrote."""

import json
import shutil
import sys

import pytest

from bakein.core.errors import UserError
from bakein.tasks.commands.mace_kernels import encrypt_opencl_codegen
from kernel_support import KERNELS, mace_map, write_all
from support import doc_blocks, run, tool

pytestmark = pytest.mark.one_case_on_windows

LAYOUTS = {"g1": "mace-0.11", "g2": "mace-1.0", "g3": "mace-1.1"}


def recorded(folder, generation):
    return json.loads((KERNELS / f"{folder}.expected.json").read_text("utf-8"))[generation]


def generated(folder, tmp_path, layout, **how):
    encrypt_opencl_codegen(folder, tmp_path / "out" / "k.cc", layout)
    return mace_map(tmp_path / "out" / "k.cc", layout, **how)


@pytest.mark.parametrize("generation", LAYOUTS)
def test_the_map_holds_what_maces_holds(tmp_path, generation):
    compiler = "clang++" if generation == "g2" else "g++"
    entries = generated(KERNELS / "basic", tmp_path, LAYOUTS[generation], compiler=compiler)
    assert entries == recorded("basic", generation)


@pytest.mark.parametrize(("folder", "by"), [("latin", "g1_py2"), ("cjk", "g1_py2"), ("crlf", "g1")])
def test_bytes_stay_as_they_are_and_lines_end_in_lf(tmp_path, folder, by):
    assert generated(KERNELS / folder, tmp_path, "mace-0.11") == recorded(folder, by)


@pytest.mark.parametrize("generation", ["g1", "g3"])
def test_includes_mean_what_they_mean_in_c(tmp_path, generation):
    entries = generated(KERNELS / "placement", tmp_path, LAYOUTS[generation])
    assert entries["twice"] == recorded("placement", generation)["twice"]
    assert entries["late"]["source"] == recorded("placement", "g1")["late"]["source"]
    assert entries["commented"]["source"] == (KERNELS / "placement/commented.cl").read_text()
    assert entries["quoted"]["source"].startswith((KERNELS / "placement/common.h").read_text())


@pytest.mark.not_on_windows("no file's name can hold a quote there")
def test_the_first_layout_shows_every_header_once_and_in_order(tmp_path):
    headers = {"z.h": "z", "common.h": '#include "m.h"\nc\n', "m.h": "m\n", "a.h": "a\n"}
    write_all(tmp_path / "cl[1]", {**headers, 'k"1.cl': "#include <common.h>\nk", "sub/no.cl": ""})
    entries = generated(tmp_path / "cl[1]", tmp_path, "mace-0.11")
    assert {name: entry["source"] for name, entry in entries.items()} == {'k"1': "a\nm\nc\nz\nk"}


def test_later_layouts_share_a_header_that_follows_only_comments(tmp_path):
    kernel = "// banner\n#include <common.h>\nk\n"
    write_all(tmp_path, {"k.cl": kernel, "common.h": "c", "host.h": "#include <stdio.h>\n"})
    entry = generated(tmp_path, tmp_path, "mace-1.0")["k"]
    assert (entry["headers"], entry["source"]) == (["common.h"], "c\n// banner\nk\n")


def test_a_missing_common_header_is_an_error_only_in_later_layouts(tmp_path):
    write_all(tmp_path, {"k.cl": "#include <common.h>\nk"})
    assert generated(tmp_path, tmp_path, "mace-0.11")["k"]["source"] == "k"
    with pytest.raises(UserError, match=r"[/\\]k.cl:1: <common.h> is not found"):
        generated(tmp_path, tmp_path, "mace-1.1")


def test_the_command_takes_maces_defaults_and_only_warns_of_unknown_flags(project):
    write_all(project.root, {"mace/kernels/opencl/cl/k.cl": "Xiaomi"})
    result = project.bakein("mace-kernels", "--jobs=4", "--xor_key=Xiaomi-AI-Platform-Mace")
    assert result.stdout == "Generate OpenCL kernel done.\n" and "--jobs=4" in result.stderr
    source = project.root / "mace/examples/codegen/opencl/opencl_encrypted_program.cc"
    assert "\\000" * 6 in source.read_text()


@pytest.mark.parametrize("output", ["k.cc", "./k", ".ccache/k.cc", "cl/k.cc"])
def test_nothing_is_deleted_wherever_the_output_goes(project, output):
    shutil.copytree(KERNELS / "basic", project.root / "cl")

    def generate():
        project.bakein(
            "mace-kernels", "--cl_kernel_dir=cl", f"--output_path={output}", "--layout=mace-1.1"
        )
        return {path: path.stat().st_mtime_ns for path in project.root.rglob("*") if path.is_file()}

    before, source = set(project.root.rglob("*.*")), project.root / output
    first = generate()
    assert set(first) == before | {source, source.with_suffix(".h")}
    assert generate() == first


@pytest.mark.parametrize(
    ("folder", "output", "message"),
    [
        ("lc", "k.cc", "lc: is not a folder"),
        (".", "k.cc", "matches no file"),
        ("cl", "cl/common.cc", "common.h: was not written by bakein"),
        ("cl", "cl/scale.cl", "must name the C++ source"),
    ],
)
def test_mistakes_write_nothing(project, folder, output, message):
    shutil.copytree(KERNELS / "basic", project.root / "cl")
    before = {path: path.read_bytes() for path in project.root.rglob("*.*")}
    flags = [f"--cl_kernel_dir={folder}", f"--output_path={output}", "--layout=mace-1.0"]
    assert message in project.bakein("mace-kernels", *flags, ok=False).stderr
    assert {path: path.read_bytes() for path in project.root.rglob("*.*")} == before


def test_a_large_map_loads_on_a_small_stack(tmp_path):
    write_all(tmp_path, {"k.cl": "x" * 500_000})
    assert generated(tmp_path, tmp_path, "mace-1.1")["k"]["source"] == "x" * 500_000
    run(tool("g++"), "-O2", "-Werror=frame-larger-than=1024", "-c", "k.cc", cwd=tmp_path / "out")


def test_the_scripts_in_the_docs_stand_in_for_maces(tmp_path):
    kernels, tuning = doc_blocks("docs/from-mace.md", "python")
    write_all(tmp_path, {"encrypt_opencl_codegen.py": kernels, "binary_codegen.py": tuning})
    flags = [f"--cl_kernel_dir={KERNELS / 'basic'}", "--output_path=a.cc"]
    run(sys.executable, "encrypt_opencl_codegen.py", *flags, cwd=tmp_path)
    folder = str(KERNELS / "basic")
    call = f"import encrypt_opencl_codegen as m; m.encrypt_opencl_codegen({folder!r}, 'b.cc')"
    run(sys.executable, "-c", call, cwd=tmp_path)
    assert (tmp_path / "a.cc").read_text() == (tmp_path / "b.cc").read_text()
    assert "hash_str_" in (tmp_path / "a.h").read_text()
    run(sys.executable, "binary_codegen.py", "--output_path=t.cc", cwd=tmp_path)
    assert "kTuningParamsData" in (tmp_path / "t.cc").read_text()


@pytest.mark.parametrize("output", ["", "new/", "folder"])
def test_an_output_that_is_no_file_leaves_nothing_behind(tmp_path, monkeypatch, output):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "folder").mkdir()
    with pytest.raises(UserError, match="--output_path must name the C"):
        encrypt_opencl_codegen(KERNELS / "basic", output, "mace-1.1")
    assert [path.name for path in tmp_path.iterdir()] == ["folder"]


def test_a_missing_header_gets_a_fix_that_needs_no_config(tmp_path):
    write_all(tmp_path, {"a.cl": "#include <b.h>\n", "include/b.h": ""})
    with pytest.raises(UserError, match=r"a.cl:1: <b.h> is not found; put it in --cl_kernel_dir"):
        encrypt_opencl_codegen(tmp_path, tmp_path / "map.cc")

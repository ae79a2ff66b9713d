"""Make, Ninja and Meson, by the recipes in docs/cmake.md and docs/meson.md."""

import os
import shutil

import pytest

from builds_support import MAIN, NET, edit, follows_every_change, move_in
from engine_support import BLOB, CONFIG, fill, npy
from support import SCRIPTS, Project, doc_blocks, run, tool

RECIPES = {"make": "Makefile", "ninja": "build.ninja"}


@pytest.fixture
def project(tmp_path, monkeypatch):
    project = fill(Project(tmp_path / "my project"), NET)
    project.write("main.c", MAIN)
    for program, file in RECIPES.items():
        project.write(file, doc_blocks("docs/cmake.md", program)[0])
    project.write("meson.build", doc_blocks("docs/meson.md", "meson")[0])
    monkeypatch.setenv("PATH", str(SCRIPTS), prepend=os.pathsep)
    return project


@pytest.mark.parametrize("program", RECIPES)
def test_the_depfile_recipes(project, program):
    follows_every_change(project, lambda: run(tool(program), cwd=project.root), "app", "gen")


@pytest.mark.parametrize("program", RECIPES)
def test_a_copied_checkout_follows_its_own_files(project, program, tmp_path):
    run(tool(program), cwd=project.root)
    copy = Project(shutil.copytree(project.root, tmp_path / "copy"))
    edit(copy, "weights/w.npy", npy(2))
    run(tool(program), cwd=copy.root)
    assert run(copy.root / "app").stdout == "2 1"


@pytest.mark.parametrize(
    ("program", "rule"),
    [
        ("make", "weights/w.npy: trained.npy\n\tcp $< $@\n"),
        ("ninja", "rule copy\n  command = cp $in $out\nbuild weights/w.npy: copy trained.npy\n"),
    ],
)
def test_a_rule_that_makes_an_input_runs_first(project, program, rule):
    project.write(RECIPES[program], doc_blocks("docs/cmake.md", program)[0] + rule)
    project.write("trained.npy", npy(1))
    run(tool(program), "app", cwd=project.root)
    edit(project, "trained.npy", npy(4))
    run(tool(program), "app", cwd=project.root)
    assert run(project.root / "app").stdout == "4 1"


@pytest.mark.parametrize("name", ["a#b$c [1] (2).npy", "a=b;'c'.npy", "é.npy"])
@pytest.mark.parametrize("program", RECIPES)
def test_odd_file_names_stay_names_in_a_depfile(project, program, name):
    for value in (1, 2):
        edit(project, f"weights/{name}", npy(value))
        assert "params:net" in run(tool(program), cwd=project.root, timeout=60).stdout


def test_the_depfile_is_the_stamp_of_a_good_build(project):
    stamp = project.root / "assets.d"
    project.bakein("build", "--depfile", stamp)
    written = stamp.stat().st_mtime_ns
    project.bakein("build", "--depfile", stamp)
    assert stamp.stat().st_mtime_ns == written
    project.configure("oops")
    project.bakein("build", "--depfile", stamp, ok=False)
    assert not stamp.exists()


def test_a_folder_that_is_restored_after_a_failure_is_compiled(project, tmp_path):
    run(tool("make"), cwd=project.root)
    shutil.copytree(project.root / "gen", tmp_path / "saved")
    edit(project, "weights/w.npy", npy(2))
    run(tool("make"), cwd=project.root)
    edit(project, "weights/w.npy", "damaged")
    run(tool("make"), cwd=project.root, ok=False)

    move_in(project, "weights/w.npy", npy(1, 2, 3))
    shutil.rmtree(project.root / "gen")
    shutil.copytree(tmp_path / "saved", project.root / "gen")
    run(tool("make"), cwd=project.root)
    assert run(project.root / "app").stdout == "1 1"
    assert [path.name for path in project.root.glob("assets.d*")] == ["assets.d"]


def test_build_names_a_task_that_only_doit_runs(project):
    project.configure(NET + 'after = ["train", "blobs:logo"]\n' + BLOB)
    (warning,) = project.bakein("build").stderr.splitlines()
    assert "params:net comes after 'train', a task that only doit runs" in warning


@pytest.mark.parametrize("flags", ["'2'", "'2', '--asm'"])
def test_meson(project, flags):
    project.write("meson.build", doc_blocks("docs/meson.md", "meson")[0].replace("'8'", flags))
    run(tool("meson"), "setup", "out", cwd=project.root)

    def build(**options):
        return run(tool("ninja"), "-C", "out", cwd=project.root, **options).stdout

    follows_every_change(project, build, "out/app", "out/assets.bakein")
    edit(project, "bakein.toml", CONFIG)
    build()
    edit(project, "weights/w.npy", npy(9, 2, 3))
    assert build().count("Compiling") == 1

    edit(project, "main.c", '#include "icon.h"\nint main(void) { return icon_data[0] != 65; }')
    move_in(project, "bakein.toml", BLOB.replace("blobs.logo", "blobs.icon"))
    assert "build again" in build(ok=False)
    build()
    run(project.root / "out/app")
    assert not list(project.root.glob("out/net*"))


def test_a_flat_folder_keeps_a_users_file(project):
    mine = project.write("flat/net.h", "mine")
    assert "did not write" in project.bakein("build", "--flat", "flat", ok=False).stderr
    assert mine.read_text() == "mine"


def test_a_flat_folder_refuses_two_files_of_one_name(project):
    project.configure(NET + BLOB.replace("blobs.logo", "blobs.net_shard0"))
    refusal = project.bakein("build", "--shards", "1", "--flat", "flat", ok=False).stderr
    assert "two targets write a file named net_shard0.c" in refusal


@pytest.mark.parametrize("text", [MAIN, "main.o: \\\n  main.c\n"])
@pytest.mark.parametrize(
    "flags", [["--depfile"], ["no-such-target", "--depfile"], ["--list", "--listed"]]
)
def test_a_users_file_is_neither_replaced_nor_removed(project, flags, text):
    mine = project.write("main.d", text)
    project.bakein("build", *flags, "main.d", ok=False)
    assert mine.read_text() == text

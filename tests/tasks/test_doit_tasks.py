import os
import shutil
import sys
import time

import pytest

from engine_support import BLOB, CONFIG, TASKS, add_to_dodo, clean_build, fill, kernel, npy
from support import FIXTURES, KEY, SCRIPTS, WINDOWS, Project, run


@pytest.fixture
def built(project):
    assert fill(project).ran() == TASKS
    return project


def test_each_edit_reruns_only_its_target_and_says_why(built):
    for path, content, task, why in [
        ("kernels/a.cl", kernel(7), "kernels:gpu", "kernels/a.cl changed"),
        ("include/common.h", "#define GAIN 3\n", "kernels:gpu", "include/common.h changed"),
        ("kernels/common.h", "#define GAIN 4\n", "kernels:gpu", "kernels/common.h is new"),
        ("kernels/new/c.cl", kernel(3), "kernels:gpu", "kernels/new/c.cl is new"),
        ("kernels.key", "ab" * 32, "kernels:gpu", "the key changed"),
        ("tuning/base.toml", "conv = [1]\n", "tuning:tuned", "tuning/base.toml changed"),
        ("weights/w.npy", npy(4, 5, 6), "params:net", "weights/w.npy changed"),
    ]:
        built.write(path, content)
        assert why in built.doit("info", task, ok=False).stdout
        lines = built.doit().stdout.splitlines()
        assert [line for line in lines if line.startswith(".")] == [f".  {task}"]
        assert any(line.startswith(f"{task}: {why}; wrote ") for line in lines)
    assert built.ran() == []
    assert built.outputs() == clean_build(built)


def test_touching_every_input_moves_no_output(built):
    mtimes = built.mtimes()
    for path in built.root.glob("[!b]*/**/*"):
        os.utime(path)
    assert built.ran() == []
    assert built.mtimes() == mtimes


def test_an_edit_that_changes_no_output_touches_none(built):
    mtimes = built.mtimes()
    built.write("tuning/base.toml", "# retuned\nconv = [4, 8, 2]\n")
    assert "no output changed" in built.doit().stdout
    assert built.mtimes() == mtimes


def test_a_failed_build_keeps_the_last_good_output(built):
    before = built.outputs()
    built.write("tuning/base.toml", "conv = [4, 8,, 2]\n")
    failed = built.doit(ok=False)
    assert failed.stderr.startswith("error: tuning/base.toml:1:")
    assert built.outputs() == before


def test_list_always_and_clean(built):
    assert all(task in built.doit("list", "--all").stdout for task in TASKS)
    assert built.ran("-a", "params:net") == ["params:net"]
    built.doit("clean", "--dry-run")
    built.doit("clean", "blobs")
    assert built.ran() == ["blobs:logo"]
    built.doit("clean")
    assert built.outputs() == {}


def test_a_fresh_clone_with_only_the_output_restored_runs_no_task(built, tmp_path):
    clone = fill(Project(tmp_path / "somewhere" / "else"))
    shutil.copytree(built.output, clone.output, copy_function=shutil.copyfile)
    assert clone.ran(env={"PYTHONHASHSEED": "7"}) == []


def test_neither_key_nor_kernel_text_is_stored(built):
    stored = b"".join(path.read_bytes() for path in built.output.rglob("*") if path.is_file())
    assert b"GAIN" not in stored
    assert KEY not in stored
    assert KEY.hex().encode() not in stored


def test_a_repo_may_have_its_own_core_and_tasks(project):
    fill(project).write("tasks.py", "NAME = 'mine'\n")
    project.write("core/__init__.py", "raise ImportError('not ours')\n")
    add_to_dodo(project, "import tasks\nassert tasks.NAME == 'mine'\n")
    assert project.ran() == TASKS


COPY = """
import os, shutil
def copy(source, to):
    os.makedirs(os.path.dirname(to) or ".", exist_ok=True)
    shutil.copy(source, to)
"""
OWN_TASKS = (
    COPY
    + """
def task_train():
    return {"actions": [(copy, ["data.txt", "out/net.bin"])], "file_dep": ["data.txt"]}

def task_compile():
    source = "build/generated/logo/logo.c"
    return {"actions": [(copy, [source, "copy.c"])], "file_dep": [source], "targets": ["copy.c"]}
"""
)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"backend": "sqlite3", "check_file_uptodate": "timestamp", "dep_file": "own.db"},
        {"default_tasks": ["compile"], "num_process": 2},
    ],
)
def test_own_tasks_run_before_and_after_ours_with_their_own_settings(project, settings):
    project.configure('[blobs.logo]\nsource = "out/*.bin"\nafter = ["train"]\n')
    project.write("dodo.py", f"DOIT_CONFIG = {settings}\nfrom bakein.tasks import *\n{OWN_TASKS}")
    project.write("data.txt", "one")
    assert project.ran() == ["train", "blobs:logo", "compile"]
    assert project.ran() == []
    time.sleep(0.02)
    project.write("data.txt", "two")
    assert project.ran() == ["train", "blobs:logo", "compile"]
    assert (project.root / "copy.c").read_bytes() == project.outputs()["logo/logo.c"]
    assert bool(list(project.root.glob("own.db*"))) == ("dep_file" in settings)


def test_tasks_are_ordered_by_the_files_that_they_share(project):
    project.configure('[params.net]\nsource = "out/**/*.npy"\n')
    own = """
def task_compile():
    return {"actions": ["echo"], "file_dep": ["./build/generated/net/net_shard0.c"]}
def task_train():
    action = (copy, ["w.npy", "out/a/w.npy"])
    return {"actions": [action], "file_dep": ["w.npy"], "targets": ["out/a/w.npy"]}
"""
    add_to_dodo(project, COPY + own)
    for value in (1, 2):
        project.write("w.npy", npy(value))
        assert project.ran("compile") == ["train", "params:net", "compile"]


@pytest.mark.parametrize("name", ["blobs", "blobs:logo"])
def test_result_dep_follows_the_outputs_whoever_built_them(project, name):
    own = f"def task_link(): return dict(actions=['echo'], uptodate=[result_dep('{name}')])\n"
    add_to_dodo(fill(project, BLOB), f"from doit.tools import result_dep\n{own}")
    assert [project.ran(), project.ran()] == [["blobs:logo", "link"], []]
    project.write("logo.bin", "BBBB")
    project.bakein("build")
    assert [project.ran(), project.ran()] == [["link"], []]


def test_a_dodo_without_our_tasks_is_left_to_doit(project):
    project.write("dodo.py", OWN_TASKS)
    project.write("data.txt", "one")
    assert [project.ran("train"), project.ran("train")] == [["train"], []]
    project.doit("forget", "train")
    assert project.ran("train") == ["train"]


def test_installing_bakein_changes_nothing_for_other_projects(project):
    project.write("dodo.py", "def task_watch(): return dict(actions=['echo'])\n")
    assert project.ran() == ["watch"]
    imports = run(sys.executable, "-X", "importtime", "-m", "doit", cwd=project.root).stderr
    assert "bakein.tasks" not in imports


def test_the_user_s_own_watch_task_wins(project):
    add_to_dodo(fill(project, BLOB), "def task_watch(): return dict(actions=['echo'])\n")
    assert project.ran("watch") == ["watch"]


@pytest.mark.parametrize("guard", ["#ifdef HALF", "#if 1"])
@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_a_generated_header_is_made_before_the_first_build(project, guard, flags):
    project.configure('[kernels.g]\nsources = "a.cl"\ncipher = "none"\n')
    project.write("a.cl", f'{guard}\n#include "gen.h"\n#endif\nkernel void k() {{}}\n')
    own = "\n" * 40 + "def task_gen(): return dict(actions=['echo int>gen.h'], targets=['gen.h'])\n"
    own += (
        "def task_wrap(): return dict(actions=['echo>w.h'], targets=['w.h'], task_dep=['kernels'])"
    )
    add_to_dodo(project, own)
    assert project.ran(*flags) == ["gen", "kernels:g", "wrap"]
    project.bakein("check")


def test_ordering_looks_at_each_task_a_fixed_number_of_times(project):
    count = 60
    project.configure("".join(f'[blobs.b{i}]\nsource = "{i}/*.bin"\n' for i in range(count)))
    own = f"""
from pathlib import Path
from bakein.core import globs
real = globs.fits
globs.fits = lambda *arguments: print("compared") or real(*arguments)
def make(targets):
    Path(targets[0]).parent.mkdir()
    Path(targets[0]).touch()
def task_make():
    for i in range({count}):
        yield dict(name=str(i), actions=[make], targets=[f"{{i}}/a.bin"])
"""
    add_to_dodo(project, own)
    assert project.doit("blobs").stdout.count("compared") == count


def test_targets_chain(project):
    shutil.copytree(FIXTURES / "paddle/tinyconv/opt_pb", project.root / "ocr")
    project.configure('[blobs.image]\nsource = "@models:ocr"\n[models.ocr]\nsource = "ocr"\n')
    assert project.ran("blobs:image") == ["models:ocr", "blobs:image"]
    project.configure((project.root / "bakein.toml").read_text() + 'format = "nb1"\n')
    assert "ocr.nb changed" in project.bakein("build", "blobs:image").stdout


def test_a_name_that_would_hide_a_library_header_is_remarked_on(project):
    fill(project, BLOB.replace("blobs.logo", "blobs.math"))
    assert "math.h hides the C library's" in project.doit().stdout


def test_progress_is_plain_in_a_log_and_a_bar_with_colour_on_a_terminal(project):
    fill(project, BLOB)
    at_once = "progress._BAR_AFTER = progress._LINE_EVERY = 0"
    add_to_dodo(project, f"from bakein.tasks.engine import progress\n{at_once}\n")
    logged = project.doit()
    assert "% written\n" in logged.stderr
    assert "\x1b" not in logged.stdout + logged.stderr

    if WINDOWS:
        pytest.skip("the terminal is a POSIX pty")
    project.write("logo.bin", "BBBB")
    in_terminal = "import pty, sys; pty.spawn(sys.argv[1:])"
    command = [sys.executable, "-c", in_terminal, SCRIPTS / "doit"]
    shown = run(*command, cwd=project.root, input="", env={"NO_COLOR": ""}).stdout
    assert "blobs:logo [#" in shown
    assert "\x1b[32mblobs:logo" in shown


class TestCheck:
    def test_it_passes_when_fresh_and_never_writes(self, built):
        def snapshot():
            return {path: path.stat().st_mtime_ns for path in built.root.rglob("*")}

        built.write("logo.bin", "BBBB")
        before = snapshot()
        built.bakein("check", "params")
        failed = built.bakein("check", ok=False)
        assert failed.returncode == 1
        assert "blobs:logo: out of date: logo.bin changed" in failed.stderr
        assert snapshot() == before

    def test_it_fails_before_any_build_and_makes_no_folder(self, project):
        assert "logo.h is missing" in fill(project).bakein("check", ok=False).stderr
        assert not project.output.parent.exists()

    def test_without_state_the_bytes_decide(self, built):
        shutil.rmtree(built.output / ".bakein")
        built.bakein("check")
        built.write("build/generated/net/net.h", "")
        assert "net.h differs" in built.bakein("check", ok=False).stderr

    def test_without_the_key_it_cannot_judge(self, built):
        (built.root / "kernels.key").unlink()
        assert "kernels:gpu: cannot judge" in built.bakein("check", ok=False).stderr

    def test_the_key_may_come_from_the_environment_instead(self, project):
        fill(project, CONFIG.replace("key_file", 'key_env = "K"\nkey_file')).doit()
        (project.root / "kernels.key").unlink()
        assert project.ran(env={"K": KEY.hex()}) == []

    def test_it_sees_the_outputs_of_a_former_target(self, built):
        built.configure(BLOB)
        assert "net: its target has left" in built.bakein("check", ok=False).stderr


def test_a_task_whose_target_is_a_folder_runs_before_a_target_that_reads_from_it(project):
    project.configure('[blobs.logo]\nsource = "out/*.bin"\n')
    project.write("data.txt", "one")
    own = "def task_go(): return dict(actions=[(copy, ['data.txt', 'out/a.bin'])], targets=['out'])"
    add_to_dodo(project, COPY + own)
    assert project.ran("blobs") == ["go", "blobs:logo"]

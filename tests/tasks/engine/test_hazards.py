"""The ways in which stock doit leaves stale output, each by name. None may reach our tasks."""

import os
import shutil
import signal
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest

from bakein.tasks.engine import stamps
from engine_support import (
    BLOB,
    CONFIG,
    KILLED,
    TASKS,
    add_to_dodo,
    clean_build,
    eventually,
    fill,
    kernel,
    rewrite_unnoticed,
)
from support import REPO, SCRIPTS, WINDOWS, Project, run

OWN_TASK = "def task_own():\n    return {'actions': ['echo own']}\n"


@pytest.fixture
def built(project):
    fill(project, BLOB).doit()
    return project


def sabotage(project, method, code):
    """Run `code` in place of a step of the writer. It can call `real()`."""
    add_to_dodo(
        project,
        "import os, pathlib, signal, time\n"
        "from bakein.core.output import Draft\n"
        f"original, logo, calls = Draft.{method}, pathlib.Path('logo.bin'), []\n"
        "def step(self, *arguments):\n"
        "    real = lambda: original(self, *arguments)\n"
        "    calls.append(self.path)\n"
        f"    {code}\n"
        "    return real()\n"
        f"Draft.{method} = step\n",
    )


def assert_repairs(project):
    add_to_dodo(project, "")
    project.doit()
    assert project.outputs() == clean_build(project)


def test_edit_with_restored_mtime(built):
    time.sleep(0.05)
    built.doit()  # by now the file is old enough for its stamp to be trusted
    rewrite_unnoticed(built.root / "logo.bin", "BBBB")
    assert built.ran() == ["blobs:logo"]


@pytest.mark.parametrize("tick", [1, 10**9, 2 * 10**9])
def test_edit_within_one_tick_of_a_coarse_clock(tmp_path, monkeypatch, tick):
    now = 1_800_000_001_990_000_001
    monkeypatch.setattr(time, "time_ns", lambda: now)
    path, cache, moment = tmp_path / "a", {}, now - now % tick
    info = SimpleNamespace(st_mode=0o100644, st_size=1, st_ino=1)
    info.st_mtime_ns = info.st_ctime_ns = moment
    digests = set()
    for content in "AB":
        path.write_text(content)
        digests.add(stamps.digest_of(cache, "a", str(path), info))
    assert len(digests) == 2


def test_input_edited_while_its_task_runs(built):
    built.write("logo.bin", "BBBB")
    sabotage(built, "write", "if len(calls) == 1: logo.write_text('CCCC')")
    built.doit()
    assert built.outputs() == clean_build(built)


def test_input_that_never_stops_changing(built):
    before = built.outputs()
    built.write("logo.bin", "BBBB")
    sabotage(built, "write", "logo.write_text(str(len(calls)))")
    assert "logo.bin keeps changing" in built.doit(ok=False).stderr
    assert built.outputs() == before


@pytest.mark.parametrize("size", [4, 5 << 20], ids=["read", "mapped"])
def test_input_goes_a_b_a_around_the_read(project, size):
    fill(project, BLOB + 'encoding = "asm"\n').write("logo.bin", b"A" * size)
    add_to_dodo(
        project,
        "from bakein.tasks.kinds import blobs\n"
        "real, calls = blobs.bake, []\n"
        "def put(byte):\n"
        "    with open('logo.bin', 'r+b') as file: file.write(byte)\n"
        "def bake(name, options, files):\n"
        "    if calls: return real(name, options, files)\n"
        f"    calls.append({size} > 4 and files.map('logo.bin'))\n"
        "    put(b'B'); outputs = list(real(name, options, files)); put(b'A')\n"
        "    return outputs\n"
        "blobs.bake = bake\n",
    )
    project.doit()
    assert project.outputs() == clean_build(project)


@pytest.mark.parametrize("damage", [lambda text: text.swapcase(), lambda text: b""])
def test_output_edited_or_truncated(built, damage):
    before, source = built.outputs(), built.output / "logo/logo.c"
    rewrite_unnoticed(source, damage(source.read_bytes()))
    assert "logo.c was modified" in built.doit().stdout
    assert built.outputs() == before


def test_output_older_than_the_restored_state(built, tmp_path):
    shutil.copytree(built.output / "logo", tmp_path / "old")
    built.write("logo.bin", "BBBB")
    built.doit()
    shutil.copytree(tmp_path / "old", built.output / "logo", dirs_exist_ok=True)
    assert_repairs(built)


def test_output_deleted(built):
    (built.output / "logo/logo.h").unlink()
    assert "logo.h is missing; wrote logo.h (" in built.doit().stdout


def test_dependency_list_emptied_then_refilled(project):
    fill(project).doit()
    (project.root / "tuning/base.toml").unlink()
    assert "'tuning/*.toml' matches no file" in project.doit(ok=False).stderr
    project.write("tuning/other.toml", "conv = [1]\n")
    assert_repairs(project)


def test_action_arguments_changed(built):
    built.configure(BLOB + "align = 64\n")
    assert "`align` changed" in built.doit().stdout
    assert built.outputs() == clean_build(built)


@pytest.mark.parametrize("changed", ["core/output.py", "templates/init/bakein.toml.j2"])
def test_action_code_or_template_changed(project, tmp_path, changed):
    copy = tmp_path / "site" / "bakein"
    for package in ("core", "tasks", "templates"):
        shutil.copytree(REPO / package, copy / package)
    (copy / "__init__.py").touch()
    fill(project, BLOB).doit()
    environment = {"PYTHONPATH": str(copy.parent)}
    assert project.ran(env=environment) == []
    with open(copy / changed, "a") as file:
        file.write("\n")
    assert "bakein changed" in project.doit(env=environment).stdout


def test_task_removed(built):
    built.configure("")
    built.doit()
    assert not (built.output / "logo").exists()


def test_dot_slash_dependency_on_a_target(built):
    built.configure('[blobs.copy]\nsource = "@blobs:logo/./logo.c"\n' + BLOB)
    built.write("logo.bin", "BBBB")
    assert built.ran() == ["blobs:logo", "blobs:copy"]
    assert built.ran() == []


def test_config_edited_in_the_same_second_with_the_same_size(built):
    rewrite_unnoticed(built.root / "bakein.toml", BLOB.replace("blobs.logo", "blobs.icon"))
    assert built.ran() == ["blobs:icon"]


# On Windows, `os.kill` ends a process at once with any signal.
@pytest.mark.parametrize(
    "signal_name", ["SIGTERM"] if WINDOWS else ["SIGKILL", "SIGTERM", "SIGINT"]
)
@pytest.mark.parametrize("method", ["write", "publish"])
def test_killed_in_mid_write_and_input_reverted(built, signal_name, method):
    before = built.outputs()
    built.write("logo.bin", "a longer logo")
    kill = f"os.kill(os.getpid(), signal.{signal_name}); time.sleep(9)"
    handler = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    sabotage(built, method, f"real(); {handler}; {kill}")
    built.doit(ok=False)
    if method == "write":
        assert built.outputs().items() >= before.items()
    built.write("logo.bin", "AAAA")
    assert_repairs(built)


KILLER = """import os
def task_die():
    return {'actions': [lambda: os.kill(os.getpid(), 9)], 'task_dep': ['blobs']}
"""


def test_sigkill_after_a_task_finished_and_input_reverted(built):
    built.write("logo.bin", "BBBB")
    add_to_dodo(built, KILLER)
    built.doit(ok=False)
    built.write("logo.bin", "AAAA")
    assert_repairs(built)


def test_sigkill_loses_no_finished_work(project):
    add_to_dodo(fill(project, BLOB), KILLER)
    project.doit(ok=False)
    assert project.ran("blobs") == []


def test_two_doit_processes(project):
    fill(project)
    # A database each, since doit's own are not made for sharing.
    commands = [[SCRIPTS / "doit", "--db-file", name] for name in "abc"]
    runs = [subprocess.Popen(c, cwd=project.root, stdout=subprocess.DEVNULL) for c in commands]
    assert [each.wait() for each in runs] == [0, 0, 0]
    assert project.outputs() == clean_build(project)
    assert project.ran() == []


@pytest.mark.parametrize(
    "damage",
    [lambda d: b"", lambda d: d[:-9], lambda d: d.replace(b"glob", b"type"), bytes.upper],
)
def test_corrupt_or_truncated_state(built, damage):
    mtimes, state = built.mtimes(), built.output / ".bakein/logo.json"
    state.write_bytes(damage(state.read_bytes()))
    assert built.ran() == ["blobs:logo"]
    assert built.mtimes() == mtimes


def test_a_lost_doit_database(built):
    for path in built.root.glob(".doit.db*"):
        path.unlink()
    assert built.ran() == []
    built.write("logo.bin", "BBBB")
    assert built.ran() == ["blobs:logo"]


def test_json_backend(project):
    add_to_dodo(fill(project), OWN_TASK + "DOIT_CONFIG = {'backend': 'json'}\n")
    assert sorted(project.ran()) == sorted([*TASKS, "own"])
    assert project.ran() == ["own"]


def test_moved_checkout(project, tmp_path):
    fill(project).doit()
    shutil.copytree(project.root, tmp_path / "elsewhere/clone", copy_function=shutil.copyfile)
    shutil.rmtree(project.root)
    assert Project(tmp_path / "elsewhere/clone").ran() == []


def test_new_mtime_with_the_same_content_is_hashed_once(project):
    fill(project, BLOB + BLOB.replace("blobs.logo", "blobs.twin")).doit()
    os.utime(project.root / "logo.bin")
    time.sleep(0.05)
    spy = "import sys\nsys.addaudithook(lambda e, a: e == 'open' and print('opened', a[0]))\n"
    add_to_dodo(project, spy)
    assert [project.doit().stdout.count("logo.bin") for _ in "ab"] == [1, 0]


def test_reset_dep(built):
    add_to_dodo(built, OWN_TASK)
    built.write("logo.bin", "BBBB")
    built.doit("reset-dep")
    assert "blobs:logo" in built.ran()


@pytest.mark.parametrize("name", ["blobs", "blobs:logo"])
def test_ignore(built, name):
    add_to_dodo(built, OWN_TASK)
    built.doit("ignore", name, "own")
    built.write("logo.bin", "BBBB")
    assert "!! blobs:logo" in built.doit().stdout
    built.bakein("check", ok=False)
    built.doit("forget", name)
    assert built.ran() == ["blobs:logo"]


@pytest.mark.parametrize("name", ["a=b", "a*"])
def test_equals_or_star_in_a_task_name(project, name):
    fill(project, BLOB.replace("blobs.logo", f'blobs."{name}"'))
    assert f"bakein.toml:1: [blobs] {name}: a name is" in project.doit(ok=False).stderr


def test_selection_that_matches_nothing(built):
    assert "no target 'params:*'" in built.bakein("build", "params:*", ok=False).stderr


def test_sys_exit_in_an_action(built):
    built.write("logo.bin", "BBBB")
    sabotage(built, "write", "raise SystemExit(0)")
    assert built.doit(ok=False).returncode != 0


@pytest.mark.parametrize("parallel", ["thread", "process"])
def test_parallel_output_neither_leaks_nor_vanishes(project, parallel):
    printed = fill(project).doit("-n", "2", "-P", parallel).stdout
    assert [printed.count(f"{task}: first build") for task in TASKS] == [1] * 4
    assert project.outputs() == clean_build(project)


def test_process_workers_that_must_unpickle_their_tasks(project):
    add_to_dodo(fill(project), "import multiprocessing as m\nm.set_start_method('spawn', True)\n")
    assert sorted(project.ran("-n", "2")) == sorted(TASKS)


def test_worker_outlives_a_killed_heavy_job(project):
    fill(project, BLOB).write("logo.bin", bytes(5 << 20))
    killer = "import os, sys\nif '-P' in sys.orig_argv: os.kill(os.getpid(), 9)\n"
    site = project.write("site/sitecustomize.py", killer).parent
    failed = project.doit("-n", "2", env={"PYTHONPATH": str(site)}, ok=False)
    assert f"ended with status {KILLED}" in failed.stderr


@pytest.mark.not_on_windows("needs process groups")
def test_parent_killed_while_its_worker_writes(built):
    built.write("logo.bin", "BBBB")
    sabotage(built, "write", "os.path.exists('began') or (open('began', 'w'), time.sleep(1))")
    command = [SCRIPTS / "doit", "-n", "2"]
    with subprocess.Popen(command, cwd=built.root, start_new_session=True) as parent:
        try:
            eventually((built.root / "began").exists)
            parent.kill()
            built.write("logo.bin", "CCCC")
            assert_repairs(built)
        finally:
            os.killpg(parent.pid, signal.SIGKILL)


def test_ordinary_failure_in_a_parallel_run(project):
    fill(project).write("kernels/a.cl", '#include "lost.h"\n')
    project.doit("-n", "2", "--continue", ok=False)
    project.write("kernels/a.cl", kernel(1))
    assert project.ran() == ["kernels:gpu"]


@pytest.mark.not_on_windows("has no limit on a file's size to stand in for a full disk")
def test_full_disk(built):
    before = built.outputs()
    built.write("logo.bin", bytes(100_000))
    add_to_dodo(built, "import resource\nresource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))\n")
    assert "logo.c: File too large" in built.doit(ok=False).stderr
    assert built.outputs() == before
    assert_repairs(built)


def test_read_only_output(built):
    # Root ignores permissions, so the refusal is staged.
    add_to_dodo(
        built,
        "import sys\n"
        "def refuse(event, arguments):\n"
        "    if event == 'open' and 'generated' in str(arguments[0]) and arguments[2] & 3:\n"
        "        raise PermissionError(13, 'Permission denied')\n"
        "sys.addaudithook(refuse)\n",
    )
    before = built.outputs()
    assert built.ran() == []
    built.write("logo.bin", "BBBB")
    assert "Permission denied" in built.doit(ok=False).stderr
    assert built.outputs() == before
    assert_repairs(built)


def test_a_run_with_nothing_to_do_imports_no_heavy_library(project):
    fill(project, CONFIG).doit()
    imports = run(sys.executable, "-X", "importtime", "-m", "doit", cwd=project.root).stderr
    heavy = ["numpy", "jinja2", "watchdog", "cryptography", "google.protobuf"]
    assert "xxhash" in imports
    assert [name for name in heavy if name in imports] == []


def test_payloads_are_in_place_before_the_sources_that_name_them(project):
    fill(project, BLOB + 'encoding = "asm"\n')
    sabotage(project, "publish", "print('published', self.path)")
    lines = [line for line in project.doit().stdout.splitlines() if line.startswith("published")]
    suffixes = [line.rpartition(".")[2] for line in lines]
    assert suffixes.index("bin") < suffixes.index("S")


def test_a_mapped_input_goes_a_b_a_while_it_is_written_out(project):
    fill(project, BLOB + 'encoding = "asm"\n').write("logo.bin", b"A" * (5 << 20))
    put = "os.write(file := os.open(logo, os.O_RDWR), b'{}'); os.close(file)"
    swap = f"{put.format('B')}; digest = real(); {put.format('A')}; os.mkdir('once'); return digest"
    sabotage(
        project, "write", f"if self.path.endswith('.bin') and not os.path.isdir('once'): {swap}"
    )
    project.doit()
    assert (project.root / "once").exists()
    assert project.outputs() == clean_build(project)

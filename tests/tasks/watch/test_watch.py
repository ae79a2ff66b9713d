import os
import random
import shutil
import signal
import sys
import time
from pathlib import Path

import pytest

from bakein.core.output import patiently
from bakein.tasks.watch.events import Events
from engine_support import BLOB, CONFIG, KILLED, Watch, add_to_dodo, eventually, fill, kernel
from support import run, tool

# Long enough for a wrong round to show, where a test expects that none happens.
A_WHILE = 0.4
needs_close_events = pytest.mark.not_on_windows("it does not report that a file was closed")


@pytest.fixture
def without_sweeps(project, monkeypatch):
    """So that events alone must do the work."""
    code = "import bakein.tasks.watch.disk as disk\ndisk._SWEEP_EVERY = (999, 0)\n"
    monkeypatch.setenv("PYTHONPATH", str(project.write("site/sitecustomize.py", code).parent))


@pytest.fixture
def watch(project, without_sweeps):
    fill(project).doit("kernels")  # so that it starts with both fresh and stale targets
    with Watch(project) as running:
        time.sleep(A_WHILE)
        yield running


def in_place(path, text):
    path.write_text(text)


def like_vim(path, text):
    patiently(os.rename, path, backup := path.with_name(path.name + "~"))
    path.write_text(text)
    patiently(os.unlink, backup)


def rename_over(path, text):
    path.with_name("___tmp___").write_text(text)
    patiently(os.replace, path.with_name("___tmp___"), path)


def rename_in_from_outside(path, text):
    path.parents[2].joinpath("outside").write_text(text)
    patiently(os.replace, path.parents[2] / "outside", path)


def test_every_style_of_saving_rebuilds_only_what_it_affects(watch, project):
    for value, save in enumerate([in_place, like_vim, rename_over, rename_in_from_outside], 10):
        save(project.root / "kernels/a.cl", kernel(value))
        line = watch.expect("kernels/a.cl")
        assert line.startswith("kernels:gpu: kernels/a.cl ")
        assert line.endswith(" ms)\n")
        watch.expect_clean_bytes()


def test_random_bursts_of_saves_leave_the_bytes_of_a_clean_build(watch, project):
    pick = random.Random(0)
    kernels = ["kernels/a.cl", "kernels/c.cl", "kernels/image/b.cl"]
    headers = ["kernels/common.h", "kernels/image/common.h"]
    for _ in range(6):
        for value in pick.sample(range(999), 25):
            name = pick.choice(kernels + headers)
            text = kernel(value) if name in kernels else f"#define GAIN {value}\n"
            save = pick.choice([in_place, like_vim, rename_over, None])
            if not (path := project.root / name).exists():
                path.write_text(text)
            elif save:
                save(path, text)
            elif name != kernels[0]:
                patiently(os.unlink, path)
            time.sleep(pick.choice([0, 0.001, 0.004, 0.01]))
        watch.expect_clean_bytes()


def test_files_and_folders_that_come_and_go(watch, project):
    root = project.root
    for change in [
        lambda: project.write("kernels/new/deep/c.cl", kernel(3)),
        lambda: project.write("kernels/new/deep/c.cl", kernel(4)),
        lambda: project.write("kernels/common.h", "#define GAIN 9\n"),
        lambda: patiently(os.unlink, root / "kernels/a.cl"),
        lambda: (root / "kernels/new").rename(root / "kernels/renamed"),
        lambda: project.write("kernels/renamed/deep/c.cl", kernel(5)),
        lambda: project.write("kernels.key", "cd" * 32),
    ]:
        change()
        watch.expect_clean_bytes()


@pytest.mark.not_on_windows("Wine deletes a watched folder only once the watch has ended")
def test_a_folder_that_is_deleted_and_made_anew(watch, project):
    shutil.rmtree(project.root / "kernels")
    for value in (6, 7):
        project.write("kernels/z.cl", kernel(value))
        watch.expect_clean_bytes()


def test_a_git_checkout(watch, project):
    git = [tool("git"), "-C", project.root, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    run(*git, "init")
    for value in (1, 2):
        for index in range(100 * value):
            project.write(f"kernels/many/{index % 7}/k{index}.cl", kernel(value))
        run(*git, "add", "kernels")
        run(*git, "commit", "-m", "kernels")
    run(*git, "checkout", "HEAD~")
    watch.expect_clean_bytes()


def test_it_survives_a_failed_build_and_reports_it_once(watch, project):
    before = project.outputs()
    project.write("kernels/a.cl", '#include "later/lost.h"\n')
    watch.expect("error: kernels/a.cl:1")
    project.write("logo.bin", "BBBB")
    watch.expect("blobs:logo")
    assert project.outputs()["gpu/gpu.c"] == before["gpu/gpu.c"]
    project.write("include/later/lost.h", "")
    watch.expect("kernels:gpu")
    watch.expect_clean_bytes()
    assert watch.log().count("error") == 1


def test_edits_to_the_config_even_broken_ones(watch, project):
    project.configure(CONFIG + "oops = 1\n")
    watch.expect("oops: unknown key")
    project.configure(BLOB + "align = 32\n")
    watch.expect("`align` changed")
    watch.expect_clean_bytes()


def test_edits_to_dodo_even_broken_or_of_the_same_size_and_second(watch, project):
    add_to_dodo(project, "def task_own(:\n")
    watch.expect("SyntaxError")
    for word in ("one", "two"):
        add_to_dodo(project, f"def task_own(): return dict(actions=['echo {word}'], verbosity=2)\n")
        os.utime(project.root / "dodo.py", (10**9, 10**9))
        watch.expect(word)


def test_it_starts_with_a_broken_config(project):
    with Watch(fill(project, "[blobs"), program="bakein") as watch:
        project.configure(BLOB)
        watch.expect("blobs:logo")


@pytest.mark.parametrize("arguments", [pytest.param([], marks=needs_close_events), ["--poll"]])
def test_a_slow_write_is_never_baked_in_part(project, arguments):
    with Watch(fill(project, BLOB), *arguments) as watch:
        watch.expect_clean_bytes()
        with open(project.root / "logo.bin", "wb", buffering=0) as file:
            for _ in range(30):
                file.write(b"x" * 100)
                time.sleep(0.03)
        watch.expect_clean_bytes()
        watch.expect("logo.bin changed")
        assert watch.log().count("logo.bin changed") == 1


def test_symlinked_files_and_folders(project, tmp_path, without_sweeps):
    fill(project)
    (project.root / "include").rename(tmp_path / "include")
    (project.root / "include").symlink_to(tmp_path / "include")
    (project.root / "logo.bin").rename(tmp_path / "real.bin")
    (project.root / "logo.bin").symlink_to(tmp_path / "real.bin")
    with Watch(project) as watch:
        time.sleep(A_WHILE)
        (tmp_path / "real.bin").write_text("BBBB")
        watch.expect("logo.bin changed")
        (tmp_path / "include/common.h").write_text("#define GAIN 5\n")
        watch.expect("include/common.h changed")


def test_changes_that_send_no_event_are_swept_up(project, tmp_path):
    os.link(fill(project, BLOB).root / "logo.bin", tmp_path / "hard link")
    with Watch(project) as watch:
        time.sleep(A_WHILE)
        (tmp_path / "hard link").write_text("BBBB")
        watch.expect("logo.bin changed")
        patiently(shutil.rmtree, project.output)
        watch.expect_clean_bytes()


@pytest.mark.not_on_windows("the queue is inotify's")
def test_events_lost_to_a_full_queue(watch, project):
    capacity = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    watch.process.send_signal(signal.SIGSTOP)
    for index in range(min(capacity, 100_000) // 2 + 10):
        (project.root / f"noise{index % 2}").write_bytes(b"x")
    project.write("logo.bin", "BBBB")
    watch.process.send_signal(signal.SIGCONT)
    watch.expect("logo.bin changed")


@pytest.mark.not_on_windows("a mapped file cannot be truncated there")
def test_it_survives_a_mapped_input_being_truncated(project, monkeypatch):
    truncator = (
        "import os, sys\n"
        "if '-P' in sys.orig_argv:\n"
        "    from bakein.tasks.engine.disk import Disk\n"
        "    load = Disk.load\n"
        "    Disk.load = lambda *a: (load(*a), os.truncate('logo.bin', 3))[0]\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(project.write("site/sitecustomize.py", truncator).parent))
    fill(project, BLOB).write("logo.bin", b"x" * (5 << 20))
    with Watch(project) as watch:
        assert (project.root / "logo.bin").stat().st_size == 3
        watch.expect_clean_bytes()
        assert "error" not in watch.log()


def test_a_crash_is_reported_once_and_tried_again_on_the_next_change(project, monkeypatch):
    fill(project, BLOB).doit()
    killer = "import os, sys\nif '-P' in sys.orig_argv: os.kill(os.getpid(), 9)\n"
    monkeypatch.setenv("PYTHONPATH", str(project.write("site/sitecustomize.py", killer).parent))
    project.write("logo.bin", bytes(5 << 20))
    with Watch(project) as watch:
        time.sleep(A_WHILE)
        project.write("logo.bin", "small")
        watch.expect("blobs:logo")
        assert watch.log().count(f"ended with status {KILLED}") == 1


def test_large_inputs_are_rebuilt_too(project, without_sweeps):
    fill(project, BLOB + 'encoding = "asm"\n').write("logo.bin", b"x" * (5 << 20))
    with Watch(project) as watch:
        project.write("logo.bin", b"y" * (5 << 20))
        watch.expect("logo.bin changed")
        watch.expect_clean_bytes()


def test_run_follows_each_good_round_and_nothing_triggers_itself(project):
    fill(project, f'output = "."\n{BLOB}[blobs.copy]\nsource = "@blobs:logo/logo.c"\n')
    runs = project.root / "runs"
    with Watch(project, "--run", "echo x>> runs") as watch:
        patiently(os.unlink, project.root / "logo.bin")
        watch.expect("error")
        project.write("logo.bin", "BBBB")
        watch.expect("blobs:logo, blobs:copy: logo.bin is new")
        eventually(lambda: runs.read_text() == "x\nx\n")
        time.sleep(A_WHILE)
        assert runs.read_text() == "x\nx\n"


def test_run_skips_a_round_that_changed_nothing_and_holds_up_none(project):
    wait = "import os, time\nopen('runs', 'a').write('x')\n"
    wait += "for _ in range(3000):\n    os.path.exists('go') or time.sleep(0.01)\n"
    fill(project).write("wait.py", wait)
    runs = project.root / "runs"
    with Watch(project, "--run", f'"{sys.executable}" wait.py') as watch:
        for value in (5, 6):
            project.write("kernels/a.cl", kernel(value))
            watch.expect("wrote")
        project.write("go", "")
        eventually(lambda: runs.exists() and runs.read_text() == "xx")
        project.write("kernels/a.cl", kernel(6) + "// a comment\n")
        watch.expect("no output changed")
        time.sleep(A_WHILE)
        assert runs.read_text() == "xx"


def test_it_follows_the_user_s_doit_config(project):
    own = "def task_own(): return dict(actions=['echo'], task_dep=['blobs'])\n"
    settings = {
        "num_process": 2,
        "backend": "json",
        "dep_file": "db.json",
        "default_tasks": ["own"],
    }
    add_to_dodo(fill(project), f"{own}DOIT_CONFIG = {settings}\n")
    with Watch(project) as watch:
        project.write("logo.bin", "BBBB")
        watch.expect(".  own")
        project.configure("[")  # once watch gets to this, doit's workers have ended
        watch.expect("invalid TOML")
        assert {name.split("/")[0] for name in project.outputs()} == {"logo"}
    assert list(project.root.glob(".doit.db*")) == []


def test_own_tasks_rerun_before_and_after_ours(project):
    project.configure(BLOB + 'after = ["train"]\n')
    project.write("data.txt", "one")
    add_to_dodo(
        project,
        "import shutil\n"
        "def copy():\n"
        "    return open('data.txt').read() != 'bad' and shutil.copy('data.txt', 'logo.bin')\n"
        "def task_train():\n"
        "    return dict(actions=[copy], file_dep=['data.txt'], targets=['logo.bin'])\n"
        "def task_link():\n"
        "    return dict(actions=['echo x>> links'], task_dep=['blobs'], file_dep=['main.c'],\n"
        "                uptodate=[False])\n",
    )
    project.write("main.c", "")
    with Watch(project) as watch:
        project.write("data.txt", "bad")
        watch.expect("TaskFailed")
        project.write("data.txt", "two")
        for step in (".  train", "blobs:logo: logo.bin changed", ".  link"):
            watch.expect(step)
        project.write("main.c", "int x;")
        watch.expect(".  link")
        time.sleep(A_WHILE)
        assert (project.root / "links").read_text() == "x\n" * 3
        assert watch.log().count(".  train") == 3


def test_one_of_several_own_tasks_fails_and_is_mended(project):
    fill(project, BLOB + 'after = ["x", "y"]\n').write("x", "ok")
    project.write("y", "bad")
    action = "lambda: open('{0}').read() == 'ok'"
    task = "def task_{0}(): return dict(actions=[" + action + "], file_dep=['{0}'])\n"
    add_to_dodo(project, task.format("x") + task.format("y"))
    with Watch(project) as watch:
        assert project.outputs() == {}
        project.write("y", "ok")
        watch.expect("blobs:logo")


def test_own_tasks_keep_their_arguments_and_every_kind_of_dependency(project):
    add_to_dodo(
        fill(project, BLOB),
        "from doit.tools import result_dep\n"
        "def task_scan():\n"
        "    return dict(actions=[lambda: dict(file_dep=open('list').read().split())],\n"
        "                file_dep=['list'])\n"
        "def task_link():\n"
        "    return dict(actions=['echo level %(level)s'], verbosity=2, calc_dep=['scan'],\n"
        "                params=[dict(name='level', long='level', default='0')],\n"
        "                uptodate=[result_dep('blobs:logo')], setup=['blobs:logo'])\n",
    )
    project.write("list", "dodo.py")
    with Watch(project, "link", "--level", "9") as watch:
        for path, content in [("logo.bin", "BBBB"), ("list", "list")]:
            project.write(path, content)
            watch.expect("level 9")
        assert "Traceback" not in watch.log()


def test_a_refused_folder_is_tried_again_once_it_is_cleared(project):
    mine = fill(project, BLOB).write("build/generated/logo/mine", "")
    with Watch(project) as watch:
        mine.unlink()
        watch.expect("blobs:logo")
        assert watch.log().count("error") == 1


def test_it_builds_only_the_tasks_that_were_named(project):
    with Watch(fill(project), "blobs:logo"):
        assert {name.split("/")[0] for name in project.outputs()} == {"logo"}


@pytest.mark.parametrize("program", ["doit", "bakein"])
@pytest.mark.not_on_windows("Ctrl-C needs a console")
def test_ctrl_c_stops_it_cleanly(project, program):
    with Watch(fill(project, BLOB), program=program) as watch:
        watch.process.send_signal(signal.SIGINT)
        assert watch.process.wait(30) == 0
    assert "Traceback" not in watch.log()


@pytest.mark.skipif(sys.platform != "linux", reason="only inotify pairs moves")
def test_watchdog_still_has_the_delay_that_we_turn_off():
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper

    Events().close()
    assert InotifyMoveEventGrouper()._queue.delay == 0

"""The ways in which Windows differs. Most of these tests hold on every system."""

import os
import shutil
import sys
import time
from types import SimpleNamespace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from bakein.core.files import MAP_FROM, Files
from bakein.core.output import IN_USE
from bakein.core.tensors.formats.paddle.locate import find_program
from bakein.tasks.engine import stamps
from engine_support import BLOB, Watch, add_to_dodo, clean_build, fill
from support import FIXTURES, SCRIPTS, run

only_on_windows = pytest.mark.only_on_windows


@pytest.fixture
def built(project):
    fill(project, BLOB)
    time.sleep(0.05)  # until the input is old enough for its stamp to be trusted
    project.bakein("build")
    return project


def test_a_file_of_the_same_size_and_time_is_copied_over_an_input(built):
    logo, other = built.root / "logo.bin", built.write("other.bin", "BBBB")
    shutil.copystat(logo, other)
    shutil.copy2(other, logo)
    built.bakein("check", ok=False)
    assert "logo.bin changed" in built.bakein("build").stdout


def test_a_file_with_no_change_time_is_hashed_every_time(project):
    info = SimpleNamespace(st_mode=0o100644, st_size=1, st_ino=1, st_mtime_ns=1, st_ctime_ns=0)
    known = {}
    digests = {stamps.digest_of(known, "a", str(project.write("a", text)), info) for text in "AB"}
    assert (len(digests), known) == (2, {})


@only_on_windows
@pytest.mark.parametrize("file_system, trusted", [("NTFS", True), ("exFAT", False)])
def test_only_some_file_systems_have_a_change_time(project, monkeypatch, file_system, trusted):
    from bakein.core import windows_status

    monkeypatch.setattr(windows_status, "_file_systems", {})
    monkeypatch.setattr(windows_status, "_file_system", lambda handle: file_system)
    changed = windows_status.status(str(project.write("a", "A"))).st_ctime_ns
    assert changed == (pytest.approx(time.time_ns(), abs=600e9) if trusted else 0)


def test_a_missing_drive_among_the_include_folders(project):
    config = '[kernels.gpu]\nsources = "kernels/*.cl"\ncipher = "none"\n'
    fill(project, config + 'include_dirs = ["Q:/sdk/include", "include"]\n')
    project.bakein("build", "--depfile", "build/generated.d")
    assert "include/common.h" in (project.root / "build/generated.d").read_text()
    with Watch(project, program="bakein") as watch:
        project.write("include/common.h", "#define GAIN 3\n")
        watch.expect("include/common.h changed")


@only_on_windows
def test_watchdog_hands_on_events_at_once_and_none_for_a_read(project):
    from watchdog.observers.winapi import FILE_NOTIFY_CHANGE_LAST_ACCESS

    from bakein.tasks.watch.events import Events

    events = Events()
    events.cover(str(project.root))
    [emitter] = events._observer.emitters
    events.close()
    assert emitter.timeout < 0.05
    assert not emitter.notify_filter & FILE_NOTIFY_CHANGE_LAST_ACCESS


@only_on_windows
def test_an_output_that_is_open_for_a_moment_is_waited_for(built):
    built.write("logo.bin", "BBBB")
    add_to_dodo(
        built,
        "import sys\n"
        "held, tries = open('build/generated/logo/logo.c'), []\n"
        "def close_in_time(event, arguments):\n"
        "    if event == 'os.rename' and 'logo.c' in str(arguments[1]):\n"
        "        tries.append(1)\n"
        "        if len(tries) == 3: held.close()\n"
        "sys.addaudithook(close_in_time)\n",
    )
    built.doit()
    assert built.outputs() == clean_build(built)


@only_on_windows
def test_an_output_that_stays_open_is_named_and_leaves_no_draft(built):
    before = built.outputs()
    built.write("logo.bin", "BBBB")
    with open(built.output / "logo/logo.c"):
        assert f"logo.c: {IN_USE}" in built.bakein("build", ok=False).stderr
    assert built.outputs() == before


@only_on_windows
def test_watch_tries_until_an_output_is_closed_and_complains_once(built):
    with Watch(built, program="bakein") as watch:
        with open(built.output / "logo/logo.c"):
            built.write("logo.bin", "BBBB")
            watch.expect(IN_USE)
            time.sleep(2.5)  # long enough for another try to fail
        watch.expect("wrote logo.c")
        watch.expect_clean_bytes()
        assert watch.log().count(IN_USE) == 1


def test_a_mapped_file_is_converted_onto_itself(project):
    save_file({"w": np.ones(MAP_FROM, "f4")}, path := project.root / "big.safetensors")
    project.bakein("convert", path.name, path.name, "--dtype", "float16")
    assert load_file(path)["w"].tobytes() == np.ones(MAP_FROM, "f2").tobytes()


def test_embed_takes_a_glob_with_backslashes(project):
    project.write("sub/a.png", "A")
    project.bakein("embed", r"sub\*.png", "-o", r"build\generated\assets")
    assert sorted(project.outputs()) == ["assets/a_png.c", "assets/a_png.h"]


def test_piped_text_is_utf8(project):
    fill(project, '[blobs.logo]\nsource = "é模.bin"\n').write("é模.bin", "A")
    project.bakein("build")
    project.write("é模.bin", "BB")
    assert "é模.bin changed".encode() in project.bakein("build", text=False).stdout
    (project.root / "é模.bin").unlink()
    assert "é模.bin".encode() in project.doit(text=False, ok=False).stderr


def test_a_model_named_in_capitals_is_one_model(project):
    for suffix in ("pdmodel", "pdiparams"):
        sample = FIXTURES / f"paddle/tinyconv/pb/model.{suffix}"
        project.write(f"net/A.{suffix.upper()}", sample.read_bytes())
    assert find_program(Files(str(project.root)), "net") == ("net/A.PDMODEL", "protobuf")


@only_on_windows
def test_the_config_and_the_output_in_another_letter_case_are_the_same(built):
    built.bakein("check", "-c", "Bakein.toml")
    run(SCRIPTS / "bakein", "check", cwd=str(built.root).upper())
    built.bakein("check", "-o", "BUILD/Generated")


def test_an_output_that_is_named_through_a_link_is_the_same(built, tmp_path):
    os.symlink(built.root / "build", tmp_path / "link")
    built.bakein("check", "-o", tmp_path / "link/generated")


@only_on_windows
def test_an_input_on_another_drive(project):
    sample = FIXTURES / "released/logo.bin"
    assert sample.drive != project.root.drive
    project.configure(f"[blobs.logo]\nsource = '{sample}'\n")
    project.bakein("build", "--depfile", "generated.d")
    run(sys.executable, "-m", "bakein.tasks", "check", "-c", project.root / "bakein.toml")

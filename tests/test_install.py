"""bakein as a user gets it: installed outside the checkout, from a wheel."""

import os
import shutil
import sys
import sysconfig
import zipfile

import pytest

import engine_support
import support
from bakein.tasks.cli import COMMANDS
from engine_support import TASKS, Watch, fill, kernel
from support import REPO, doc_blocks, run, tool

pytestmark = pytest.mark.one_case_on_windows

PACKAGES = ["core", "tasks", "templates"]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """`build` makes the sdist first, and the wheel from that, so this tries both."""
    source = tmp_path_factory.mktemp("source")
    for package in PACKAGES:
        shutil.copytree(REPO / package, source / package)
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(REPO / name, source)
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)
    return next(source.glob("dist/*.whl"))


def test_the_wheel_holds_every_file_under_one_name(wheel):
    paths = [path for package in PACKAGES for path in (REPO / package).rglob("*.*")]
    ours = {f"bakein/{p.relative_to(REPO).as_posix()}" for p in paths if p.suffix != ".pyc"}
    assert {name for name in zipfile.ZipFile(wheel).namelist() if "-info/" not in name} == ours


@pytest.mark.not_on_windows("needs CMake, and a POSIX virtual environment")
def test_doit_watch_and_cmake_work_from_the_wheel(wheel, project, tmp_path, monkeypatch):
    venv = tmp_path / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    run(*pip, "install", "--no-deps", "--no-index", wheel)
    # Borrow the libraries. A folder named in a .pth file does not bring its editable installs.
    site = next(venv.glob("lib/*/site-packages"))
    (site / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    doit = (support.SCRIPTS / "doit").read_text()
    (venv / "bin/doit").write_text(f"#!{venv}/bin/python\n" + doit[doit.index("import ") :])
    (venv / "bin/doit").chmod(0o755)
    for module in (support, engine_support):
        monkeypatch.setattr(module, "SCRIPTS", venv / "bin")

    fill(project).write("tasks.py", "raise ImportError('not ours')\n")
    project.write("core/__init__.py", "raise ImportError('not ours')\n")
    assert project.ran() == TASKS
    with Watch(project) as watch:
        project.write("kernels/a.cl", kernel(5))
        watch.expect("kernels/a.cl changed")

    module = project.bakein("cmake-dir").stdout.strip()
    assert module.startswith(str(venv))
    project.write("CMakeLists.txt", doc_blocks("docs/cmake.md", "cmake")[0])
    project.write("main.c", '#include "net.h"\nint main(void) { return net_w[1] != 2; }\n')
    run(tool("cmake"), "-B", "out", f"-DBakein_DIR={module}", cwd=project.root)
    run("cmake", "--build", "out", cwd=project.root)
    run(project.root / "out/app")
    assert f"={venv}{os.sep}bin/bakein\n" in (project.root / "out/CMakeCache.txt").read_text()


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_and_version_everywhere(project, command):
    words = command.split()
    assert project.bakein(*words, "--help").stdout.startswith(f"usage: bakein {command}")
    assert project.bakein(*words, "--version").stdout.startswith("bakein 0.")


def test_doit_describes_the_flags_of_watch(project):
    assert "--poll" in fill(project).doit("help", "watch").stdout

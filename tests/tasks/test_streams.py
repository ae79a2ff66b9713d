"""No stream, folder or locale gives a traceback, and no failure exits with 0."""

import os
import subprocess
import sys

import pytest

from engine_support import BLOB, add_to_dodo, fill
from support import SCRIPTS, WINDOWS, run

COMMANDS = ["build", "check", "inspect bakein.toml", "key show kernels.key", "--help", "--version"]
posix = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell and /dev/full")


def shell(project, line, **options):
    return run("sh", "-c", f'"{SCRIPTS}"/{line}', cwd=project.root, **options)


@posix
@pytest.mark.parametrize("redirect", [">/dev/full", ">&-"])
@pytest.mark.parametrize("command", COMMANDS)
def test_a_full_or_closed_output_is_an_error(project, command, redirect):
    fill(project, BLOB)
    if command == "check":
        project.bakein("build")
    failed = shell(project, f"bakein {command} {redirect}", ok=False)
    assert failed.stderr.startswith("error: standard output: ")
    assert failed.stderr.count("\n") == 1


@posix
@pytest.mark.parametrize("redirect", ["2>/dev/full", "2>&-"])
def test_without_standard_error_the_status_still_tells(project, redirect):
    fill(project, BLOB)
    shell(project, f"bakein build {redirect} <&-")
    (project.root / "logo.bin").unlink()
    failed = shell(project, f"bakein build {redirect}", ok=False)
    assert (failed.returncode, failed.stdout) == (1, "")


def test_a_reader_that_has_left_is_no_news(project):
    reading, writing = os.pipe()
    os.close(reading)
    command = [SCRIPTS / "bakein", "inspect", "bakein.toml"]
    result = subprocess.run(
        command, cwd=fill(project, BLOB).root, input=b"", stdout=writing, stderr=subprocess.PIPE
    )
    os.close(writing)
    assert (result.returncode, result.stderr) == (1, b"")


@posix
@pytest.mark.parametrize("program", ["doit", "bakein"])
def test_an_ascii_locale_cannot_spell_a_name(project, program):
    fill(project, '[blobs.logo]\nsource = "é.bin"\n').write("é.bin", "A")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    line = "doit" if program == "doit" else "bakein build"
    assert "\\xe9.bin" in shell(project, line, env=ascii_only, ok=False).stderr


@posix
def test_a_deleted_working_directory(project):
    line = f'mkdir gone; cd gone; rmdir ../gone; "{SCRIPTS}"/bakein init'
    assert "error: " in run("sh", "-c", line, cwd=project.root, ok=False).stderr


@pytest.mark.parametrize("event", ["open", "os.remove"])
def test_cleaning_a_read_only_output_fails(project, event):
    fill(project, BLOB).doit()
    # Root ignores permissions, so the refusal is staged.
    refusal = "raise PermissionError(13, 'Permission denied')"
    writes = "arguments[2] & 3" if event == "open" else "True"
    add_to_dodo(
        project,
        "import sys\ndef refuse(event, arguments):\n"
        f"    if event == '{event}' and 'generated' in str(arguments[0]) and {writes}: {refusal}\n"
        "sys.addaudithook(refuse)\n",
    )
    said = "is read-only" if WINDOWS and event == "os.remove" else "Permission denied"
    assert said in project.doit("clean", ok=False).stderr

"""What tests share: a scratch project, and the programs that they run."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from wine_support import MINGW, run_mingw

REPO = Path(__file__).parents[2]
FIXTURES = REPO / "tests" / "fixtures"
SCRIPTS = Path(sysconfig.get_path("scripts"))
TOOLS = Path.home() / ".cache" / "bakein-tools" / "bin"  # filled by .ci/install-tools
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
KEY = bytes(range(32))
WINDOWS = sys.platform == "win32"


def tool(name):
    """The path of a program; the test is skipped without it."""
    if WINDOWS:
        found = name if name in MINGW else shutil.which(name)
        return found or pytest.skip(f"needs {name}, which CI has only on Linux")
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}{TOOLS}")
    return found or pytest.skip(f"needs {name}; .ci/install-tools installs it")


def run(*command, ok=True, env=None, text=True, timeout=300, **options):
    """Run a program, and insist that it succeeds (`ok`), fails, or (None) does either."""
    environment = {**os.environ, **(env or {})}
    words = [str(word) for word in command]
    if WINDOWS and words[0] == "sh":
        pytest.skip("needs a POSIX shell")
    if WINDOWS and words[0] in MINGW:
        result = run_mingw(*words, text=text, timeout=timeout, **options)
    else:
        options.setdefault("encoding", "utf-8" if text else None)
        result = subprocess.run(
            words, capture_output=True, env=environment, timeout=timeout, **options
        )
    report = f"{words} exited with {result.returncode}\n{result.stdout}\n{result.stderr}"
    assert ok is None or (result.returncode == 0) == ok, report
    assert "Traceback (most recent call last)" not in str(result.stderr), report
    return result


def doc_blocks(page, language):
    """The text of each fenced block of one language in a page, such as "docs/ci.md"."""
    text = (REPO / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


class Project:
    """A user's folder."""

    def __init__(self, root):
        self.root = root
        self.output = root / "build" / "generated"
        self.write("dodo.py", "from bakein.tasks import *\n")

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def configure(self, text):
        self.write("bakein.toml", text)

    def doit(self, *arguments, **options):
        return run(SCRIPTS / "doit", *arguments, cwd=self.root, **options)

    def bakein(self, *arguments, **options):
        return run(SCRIPTS / "bakein", *arguments, cwd=self.root, **options)

    def ran(self, *arguments, **options):
        """Run doit, and return the tasks that it found out of date."""
        lines = self.doit(*arguments, **options).stdout.splitlines()
        return [line[3:] for line in lines if line.startswith(".  ")]

    def outputs(self):
        """Every generated file's bytes, by its path below the output folder."""
        paths = self.output.glob("[!.]*/*")
        return {path.relative_to(self.output).as_posix(): path.read_bytes() for path in paths}

    def mtimes(self):
        return {name: (self.output / name).stat().st_mtime_ns for name in self.outputs()}

    def compile(self, main, *flags, compiler="cc"):
        """Link C text with all generated C and assembly, strictly, and return the program."""
        folders = sorted(self.output.glob("[!.]*/"))
        sources = [path for folder in folders for path in sorted(folder.glob("*.[cS]"))]
        includes = [f"-I{folder}" for folder in folders]
        program = self.root / "program"
        inputs = [self.write("main.c", main), *sources]
        run(tool(compiler), "-std=c99", *STRICT, *includes, *inputs, *flags, "-o", program)
        return program

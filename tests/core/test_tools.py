"""A tool's identity follows its code, wherever that is kept."""

import shutil
import sys

import pytest

from bakein.core.tools import find_tool
from support import run, tool


@pytest.mark.skipif(sys.platform != "linux", reason="only glibc's loader names the libraries")
def test_a_tool_changes_with_its_shared_library_and_not_with_its_place(project, monkeypatch):
    def identity(folder):
        monkeypatch.setenv("TOOL", str(folder / "wrapper"))
        return find_tool("tool", "TOOL").identity

    def build_library(value):
        project.write("gain.c", f"int gain(void) {{ return {value}; }}")
        run(tool("cc"), "-shared", "gain.c", "-o", "libgain.so", cwd=project.root)

    build_library(1)
    project.write("tool.c", "int gain(void); int main(void) { return !gain(); }")
    run(tool("cc"), "tool.c", "-L.", "-lgain", "-Wl,-rpath,$ORIGIN", "-o", "tool", cwd=project.root)
    project.write("wrapper", '#!/bin/sh\nexec "${0%/*}/tool"\n').chmod(0o755)
    first = identity(project.root)
    assert identity(shutil.copytree(project.root, project.root.with_name("copy"))) == first
    build_library(2)
    assert identity(project.root) != first

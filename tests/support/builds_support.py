"""What the tests of build systems share: a small program, and changes that file times hide."""

import os
import shutil
import time

from engine_support import npy
from support import run, tool

MAIN = """\
#include <stdio.h>
#include "net.h"
int main(void) { printf("%g %d", (double)net_w[0], (int)net_count); return 0; }
"""
NET = '[params.net]\nsource = "weights/*.npy"\n'
LONG_AGO = (10**9, 10**9)


def configure(project, generator, *flags, cmake="cmake", tree="build"):
    """Configure with CMake, and return a function that builds and returns the log."""
    tool("ninja" if generator.startswith("Ninja") else "make")
    module = project.bakein("cmake-dir").stdout.strip()
    command = [tool(cmake), "-B", tree, "-G", generator, f"-DBakein_DIR={module}", *flags]
    assert "Warning" not in run(*command, cwd=project.root).stderr
    return lambda **options: run(tool(cmake), "--build", tree, cwd=project.root, **options).stdout


def edit(project, path, content):
    time.sleep(0.02)  # build tools compare times, which move in ticks
    project.write(path, content) if content else (project.root / path).unlink()


def move_in(project, path, content):
    """Replace a file with one that is older than any build."""
    os.utime(spare := project.write("spare", content), LONG_AGO)
    spare.replace(project.root / path)


def follows_every_change(project, build, program, generated):
    """Check the program after each change, and that a second build then leaves it alone."""
    generated, saved = project.root / generated, project.root.parent / "saved"

    def check(printed):
        build()
        assert run(project.root / program).stdout == printed
        linked = (project.root / program).stat().st_mtime_ns
        build()
        assert (project.root / program).stat().st_mtime_ns == linked

    check("1 1")
    shutil.copytree(generated, saved)
    move_in(project, "weights/w.npy", npy(5, 2, 3))
    check("5 1")
    move_in(project, "weights/v.npy", npy(1))
    check("5 2")
    edit(project, "weights/v.npy", None)
    for source in generated.glob("net/net_shard*"):
        move_in(project, source, "#error damaged\n")
    (generated / "net/net.c").unlink()
    check("5 1")

    # As from CI's cache: bakein finds these up to date, but the objects are newer.
    move_in(project, "weights/w.npy", npy(1, 2, 3))
    shutil.rmtree(generated)
    shutil.copytree(saved, generated)
    check("1 1")

"""A small project with a target of each everyday kind, and a watch process to drive."""

import io
import os
import signal
import subprocess
import threading
import time

import numpy as np

from support import KEY, SCRIPTS, WINDOWS, Project

CONFIG = """\
[kernels.gpu]
sources = "kernels/**/*.cl"
include_dirs = ["include"]
key_file = "kernels.key"

[tuning.tuned]
sources = "tuning/*.toml"

[params.net]
source = "weights/*.npy"

[blobs.logo]
source = "logo.bin"
"""
TASKS = ["kernels:gpu", "tuning:tuned", "params:net", "blobs:logo"]
KILLED = 9 if WINDOWS else -9  # a process's status after `os.kill(pid, 9)`
BLOB = '[blobs.logo]\nsource = "logo.bin"\n'


def kernel(value):
    return f'#include "common.h"\nkernel void k(global int *out) {{ *out = GAIN * {value}; }}\n'


def npy(*values):
    np.save(file := io.BytesIO(), np.array(values, "<f4"))
    return file.getvalue()


def fill(project, config=CONFIG):
    project.configure(config)
    project.write("kernels.key", KEY.hex())
    project.write("include/common.h", "#define GAIN 2\n")
    project.write("kernels/a.cl", kernel(1))
    project.write("kernels/image/b.cl", kernel(2))
    project.write("tuning/base.toml", "conv = [4, 8, 2]\n")
    project.write("weights/w.npy", npy(1, 2, 3))
    project.write("logo.bin", "AAAA")
    return project


def add_to_dodo(project, code):
    project.write("dodo.py", f"from bakein.tasks import *\n{code}")


def rewrite_unnoticed(path, content):
    """Change a file's bytes, and put its mtime back."""
    before = path.stat()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def clean_build(project):
    """What a build from nothing writes, in an output folder of the same depth."""
    scratch = Project.__new__(Project)
    scratch.output = project.root / "clean" / f"{time.monotonic_ns()}"
    project.bakein("build", "-o", scratch.output)
    return scratch.outputs()


def eventually(condition, explain=lambda: "", seconds=60):
    end = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < end, f"it never happened\n{explain()}"
        time.sleep(0.005)
    return result


def _heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.default_int_handler)


class Watch:
    def __init__(self, project, *arguments, program="doit"):
        self.project, self.lines, self._read = project, [], 0
        self.process = subprocess.Popen(
            [SCRIPTS / program, "watch", *arguments],
            cwd=project.root,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            preexec_fn=None if WINDOWS else _heed_ctrl_c,
        )
        self._reader = threading.Thread(target=self._collect, daemon=True)
        self._reader.start()

    def __enter__(self):
        try:
            self.expect("watching for changes")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        self._reader.join(10)  # a process that watch started may still hold the pipe

    def _collect(self):
        with self.process.stdout as lines:
            for line in lines:
                self.lines.append(line)

    def log(self):
        return "".join(self.lines)

    def expect(self, text):
        """Wait for a line that holds the text, after the last one that was expected."""

        def found():
            new = self.lines[self._read :]
            return next((self._read + i + 1 for i, line in enumerate(new) if text in line), None)

        self._read = eventually(found, lambda: f"waiting for {text!r} in:\n{self.log()}")
        return self.lines[self._read - 1]

    def expect_clean_bytes(self):
        expected = clean_build(self.project)

        def matches():
            try:
                return self.project.outputs() == expected
            except (FileNotFoundError, PermissionError):  # a file was being replaced
                return False

        eventually(matches, self.log)

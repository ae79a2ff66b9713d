"""The promise: after any history, a successful doit leaves the bytes of a clean build."""

import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest
from doit.cmd_base import ModuleTaskLoader
from doit.doit_cmd import DoitMain
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from bakein.core.output import Draft
from bakein.tasks import task_bakein
from bakein.tasks.cli import main
from engine_support import CONFIG, fill, kernel, npy, rewrite_unnoticed
from support import Project

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

CONTENT = {
    ".cl": kernel,
    ".h": lambda n: f"#define GAIN {n}\n",
    ".toml": lambda n: f"conv = [{n}]\npool{n % 2} = [1]\n",
    ".npy": lambda n: npy(*[n] * (1 + n // 2)),
    ".bin": lambda n: str(n) * 4,
    ".key": lambda n: str(n) * 64,
}
# kernels/common.h and kernels/image/common.h shadow include/common.h.
OPTIONAL = [
    *["kernels/c.cl", "kernels/image/b.cl", "kernels/new/d.cl", "tuning/later.toml"],
    *["kernels/common.h", "kernels/image/common.h", "weights/v.npy", "weights/u.npy"],
]
REQUIRED = ["kernels/a.cl", "include/common.h", "tuning/base.toml", "weights/w.npy"]
CONFIGS = [
    CONFIG,
    CONFIG.replace("[params.net]", '[params.net]\nencoding = "asm"\nshards = 2'),
    CONFIG.replace("[kernels.gpu]", "[kernels.gpu]\nminify = false\nshards = 4"),
    CONFIG.replace("[blobs.logo]", '[blobs.icon]\nencoding = "embed"'),
    CONFIG.replace("params.net", "params.logo").replace("blobs.logo", "blobs.net"),
    CONFIG + '[blobs.table]\nsource = "@tuning:tuned/tuned.c"\n',
    CONFIG[: CONFIG.index("[params")],
]
inputs = st.sampled_from([*OPTIONAL, *REQUIRED, "logo.bin", "kernels.key"])
values = st.integers(0, 4)
counts = st.integers(0, 5)


def start_doit(root, interference=lambda: None):
    """A fork is as good as a new process here, and spares every import."""
    if child := os.fork():
        return child
    try:
        os.chdir(root)
        interference()
        doit = DoitMain(ModuleTaskLoader({"task_bakein": task_bakein}))
        os._exit(doit.run(["--db-file", f".doit.{os.getpid()}"]))  # two runs cannot share one
    finally:
        os._exit(99)


def succeeded(child):
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, 1, -signal.SIGKILL)  # anything else is a bug of ours
    return status == 0


def after_call(method, count, action):
    real, calls = getattr(Draft, method), []

    def step(*arguments):
        result = real(*arguments)
        calls.append(None)
        if len(calls) == count + 1:
            action(arguments[0])
        return result

    return lambda: setattr(Draft, method, step)


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        self.project = fill(Project(self.scratch / "project"))
        self.root = self.project.root

    @initialize()
    def first_build(self):
        assert main(["build", "-c", str(self.root / "bakein.toml")]) == 0

    def teardown(self):
        self.build()
        shutil.rmtree(self.scratch)

    def clean_build(self):
        copy = self.scratch / "clean"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.root, copy, ignore=shutil.ignore_patterns("build"))
        return Project(copy).outputs() if succeeded(start_doit(copy)) else None

    @rule()
    def build(self):
        outputs = self.project.outputs() if succeeded(start_doit(self.root)) else None
        assert outputs == self.clean_build()

    @rule(path=inputs, value=values)
    def edit_or_add(self, path, value):
        self.project.write(path, CONTENT[Path(path).suffix](value))

    @rule(path=inputs, value=values)
    def edit_and_restore_the_mtime(self, path, value):
        if (self.root / path).exists():
            rewrite_unnoticed(self.root / path, CONTENT[Path(path).suffix](value))

    @rule(path=st.sampled_from([*OPTIONAL, "include/common.h"]))
    def delete(self, path):
        (self.root / path).unlink(missing_ok=True)

    @rule(path=st.sampled_from(OPTIONAL), stem=st.sampled_from("cdv"))
    def rename(self, path, stem):
        if (old := self.root / path).exists():
            old.replace(old.with_stem(stem))

    @rule(config=st.sampled_from(CONFIGS))
    def change_options_or_targets(self, config):
        self.project.configure(config)

    @rule(index=st.integers(0, 40), how=st.sampled_from(["delete", "flip", "cut"]))
    def damage_an_output_or_the_state(self, index, how):
        paths = sorted(self.project.output.glob("*/[!.]*"))
        path = paths[index % len(paths)]
        if how == "delete":
            path.unlink()
        else:
            rewrite_unnoticed(path, path.read_bytes()[::-1] if how == "flip" else b"")

    @rule()
    def lose_the_state(self):
        shutil.rmtree(self.project.output / ".bakein", ignore_errors=True)

    @rule(path=inputs, value=values, method=st.sampled_from(["write", "publish"]), count=counts)
    def kill_mid_write(self, path, value, method, count):
        self.edit_or_add(path, value)
        kill = after_call(method, count, lambda _: os.kill(os.getpid(), signal.SIGKILL))
        succeeded(start_doit(self.root, kill))

    @rule(path=inputs, first=values, second=values)
    def edit_mid_build(self, path, first, second):
        self.build()
        self.edit_or_add(path, first)
        edit = after_call("write", 0, lambda _: self.edit_or_add(path, second))
        if succeeded(start_doit(self.root, edit)):
            assert self.project.outputs() == self.clean_build()

    @rule(path=inputs, value=values)
    def run_twice_at_once(self, path, value):
        self.edit_or_add(path, value)
        runs = [start_doit(self.root), start_doit(self.root)]
        outputs = self.project.outputs() if all(list(map(succeeded, runs))) else None
        assert outputs == self.clean_build()


TestHistory = History.TestCase
TestHistory.settings = settings(max_examples=settings().max_examples // 5, stateful_step_count=16)

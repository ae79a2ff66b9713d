"""The promise: after any history, a successful build leaves the bytes of a clean build."""

import json
import os
import shutil
import signal
import tempfile
from pathlib import Path

import numpy as np
import pytest
from doit.cmd_base import ModuleTaskLoader
from doit.doit_cmd import DoitMain
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from bakein.core.output import Draft
from bakein.tasks import task_bakein
from builds_support import configure, move_in
from engine_support import CONFIG, kernel, npy, rewrite_unnoticed
from shader_support import HEADER, shader
from support import Project, doc_blocks, run, tool

pytestmark = [
    pytest.mark.not_on_windows("its hundreds of builds need a fork to be quick"),
    pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning"),
]


# To one branch, the other, only a comment, or both branches. The last does not compile.
HEADER_EDITS = [("0.5", "0.25"), ("3.0", "4.0"), ("#else", "#else // x"), ("*", "+"), ("*", "@")]
CONTENT = {
    ".cl": kernel,
    ".h": lambda n: f"#define GAIN {n}\n",
    ".toml": lambda n: f"conv = [{n}]\npool{n % 2} = [1]\n",
    ".npy": lambda n: npy(*[n] * (1 + n // 2)),
    ".bin": lambda n: str(n) * 4,
    ".txt": lambda n: str(n) * 300,  # long enough to be compressed
    ".key": lambda n: str(n) * 64,
    ".comp": lambda n: shader(f"data[0] = apply({n});"),
    ".glsl": lambda n: HEADER.replace(*HEADER_EDITS[n]),
    ".json": lambda n: json.dumps(
        [{"source": "a.comp", "defines": {"HALVE" if n % 2 else "N": n}}]
    ),
    ".py": lambda n: f"N = {n}\n",
}
TRANSFORM = """\
import os, helper
def f(tensors):
    extra = os.path.exists("extra.bin") and int(open("extra.bin").read())
    return {name: a * helper.N + extra + int(os.getenv("BIAS", 0)) for name, a in tensors.items()}
"""


def one_of_the_machines(name):
    return st.runner().flatmap(lambda machine: st.sampled_from(getattr(machine, name)))


inputs, optional = one_of_the_machines("inputs"), one_of_the_machines("OPTIONAL")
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
    """What users, and accidents, do to a project between its builds."""

    CONFIGS = REQUIRED = OPTIONAL = ()

    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        self.project = Project(self.scratch / "project")
        self.root, self.inputs = self.project.root, [*self.OPTIONAL, *self.REQUIRED]
        for path in self.REQUIRED:
            self.edit_or_add(path, 1)

    @initialize(config=one_of_the_machines("CONFIGS"))
    def first_build(self, config):
        self.project.configure(config)
        assert self.build()

    def teardown(self):
        try:
            if (self.root / "bakein.toml").exists():
                self.build()
        finally:
            shutil.rmtree(self.scratch)

    @rule(path=inputs, value=values)
    def edit_or_add(self, path, value):
        self.project.write(path, CONTENT[Path(path).suffix](value))

    @rule(path=inputs, value=values)
    def edit_and_restore_the_mtime(self, path, value):
        if (self.root / path).exists():
            rewrite_unnoticed(self.root / path, CONTENT[Path(path).suffix](value))

    @rule(path=inputs, value=values)
    def move_in_an_old_file_and_build(self, path, value):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        move_in(self.project, path, CONTENT[Path(path).suffix](value))
        self.build()

    @rule(path=optional)
    def delete(self, path):
        (self.root / path).unlink(missing_ok=True)

    @rule(path=optional, stem=st.sampled_from("cdv"))
    def rename(self, path, stem):
        if (old := self.root / path).exists():
            old.replace(old.with_stem(stem))

    @rule(config=one_of_the_machines("CONFIGS"))
    def change_options_or_targets(self, config):
        move_in(self.project, "bakein.toml", config)

    @rule(
        pattern=st.sampled_from(["[!.]*/[!.]*", ".bakein/*.json", ".bakein/*.steps/*"]),
        part=st.slices(8),
        how=st.sampled_from(["delete", "flip", "cut"]),
    )
    def damage_outputs_or_records_or_steps(self, pattern, part, how):
        for path in sorted(self.project.output.glob(pattern))[part]:
            if how == "delete":
                path.unlink()
            else:
                # The banner stays: a file without one passes for the user's when its target goes.
                data = path.read_bytes()
                rewrite_unnoticed(path, data[:64] + data[:63:-1] if how == "flip" else b"")

    @rule(pattern=st.sampled_from([".bakein", ".bakein/*.steps"]))
    def lose_the_state(self, pattern):
        for folder in list(self.project.output.glob(pattern)):
            shutil.rmtree(folder)


class UnderDoit(History):
    def clean_build(self):
        copy = self.scratch / "clean"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.root, copy, ignore=shutil.ignore_patterns("build"))
        return Project(copy).outputs() if succeeded(start_doit(copy)) else None

    def build(self):
        outputs = self.project.outputs() if succeeded(start_doit(self.root)) else None
        assert outputs == self.clean_build()
        return outputs

    @rule()
    def just_build(self):
        self.build()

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


class EverydayKinds(UnderDoit):
    # kernels/common.h and kernels/image/common.h shadow include/common.h.
    OPTIONAL = (
        *["kernels/c.cl", "kernels/image/b.cl", "kernels/new/d.cl", "tuning/later.toml"],
        *["kernels/common.h", "kernels/image/common.h", "weights/v.npy", "weights/u.npy"],
        "include/common.h",
    )
    REQUIRED = (
        *["kernels/a.cl", "include/common.h", "tuning/base.toml", "weights/w.npy"],
        *["logo.bin", "kernels.key"],
    )
    CONFIGS = (
        CONFIG,
        CONFIG.replace("[params.net]", '[params.net]\nencoding = "asm"\nshards = 2'),
        CONFIG.replace("[kernels.gpu]", "[kernels.gpu]\nminify = false\nshards = 4"),
        CONFIG.replace("[blobs.logo]", '[blobs.icon]\nencoding = "embed"'),
        CONFIG.replace("params.net", "params.logo").replace("blobs.logo", "blobs.net"),
        CONFIG + '[blobs.table]\nsource = "@tuning:tuned/tuned.c"\n',
        CONFIG[: CONFIG.index("[params")],
    )


KEYED = 'key_file = "app.key"\n'
SHADERS = """\
[shaders.vk]
sources = "s/*.comp"
include_dirs = ["include"]
variants = "variants.json"
"""
SITE = '[blobs.site]\nsources = "www/**/*"\n'
NET = '[params.net]\nsource = "weights/*.npy"\n'


class ShadersAndSets(UnderDoit):
    OPTIONAL = ("s/b.comp", "s/common.glsl", "www/c.txt", "www/deep/d.bin")
    REQUIRED = ("s/a.comp", "include/common.glsl", "variants.json", "www/a.txt", "app.key")
    CONFIGS = (
        SHADERS + SITE,
        SHADERS + KEYED + SITE + KEYED,
        SHADERS + 'flags = ["-g"]\n' + SITE + 'compress = true\nencoding = "asm"\n',
        SHADERS + "shards = 2\n" + SITE + KEYED + 'encoding = "coff"\nshards = 3\n',
        SITE.replace("site", "vk") + "nul = true\n",
    )

    def __init__(self):
        tool("glslc")
        super().__init__()


class Transforms(UnderDoit):
    OPTIONAL = ("tools/helper.py", "extra.bin", "weights/v.npy")
    REQUIRED = ("helper.py", "weights/w.npy", "app.key")
    CONFIGS = tuple(
        f'{NET}transform = "tools/prepare.py:f"\n{more}'
        for more in ["", KEYED, 'dtype = "float16"\ncompress = true\n', 'rename = { w = "x" }\n']
    )

    def __init__(self):
        super().__init__()
        self.project.write("tools/prepare.py", TRANSFORM)

    def teardown(self):
        try:
            super().teardown()
        finally:
            os.environ.pop("BIAS", None)

    @rule(value=values)
    def set_a_variable(self, value):
        os.environ["BIAS"] = str(value)


PROGRAM = """\
#include <stdio.h>
#include <string.h>
#include "net.h"
#include "site.h"
int main(int count, char **words) {
    uint8_t key[32];
    char text[999];
    memset(key, (words[count - 1][0] - '0') * 0x11, sizeof key);
    printf("%d %d", (int)net_w[0], (int)net_count);
    for (size_t i = 0; i < site_count; i++)
        if (site_decrypt(site_name(i), key, text, sizeof text) == 0)
            printf(" %s=%.*s", site_name(i), (int)site_size(site_name(i)), text);
    return 0;
}
"""


class UnderCMake(History):
    """The linked program holds what the files do."""

    OPTIONAL = ("www/c.txt", "www/deep/d.bin", "weights/v.npy")
    REQUIRED = ("www/a.txt", "weights/w.npy", "app.key")
    CONFIGS = (
        NET + SITE,
        NET + "shards = 2\n" + SITE + KEYED,
        NET + 'encoding = "string"\n' + SITE + "compress = true\nshards = 3\n",
    )
    GENERATOR = "Ninja"

    def __init__(self):
        super().__init__()
        lists = doc_blocks("docs/cmake.md", "cmake")[0]
        self.project.write("CMakeLists.txt", lists.replace("bakein.toml", "bakein.toml SHARDS 1"))
        self.project.write("main.c", PROGRAM)
        self.project.output, self._build = self.root / "build/assets.bakein", None

    def build(self):
        self._build = self._build or configure(self.project, self.GENERATOR)
        self._build()
        www, weights = self.root / "www", self.root / "weights"
        files = {path.relative_to(www).as_posix(): path for path in www.rglob("*.*")}
        expected = [f"{np.load(weights / 'w.npy')[0]:g}", str(len(list(weights.iterdir())))]
        expected += [f"{name}={files[name].read_text()}" for name in sorted(files)]
        printed = run(self.root / "build/app", (self.root / "app.key").read_text()).stdout
        assert printed.split() == expected
        return printed


class UnderCMakeAndMake(UnderCMake):
    GENERATOR = "Unix Makefiles"


@pytest.mark.parametrize(
    ("machine", "percent"),
    [
        (EverydayKinds, 10),
        (ShadersAndSets, 6),
        (Transforms, 4),
        (UnderCMake, 3),
        (UnderCMakeAndMake, 3),
    ],
)
def test_any_history_ends_as_a_clean_build_does(machine, percent):
    examples = settings().max_examples * percent // 100
    run_state_machine_as_test(
        machine, settings=settings(max_examples=examples, stateful_step_count=16)
    )

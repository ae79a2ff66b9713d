"""The pages on the whole product say what is true. Each topic's own tests run its page."""

import os
import pickle
import re
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from bakein.tasks.cli import COMMANDS
from bakein.tasks.kinds import KINDS, load_kind
from engine_support import Watch, fill, kernel, npy
from support import FIXTURES, KEY, REPO, SCRIPTS, doc_blocks, run

PAGES = [REPO / "README.md", *sorted(REPO.glob("docs/*.md"))]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)


@pytest.fixture(autouse=True)
def commands_on_path(monkeypatch):
    monkeypatch.setenv("PATH", str(SCRIPTS), prepend=os.pathsep)


@pytest.fixture
def configured(project):
    shutil.copytree(FIXTURES / "paddle/tinyconv/opt_pb", project.root / "ocr")
    return fill(project, doc_blocks("docs/configuration.md", "toml")[0])


def test_the_readme(project):
    project.write("kernels/conv.cl", "kernel void conv() {}\n")
    project.write("detector.tflite", "model")
    project.write("app.key", KEY.hex())
    project.write("best.pt", pickle.dumps({"conv1.weight": np.float32([7])}))
    project.configure(doc_blocks("README.md", "toml")[0])
    key = project.bakein("key", "show", "app.key").stdout
    main = f"int main(void) {{ uint8_t k[] = {key}; char m[5], s[99]; float w;\n"
    main += "return prepare(k, m, s, 99, &w) || w != 7 || m[4] != 'l' || s[0] != 'k'; }\n"
    project.write("main.c", doc_blocks("README.md", "c")[0] + main)
    run("sh", "-ec", doc_blocks("README.md", "sh")[0] + "./app", cwd=project.root)


@pytest.mark.parametrize("count", [1, 10_000_000])
def test_the_readme_s_commands_with_the_config_from_init(project, count):
    project.write("kernels/conv.cl", "kernel void conv() {}\n")
    save_file({"conv1.weight": np.full(count, 7, "f4")}, project.root / "model.safetensors")
    main = 'int main(void) { return net_conv1_weight[0] != 7 || !gpu_size("conv"); }\n'
    project.write("main.c", '#include "gpu.h"\n#include "net.h"\n' + main)
    run("sh", "-ec", doc_blocks("README.md", "sh")[0] + "./app", cwd=project.root)


def test_the_doit_commands_and_check(configured):
    doit, check = doc_blocks("docs/commands.md", "sh")[0], doc_blocks("docs/ci.md", "sh")[0]
    printed = run("sh", "-ec", f"{doit}doit\n{check}", cwd=configured.root).stdout
    assert printed.count(".  blobs:ocr_file") == 2
    assert printed.endswith("up to date\n")


@pytest.mark.not_on_windows("the example's own tasks run cc")
def test_your_own_tasks(configured):
    configured.write("dodo.py", doc_blocks("docs/configuration.md", "python")[0])
    configured.write("train.py", f"open('weights/w.npy', 'wb').write({npy(4, 5)})")
    assert configured.ran("compile") == ["train", "params:net", "compile"]
    assert configured.ran("compile") == []


def test_the_watch_command(configured):
    words = doc_blocks("docs/watch.md", "sh")[0].splitlines()[1]
    flag, command, task = re.fullmatch(r'doit watch (\S+) "(.*)" (\S+)', words).groups()
    with Watch(configured, flag, f"echo {command}", task) as watch:
        configured.write("kernels/a.cl", kernel(5))
        watch.expect(command)


@pytest.mark.parametrize("kind", KINDS)
def test_every_key_is_in_its_table(kind):
    """A kind's own keys are under its heading, and those that several kinds share under theirs."""

    def keys_under(heading):
        section = MANUAL.split(f"## {heading}\n")[1].split("\n#")[0] if heading in MANUAL else ""
        return set(re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| (`.*?) \|", section))))

    own, shared = keys_under(f"Keys of `[{kind}.NAME]`"), keys_under("Storage keys")
    assert own <= load_kind(kind).Options.key_types().keys() <= own | shared


@pytest.mark.parametrize("command", [name for name in COMMANDS if "mace" not in name])
def test_every_command_and_flag_is_described(project, command):
    usage = project.bakein(command, "--help").stdout.split("\n\n")[0]
    words = [f"bakein {command}", *re.findall(r"--[\w-]+", usage)]
    assert [word for word in words if word not in MANUAL] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere_and_the_readme_lists_the_page(page):
    for file, _, anchor in re.findall(
        r"\]\((?!http)([^)#]*)(#([^)]*))?\)", page.read_text("utf-8")
    ):
        text = (page.parent / file if file else page).read_text("utf-8")
        headings = re.findall(r"(?m)^#+ (.*)", text)
        assert anchor in [
            "",
            *(re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings),
        ]
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text("utf-8")

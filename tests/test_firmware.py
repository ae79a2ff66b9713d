"""docs/firmware.md, run as it is shown."""

import os
import shutil

import numpy as np
import pytest

from support import REPO, SCRIPTS, doc_blocks, run, tool

GUIDE, EXAMPLE = "docs/firmware.md", REPO / "examples" / "firmware"


@pytest.fixture
def example(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True, ignore=lambda *_: ["build"])
    return project


def follow_the_guide(project, **options):
    folders = [
        SCRIPTS,
        *(os.path.dirname(tool(t)) for t in ("arm-none-eabi-gcc", "qemu-system-arm")),
    ]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    script = doc_blocks(GUIDE, "sh")[0]
    return run(
        tool("sh"), "-ec", script, cwd=project.root, env={"PATH": path}, timeout=60, **options
    )


def test_the_guide_shows_the_examples_own_files():
    for language, name in (("toml", "bakein.toml"), ("python", "prepare.py"), ("c", "main.c")):
        assert doc_blocks(GUIDE, language)[0] in (EXAMPLE / name).read_text()


def test_the_checkpoint_gives_pytorchs_scores_on_a_cortex_m4(example):
    printed = follow_the_guide(example).stdout
    assert "quantised 2 tensors; the worst error is" in printed
    assert printed.endswith(doc_blocks(GUIDE, "text")[0])

    golden = dict(np.load(EXAMPLE / "golden.npz"))
    np.savez(example.root / "golden.npz", **golden | {"scores": golden["scores"] + 0.001})
    assert "the scores differ" in follow_the_guide(example, ok=False).stdout


def test_the_network_fits_only_because_it_is_quantised(example):
    example.bakein("build")
    example.configure((EXAMPLE / "bakein.toml").read_text().replace("quantise", "# quantise"))
    assert "max_size" in example.bakein("build", ok=False).stderr

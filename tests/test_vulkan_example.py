"""The application in examples/vulkan/, built in a copy of the checkout and run on lavapipe."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from support import REPO, SCRIPTS, doc_blocks, run, tool

X = np.linspace(-6, 6, 100, dtype=np.float32)  # more than one work group, and part of another
EXPECTED = {
    "gelu": 0.5 * X * (1 + np.tanh(np.sqrt(2 / np.pi) * (X + 0.044715 * X**3))),
    "silu": X / (1 + np.exp(-X)),
}


@pytest.mark.parametrize(("builder", "block"), [("cc", 0), ("cmake", 1)])
def test_the_readme_s_commands_agree_with_numpy(project, builder, block):
    tool(builder)
    drivers = [str(path) for path in Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")]
    if not drivers:
        pytest.skip("needs lavapipe; .ci/install-tools installs it")
    env = {"GLSLC": tool("glslc"), "VK_ICD_FILENAMES": ":".join(drivers)}
    env["MESA_SHADER_CACHE_DISABLE"] = "true"
    shutil.copytree(REPO / "examples", project.root / "examples")
    commands = doc_blocks("examples/vulkan/README.md", "sh")[block]
    run("sh", "-ec", commands.replace("./dev ", f"'{SCRIPTS}'/"), cwd=project.root, env=env)

    program = project.root / commands.splitlines()[-1].split()[0]
    for name, expected in EXPECTED.items():
        values = np.float32(run(program, name, *X, env=env).stdout.split())
        np.testing.assert_allclose(values, expected, atol=1e-5)
    assert b"GLSL.std.450" not in program.read_bytes()

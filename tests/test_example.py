"""The application in examples/, built in a copy of the checkout and run on OpenCL."""

import re
import runpy
import shutil

import numpy as np
import pytest

from support import REPO, SCRIPTS, TOOLS, doc_blocks, run, tool

PROBE = """
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
int main(void) { cl_platform_id platform; return clGetPlatformIDs(1, &platform, NULL) != 0; }
"""


@pytest.fixture(scope="module")
def opencl(tmp_path_factory):
    """The environment to run in, with a kernel cache that these tests share."""
    folder = tmp_path_factory.mktemp("opencl")
    if run(
        tool("cc"), "-xc", "-", "-lOpenCL", "-o", folder / "probe", input=PROBE, ok=None
    ).returncode:
        pytest.skip("needs OpenCL's headers and library; .ci/install-tools installs them")
    if run(folder / "probe", ok=None).returncode:
        pytest.skip("needs an OpenCL driver; .ci/install-tools installs PoCL")
    return {"POCL_CACHE_DIR": str(folder)}


@pytest.fixture
def example(project):
    shutil.copytree(REPO / "examples", project.root / "examples")
    shutil.copy(REPO / "bakein.toml", project.root)
    return project


@pytest.fixture(scope="module")
def script():
    return runpy.run_path(str(REPO / "examples" / "train.py"))


def build(example):
    example.doit()
    folder = example.root / "examples"
    return example.compile((folder / "main.c").read_text(), f"-I{folder}", "-lOpenCL")


def edit(example, name, old, new):
    path = example.root / "examples" / name
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(("builder", "block"), [("cc", 0), ("cmake", 1)])
def test_the_readme_s_commands_give_numpy_s_scores(example, opencl, script, builder, block):
    tool(builder)
    commands = doc_blocks("examples/README.md", "sh")[block].replace("./dev ", f"'{SCRIPTS}'/")
    output = run("sh", "-ec", commands, cwd=example.root, env=opencl).stdout

    rows = [line.split() for line in re.findall(r"^picture \d:(.*)", output, re.MULTILINE)]
    images = script["load"]("golden.txt")["images"]
    expected = script["scores"](script["load"]("weights.safetensors"), images)
    np.testing.assert_allclose(np.float32([row[:-1] for row in rows]), expected, atol=1e-4)
    assert [row[-1] for row in rows] == ["horizontal", "vertical", "falling", "rising"]
    assert b"get_global_id" not in (example.root / commands.split()[-1]).read_bytes()


def test_other_work_sizes_are_used_and_give_the_same_scores(example, opencl):
    edit(example, "tuning.toml", "[4, 4, 2]", "[5, 1, 3]")
    output = run(build(example), env=opencl).stdout
    assert "convolve: work groups of 5x1x3" in output
    assert "agree with numpy" in output


def test_the_program_notices_a_wrong_kernel(example, opencl):
    edit(example, "kernels/dense.cl", "sum +=", "sum -=")
    assert "DIFFER" in run(build(example), env=opencl, ok=False).stdout


def test_the_program_cannot_run_without_the_key(example, opencl):
    example.write("examples/sample.key", "ab" * 32)
    assert "cannot decrypt a kernel" in run(build(example), env=opencl, ok=False).stderr


def test_each_edit_bakes_only_its_own_target(example):
    assert len(example.ran()) == 4
    assert example.ran() == []
    for name, old, new, task in [
        ("kernels/include/layers.h", "(index) >= (size)", "(size) <= (index)", "kernels:gpu"),
        ("tuning.toml", "[8]", "[16]", "tuning:tuned"),
        ("golden.txt", " 9 ", " 8 ", "params:golden"),
    ]:
        edit(example, name, old, new)
        assert example.ran() == [task]


def test_the_weights_are_those_that_the_script_makes(script):
    made, kept = script["train"](), script["load"]("weights.safetensors")
    assert made.keys() == kept.keys()
    for name, values in made.items():
        np.testing.assert_allclose(kept[name], values, atol=1e-5)


def test_onnx_runtime_gives_the_encrypted_model_the_plain_one_s_scores(example, script):
    prefix = TOOLS.parent / "onnxruntime"
    if not (header := next(prefix.glob("include/**/onnxruntime_c_api.h"), None)):
        pytest.skip("needs ONNX Runtime's C library; .ci/install-tools installs it")
    import onnxruntime

    commands = doc_blocks("examples/README.md", "sh")[2].replace("./dev ", f"'{SCRIPTS}'/")
    env = {"ORT_INCLUDE": str(header.parent), "ORT_LIB": str(prefix / "lib")}
    output = run("sh", "-ec", commands, cwd=example.root, env=env).stdout
    found = np.float32([line.split() for line in output.splitlines()[-4:]])

    plain, golden = REPO / "examples/onnx/strokes.onnx", script["load"]("golden.txt")
    session = onnxruntime.InferenceSession(plain)
    (expected,) = session.run(None, {"images": golden["images"][:, None]})
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_allclose(found, golden["scores"], atol=1e-4)
    program = (example.root / "build/encrypted").read_bytes()
    for part in (b"conv_weight", script["load"]("weights.safetensors")["conv.bias"].tobytes()):
        assert part in plain.read_bytes() and part not in program


def test_the_onnx_model_is_the_one_that_its_script_makes():
    folder = REPO / "examples" / "onnx"
    made = runpy.run_path(str(folder / "export.py"))["export"]()
    assert made.SerializeToString() == (folder / "strokes.onnx").read_bytes()

"""The configs and programs in the manual of the release at db81b31 still work."""

import os
import shutil
import sys

import numpy as np
import pytest
from safetensors.numpy import save

from builds_support import MAIN, NET, configure, move_in
from engine_support import fill, npy
from support import FIXTURES, KEY, SCRIPTS, doc_blocks, run, tool

WEIGHTS = {"conv1.weight": np.full((4, 3, 10, 10), -1, "f4"), "conv1.bias": np.zeros(4, "f4")}
KEY_IN_C = f"const uint8_t key[32] = {{{', '.join(map(str, KEY))}}};"

# Each key in that manual's tables, with a value other than its default where it can have one.
EVERY_KEY = """\
output = "out"
[kernels]
a = { sources = "kernels/*.cl", include_dirs = "include", cipher = "none", minify = false }
b = { sources = "kernels/*.cl", include_dirs = "include", layout = "mace-1.1", xor_key = "x" }
[kernels.c]
sources = ["kernels/**/*.cl"]
include_dirs = ["include"]
cipher = "chacha20-poly1305"
key_file = "kernels.key"
key_env = "UNSET_KEY"
check = false
defines = ["DATA_TYPE=float"]
opencl_version = "2.0"
shards = 3
after = []
[tuning]
d = { devices = { "Adreno 640" = ["tuning/*.toml"] }, layout = "c" }
e = { sources = "tuning/*.toml", layout = "mace-1.0", mace_keys = "plain" }
[params]
f = { source = "logo.bin", dtype = "int8", shape = [2, 2], encoding = "literal", table = false }
g = { source = "weights/*", include = "*", exclude = "x", endian = "big", encoding = "embed" }
h = { source = "weights/*", align = 64, section = ".weights", max_size = 9999, shards = 2 }
[blobs]
i = { source = "logo.bin", encoding = "asm", align = 4, section = ".logo", max_size = "1.5MB" }
[models]
j = { source = "ocr", format = "nb1", unoptimised = true, lite_version = "v2.13-rc" }
"""


def blocks(page, language):
    return doc_blocks(f"tests/fixtures/released_manual/{page}.md", language)


@pytest.fixture
def project(project, monkeypatch):
    """A project with each file that the examples name."""
    monkeypatch.setenv("PATH", str(SCRIPTS), prepend=os.pathsep)
    fill(project, "")
    for name in ("model.safetensors", "weights/model.safetensors"):
        project.write(name, save(WEIGHTS))
    for name in ("detector.tflite", "model.tflite"):
        project.write(name, "12345")
    for folder in ("kernels", "kernels/image"):
        project.write(f"{folder}/common.h", "#define GAIN 2\n")
    project.write("kernels/conv.cl", "kernel void conv() {}\n")
    project.write("models/ocr.nb", (FIXTURES / "paddle/tinyconv/meta2.nb").read_bytes())
    shutil.copytree(FIXTURES / "paddle/tinyconv/opt_pb", project.root / "ocr")
    return project


def build(project, *configs):
    project.configure("".join(configs))
    return sorted(project.ran())


def test_the_readme(project):
    build(project, *blocks("readme", "toml"))
    main = f"int main(void) {{ {KEY_IN_C} char text[99]; float weight;\n"
    main += "return prepare(key, text, 99, &weight) || weight != -1 || text[0] != 'k'; }\n"
    run(project.compile(blocks("readme", "c")[0] + main))


def test_params_and_blobs(project):
    build(project, *blocks("generated-c", "toml"))
    printed = [run(project.compile(main)).stdout for main in blocks("generated-c", "c")]
    assert printed == blocks("generated-c", "text")


def test_kernels(project):
    tool("clang")
    build(project, *blocks("kernels", "toml"))
    main = f"""#include <string.h>
    int main(void) {{
        {KEY_IN_C} const uint8_t wrong[32] = {{0}}; char text[99];
        return strcmp(load_kernel("conv", key), "kernel void conv() {{}}\\n")
            || gpu_count != 3 || strcmp(gpu_name(2), "image/b") || strlen(gpu_hash("a")) != 32
            || gpu_size("none") != 0
            || gpu_decrypt("none", key, text, 99) != BAKEIN_KERNEL_NOT_FOUND
            || gpu_decrypt("conv", key, text, 9) != BAKEIN_KERNEL_NO_ROOM
            || gpu_decrypt("conv", wrong, text, 99) != BAKEIN_KERNEL_REJECTED;
    }}\n"""
    run(project.compile(blocks("kernels", "c")[0] + main))


def test_tuning(project):
    config, overrides = blocks("tuning", "toml")
    project.write("tuning/overrides.toml", overrides)
    samples = {
        "phone/mace_run.config": "window_size.bin",
        "adreno640/x.json": "clblast_xdot_1_32.json",
    }
    for name, sample in samples.items():
        project.write(f"tuning/{name}", (FIXTURES / "tuning" / sample).read_bytes())
    build(project, config)
    assert [run(project.compile(*blocks("tuning", "c"))).stdout] == blocks("tuning", "text")


def test_models(project):
    tasks = build(project, blocks("models", "toml")[0])
    assert tasks == ["blobs:ocr_file", "models:ocr", "params:ocr_weights"]
    inspect, to_older, to_protobuf = (
        line.split()[1:] for line in blocks("models", "sh")[0].splitlines()
    )
    project.bakein(*inspect)
    project.bakein(*to_protobuf)
    # The one example that must change, since it may give a model that computes wrong values.
    assert "--allow-older-runtime" in project.bakein(*to_older, ok=False).stderr
    project.bakein(*to_older, "--allow-older-runtime")


def test_embed(project):
    project.write("main.c", blocks("from-xxd", "c")[0])
    project.bakein(*blocks("from-xxd", "sh")[0].splitlines()[0].split()[1:])
    run(tool("cc"), *blocks("from-xxd", "sh")[0].splitlines()[1].split()[1:], cwd=project.root)
    assert run(project.root / "app").stdout == "5 bytes, starting with 0x31\n"
    assert build(project, *blocks("from-xxd", "toml")) == ["blobs:model_tflite"]


@pytest.mark.not_on_windows("its dodo.py runs `cc` in a POSIX shell")
def test_the_whole_config_and_your_own_tasks(project):
    tool("cc")
    assert len(build(project, *blocks("configuration", "toml"))) == 5
    project.write("dodo.py", blocks("configuration", "python")[0])
    project.write("train.py", f"open('weights/w.npy', 'wb').write({npy(4, 5)})")
    assert project.ran("compile") == ["train", "params:net", "compile"]


def test_every_key(project):
    assert len(build(project, EVERY_KEY)) == 10


@pytest.mark.parametrize("page", ["python", "tensor-text"])
def test_the_python_scripts(tmp_path, page):
    run(sys.executable, "-c", "".join(blocks(page, "python")), cwd=tmp_path)


def test_the_scripts_for_mace(project):
    kernels, tuning = blocks("from-mace", "python")
    flags = ["--cl_kernel_dir=kernels", "--output_path=k.cc"]
    run(sys.executable, "-c", kernels, *flags, cwd=project.root)
    run(sys.executable, "-c", tuning, "--output_path=t.cc", cwd=project.root)
    assert "kEncryptedProgramMap" in (project.root / "k.cc").read_text()
    assert "kTuningParamsData" in (project.root / "t.cc").read_text()


@pytest.mark.parametrize(
    ("program", "file"),
    [("cmake", "CMakeLists.txt"), ("make", "Makefile"), ("ninja", "build.ninja")],
)
def test_the_build_systems(project, program, file):
    project.configure(NET)
    project.write("main.c", MAIN)
    project.write(file, blocks("cmake", program)[0])
    if program == "cmake":
        configure(project, "Ninja", tree=".")
    for value in (1, 7):
        move_in(project, "weights/w.npy", npy(value))
        run(tool("make" if program == "make" else "ninja"), cwd=project.root)
        assert run(project.root / "app").stdout == f"{value} 1"

import pickle
import shutil
import stat
import tomllib

import h5py
import numpy as np
import pytest

from engine_support import CONFIG, fill, kernel, npy
from support import FIXTURES, REPO, WINDOWS, run, tool


@pytest.fixture
def repo(project):
    (project.root / "dodo.py").unlink()
    project.write("src/gpu/conv.cl", kernel(1))
    project.write("src/include/common.h", "#include <deep/gain.h>\n")
    project.write("vendor/deep/gain.h", "#define GAIN 2\n")
    project.write("tuning/overrides.toml", "conv = [4, 8, 2]\n")
    project.write("tuning/notes.json", '{"author": "me"}')
    project.write("weights/a.npy", npy(1))
    project.write("weights/b.npy", npy(2))
    project.write("Face Detector.tflite", "whole")
    project.write(
        "broken/w.safetensors" if WINDOWS else 'broken/we"ights.safetensors', "not really"
    )
    project.write("build/copy.cl", "")
    project.write("k[2]/features.cl", "#include <beside.h>\n")
    project.write("k[2]/beside.h", "int i;\n")
    project.write("lost/bad.cl", '#include "lost.h"\n')
    if not WINDOWS:
        project.write("latin\udce9.npy", "")
    shutil.copy(FIXTURES / "tuning/clblast_xdot_1_32.json", project.root)
    shutil.copytree(FIXTURES / "paddle/tinyconv/opt_pb", project.root / "ocr")
    shutil.copytree(FIXTURES / "paddle/tinyconv/pb", project.root / "unoptimised")
    return project


def test_init_then_doit_works(repo):
    said = repo.bakein("init").stdout
    assert all(word in said for word in ("Teammates", "CI", "Application", "left out: broken/"))
    assert sorted(repo.ran()) == [
        "blobs:face_detector",
        "kernels:gpu",
        "kernels:k_2",
        "models:ocr",
        "params:net",
        "params:unoptimised",
        "tuning:tuned",
    ]
    calls = 'gpu_size("conv") && net_count == 2 && tuned_options(0, "Xdot")'
    headers = "".join(f'#include "{name}.h"\n' for name in ("gpu", "net", "tuned"))
    run(repo.compile(f"{headers}int main(void) {{ return !({calls}); }}\n"))


@pytest.mark.not_on_windows("needs POSIX modes, and git")
def test_the_key_is_private_and_ignored_by_git(repo):
    repo.write(".gitignore", "*.o")
    said = repo.bakein("init").stdout
    key = repo.root / "kernels.key"
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert key.read_text().strip() not in said
    run(tool("git"), "init", cwd=repo.root)
    ignored = run("git", "check-ignore", "kernels.key", "a.o", cwd=repo.root).stdout
    assert ignored.split() == ["kernels.key", "a.o"]


def test_it_overwrites_nothing(project):
    fill(project).write("dodo.py", "# mine\n")
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    assert "add this line" in project.bakein("init").stdout
    (project.root / "bakein.toml").unlink()
    project.bakein("init")
    project.configure(CONFIG)
    assert {path: path.read_bytes() for path in before} == before


def test_an_empty_folder_gets_a_config_to_fill_in(project):
    assert "found nothing" in project.bakein("init").stdout
    project.doit()


def config_of(project, **options):
    project.said = project.bakein("init", **options).stdout
    return tomllib.loads((project.root / "bakein.toml").read_text(encoding="utf-8"))


def test_it_finds_each_language_in_either_case(project):
    vulkan = '#version 450\n#include "lib.glsl"\nvoid main() {}\n'
    project.write("k/a.cl", "kernel void a() {}\n")
    project.write("k/B.CL", "kernel void b() {}\n")
    project.write("k/tests/broken.cl", '#include "lost.h"\n')
    project.write("k/add.cu", '#include "add.cuh"\n')
    project.write("k/add.cuh", "__global__ void add() {}\n")
    project.write("k/add.METAL", "#include <metal_stdlib>\n")
    project.write("k/add.wgsl", "fn add() {}\n")
    project.write("vk/add.comp", vulkan)
    project.write("vk/lib.glsl", "const int N = 1;\n")
    project.write("gles/blur.frag", "#version 300 es\nuniform float r;\nvoid main() {}\n")
    project.write("face.task", b"PK\3\4")
    environment = {"GLSLC": tool("glslc")}
    config = config_of(project, env=environment)
    assert {name: table["sources"] for name, table in config["kernels"].items()} == {
        "gles": "gles/**/*.frag",
        "k_opencl": ["k/**/*.CL", "k/**/*.cl"],
        "k_cuda": "k/**/*.cu",
        "k_metal": "k/**/*.METAL",
        "k_wgsl": "k/**/*.wgsl",
    }
    assert config["shaders"] == {"vk": {"sources": "vk/**/*.comp"}}
    project.bakein("build", env=environment)
    main = '#include "k_opencl.h"\nint main(void) { return !k_opencl_size("B"); }\n'
    run(project.compile(main))


def test_what_a_runtime_loads_whole_is_a_blob_and_fixtures_are_left_alone(project):
    for suffix in ("tflite", "ONNX", "gguf", "pte", "ort", "mnn"):
        project.write(f"latest/{suffix}.{suffix}", "whole")
    for folder in ("tests", "a/integration_tests", "testdata", "src/androidTest", "3rdparty"):
        project.write(f"{folder}/fixture.tflite", "whole")
    project.write("yolo.param", "7767517\n1 1\n")
    project.write("yolo.bin", "weights")
    project.write("other.param", "speed = 1")
    blobs = config_of(project)["blobs"]
    assert sorted(blobs) == [
        "gguf",
        "mnn",
        "onnx",
        "ort",
        "pte",
        "tflite",
        "yolo_bin",
        "yolo_param",
    ]
    assert blobs["yolo_param"]["nul"] and blobs["gguf"]["align"] == 32
    assert "bakein key new" in project.said and "key_file" in project.said
    project.bakein("build")


def test_it_finds_checkpoints_and_takes_only_their_weights(project):
    shutil.copy(REPO / "examples/firmware/best.ckpt", project.root)
    shutil.copy(REPO / "examples/firmware/best.ckpt", project.root / "pytorch_model.bin")
    for suffix in ("pdparams", "keras", "h5"):
        shutil.copy(min(FIXTURES.rglob(f"*.{suffix}")), project.root / f"{suffix}.{suffix}")
    params = config_of(project)["params"]
    assert sorted(params) == ["best", "h5", "keras", "net", "pdparams"]
    assert params["best"]["rename"] == {"state_dict.": ""}
    project.bakein("build")


def test_only_the_first_models_are_turned_on(project):
    for number in range(25):
        project.write(f"zoo/m{number}.tflite", "whole")
    assert len(config_of(project)["blobs"]) == 20 and project.said.count("left out") == 5


@pytest.mark.parametrize("works", [True, False])
@pytest.mark.not_on_windows("bakein cannot start Linux's compiler from Wine")
def test_large_data_gets_asm_where_the_compiler_can(project, works):
    project.write("large.mnn", bytes(5 << 20))
    project.write("small.mnn", "whole")
    blobs = config_of(project, env={"CC": tool("cc") if works else "no-such-compiler"})["blobs"]
    assert [table.get("encoding") for table in blobs.values()] == ["asm" if works else None, None]


def test_the_keys_variable_is_the_projects_own(project):
    project.write("a.cl", "kernel void a() {}\n")
    variable = config_of(project)["kernels"]["gpu"]["key_env"]
    assert project.root.name.upper()[:20] in variable and variable in project.said
    (project.root / "bakein.toml").unlink()
    assert config_of(project, env={variable: "1" * 64})["kernels"]["gpu"]["key_env"] != variable


@pytest.mark.parametrize("case", ["link", "negated", "tracked"])
def test_it_claims_that_git_ignores_the_key_only_if_git_does(project, case):
    def git(*arguments):
        return run(tool("git"), *arguments, cwd=project.root).stdout

    git("init")
    project.write("a.cl", "kernel void a() {}\n")
    shared = project.write(".dockerignore", "*.o\n")
    if case == "link":
        (project.root / ".gitignore").symlink_to(shared.name)
    elif case == "negated":
        project.write(".gitignore", "kernels.key\n!*.key\n")
    else:
        git("add", project.write("kernels.key", "1" * 64))
    result = project.bakein("init")
    git("add", "-A")
    leaks = "kernels.key" in git("ls-files")
    assert leaks == (case == "tracked") == ("would not ignore" in result.stderr)
    assert ("git ignores it" in result.stdout) != leaks and shared.read_text() == "*.o\n"


@pytest.mark.parametrize(("key", "tied"), [("conv", "gpu"), ("unknown", None)])
def test_a_tuning_table_is_tied_to_its_kernels_where_that_builds(project, key, tied):
    project.write("conv.cl", "kernel void conv() {}\n")
    project.write("tuning.toml", f"{key} = [4, 8, 2]\n")
    assert config_of(project)["tuning"]["tuned"].get("kernels") == tied
    project.bakein("build")


def test_one_bad_shader_is_excluded_and_the_others_are_kept(project):
    project.write("vk/good.comp", "#version 450\nvoid main() {}\n")
    project.write("vk/hlsl.comp", "[numthreads(1, 1, 1)] void main(uint3 i : SV_GroupID) {}\n")
    environment = {"GLSLC": tool("glslc")}
    (table,) = config_of(project, env=environment)["shaders"].values()
    assert table["exclude"] == ["vk/hlsl.comp"]
    assert "# Excluded: vk/hlsl.comp" in (project.root / "bakein.toml").read_text()
    project.bakein("build", env=environment)


def test_a_sharded_keras_model_is_one_target_and_a_number_stays_in_a_name(project):
    for path in FIXTURES.glob("checkpoints/sharded*.weights.*"):
        project.write(path.name, path.read_bytes())
    project.write("net_0.25_q.tflite", "whole")
    config = config_of(project)
    assert config["params"] == {"sharded": {"source": "sharded.weights.json"}}
    assert list(config["blobs"]) == ["net_0_25_q"]
    assert "Left out" not in (project.root / "bakein.toml").read_text()


def test_the_key_that_the_manual_names_is_ignored_too(project):
    project.bakein("init")
    assert "app.key" in (project.root / ".gitignore").read_text().splitlines()


def test_an_optimisers_state_is_left_out_whatever_the_format_and_the_key(project):
    one = np.ones(1, "float32")
    adam = {"state": {0: {"exp_avg": one, "exp_avg_sq": one}}}
    project.write("gan.pt", pickle.dumps({"G": {"w": one}, "optimal": {"w": one}, "opt[G]": adam}))
    project.write("optimizer.pt", pickle.dumps(adam))
    # In Keras, "model" is a layer like any other.
    files = {
        "old.h5": [
            "model_weights/model/kernel:0",
            "model_weights/head/kernel:0",
            "optimizer_weights/Adam/head/kernel/m:0",
        ],
        "new.weights.h5": ["layers/dense/vars/0", "optimizer/vars/0", "d_optimizer/vars/0"],
    }
    for name, datasets in files.items():
        with h5py.File(project.root / name, "w") as file:
            file.update(dict.fromkeys(datasets, one))
    assert sorted(config_of(project)["params"]) == ["gan", "new", "old"]
    project.bakein("build")
    headers = "".join(f'#include "{name}.h"\n' for name in ("gan", "new", "old"))
    counts = "gan_count == 2 && new_count == 1 && old_count == 2"
    run(project.compile(f"{headers}int main(void) {{ return !({counts}); }}\n"))


def test_pytorchs_other_suffixes_count_if_the_first_bytes_agree(project):
    for name in ("a.pth.tar", "b.th", "c.jit", "d.torchscript"):
        shutil.copy(FIXTURES / "checkpoints/scripted.pt", project.root / name)
        project.write(f"other_{name}", "something else")
    assert sorted(config_of(project)["params"]) == ["a", "b", "c", "d"]
    assert "other" not in project.said


@pytest.mark.parametrize("subgroups", [False, True])
@pytest.mark.parametrize("bad_file", [False, True])
def test_shaders_get_the_oldest_vulkan_that_serves(project, subgroups, bad_file):
    elect = "#extension GL_KHR_shader_subgroup_basic : require\nvoid main() { subgroupElect(); }"
    project.write("vk/good.comp", f"#version 450\n{elect if subgroups else 'void main() {}'}\n")
    if bad_file:
        project.write("vk/bad.comp", "#version 450\nvoid main() { lost(); }\n")
    (table,) = config_of(project, env={"GLSLC": tool("glslc")})["shaders"].values()
    assert table.get("flags") == (["--target-env=vulkan1.1"] if subgroups else None)
    assert table.get("exclude") == (["vk/bad.comp"] if bad_file else None)


def test_cudas_own_headers_in_quotes_are_left_for_the_compiler(project):
    project.write("k/a.cu", '#include "cuda_runtime.h"\n#include "cuda_mine.h"\n')
    project.write("k/cuda_mine.h", '#include "assert.h"\n#include <cuda_fp16.h>\n')
    project.write("k/b.cu", '#include "lost.h"\n')
    table = config_of(project)["kernels"]["gpu"]
    assert table["system_headers"] == ["assert.h", "cuda_runtime.h"]
    assert table["exclude"] == ["k/b.cu"]
    project.bakein("build")


def test_names_differ_by_format_and_from_the_projects_headers(project):
    for name in ("kws.tflite", "kws.onnx", "a/vad.mnn", "b/vad.mnn", "mnist.tflite"):
        project.write(name, "whole")
    project.write("conv.cl", "kernel void conv() {}\n")
    project.write("include/MNIST.h", "")
    project.write("src/gpu.h", "")
    config = config_of(project)
    assert sorted(config["blobs"]) == ["kws_onnx", "kws_tflite", "mnist_tflite", "vad", "vad_2"]
    assert list(config["kernels"]) == ["gpu_kernels"]

import shutil
import stat

import pytest

from engine_support import CONFIG, fill, kernel, npy
from support import FIXTURES, run, tool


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
    project.write('broken/we"ights.safetensors', "not really")
    project.write("build/copy.cl", "")
    project.write("k[2]/features.cl", "#include <beside.h>\n")
    project.write("k[2]/beside.h", "int i;\n")
    project.write("lost/bad.cl", '#include "lost.h"\n')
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

import mmap
import os
import shlex
import sys
import weakref
from itertools import pairwise
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Kind
from safetensors.numpy import save_file

from bakein.tasks.cli import main
from support import FIXTURES, doc_blocks, run
from weights_support import assert_holds, noise, read, save_gguf

ARRAYS = {code: noise(code) for code in ("b1", "i1", "u2", "i8", "f2", "f4", "f8", "c8")}
ARRAYS |= {"a b/é": np.array(-0.0), "empty": np.zeros((0, 3), "f4")}
MODEL = FIXTURES / "paddle" / "fluidconv" / "meta2.nb"


@pytest.fixture
def convert(tmp_path, monkeypatch, capsys):
    def converted(*arguments, status=0):
        assert main(["convert", *map(str, arguments)]) == status
        return capsys.readouterr().err

    monkeypatch.chdir(tmp_path)
    np.savez("w.npz", **ARRAYS)
    return converted


def test_tensors_go_through_every_format_bit_for_bit(convert):
    names = ["w.npz", "a.safetensors", "deep/b.TXT", "c.npz"]
    for source, target in pairwise(names):
        convert(source, target)
        assert_holds(target, ARRAYS)


@pytest.mark.parametrize("suffix", ["safetensors", "npz", "txt"])
def test_output_is_the_same_on_every_run(project, suffix):
    np.savez(project.root / "w.npz", **ARRAYS)
    for seed in "12":
        environment = {"PYTHONHASHSEED": seed, "TZ": f"UTC+{seed}"}
        project.bakein("convert", "w.npz", f"{seed}.{suffix}", env=environment)
    assert len({path.read_bytes() for path in project.root.glob(f"[12].{suffix}")}) == 1


def test_one_tensor_goes_to_npy_to_raw_and_back(convert):
    convert("w.npz", "one.npy", "--tensor", "f4")
    convert("one.npy", "one.dat", "--format", "raw")
    assert Path("one.dat").read_bytes() == ARRAYS["f4"].tobytes()
    convert("one.dat", "back.npz", "--dtype", "float32", "--shape", "3x4")
    assert_holds("back.npz", {"one": ARRAYS["f4"]})


def test_tensors_are_picked_and_floats_cast_as_in_a_config(convert):
    np.savez("m.npz", **{"a.w": np.float32([0.1]), "a.n": np.int64([3]), "a.x": ["text"], "b": 1})
    flags = ["--include", "a.*", "--exclude", "*.x", "--exclude", "typo", "--dtype", "bfloat16"]
    assert "'typo' matches no tensor" in convert("m.npz", "m.safetensors", *flags)
    assert_holds(
        "m.safetensors", {"a.w": np.array([0.1], ml_dtypes.bfloat16), "a.n": np.int64([3])}
    )


@pytest.mark.parametrize(
    ("flags", "text"),
    [
        ([], "2x2xf32=[1 0.33333334][-2 0]"),
        (["--six-digits"], "2x2xf32=[1 0.333333][-2 0]"),
        (["--max-elements", 1], "2x2xf32=[1...][...]"),
        (
            ["--mode", "unsigned", "--dialect", "2019"],
            "2x2xu32=[1065353216 1051372203][3221225472 0]",
        ),
    ],
)
def test_a_nameless_tensor_becomes_bare_text_in_the_style_asked_for(convert, flags, text):
    np.save("x.npy", np.float32([[1, 1 / 3], [-2, 0]]))
    convert("x.npy", "y.txt", *flags)
    assert Path("y.txt").read_text() == text + "\n"


def test_a_file_can_be_converted_onto_itself(convert):
    array = noise("i4", (2000, 1000))
    np.save("x.npy", array.T)
    convert("x.npy", "x.npy")
    assert_holds("x.npy", {"x": array.T})


@pytest.mark.parametrize("flags", [[], ["--quantise", "w"], ["--transform", "t.py:f"]])
def test_the_input_is_unmapped_before_it_is_replaced(convert, monkeypatch, flags):
    """Windows cannot replace a mapped file."""
    maps, real_map, real_replace = [], mmap.mmap, os.replace

    def tracked_map(*arguments, **options):
        maps.append(weakref.ref(mapped := real_map(*arguments, **options)))
        return mapped

    def strict_replace(*paths):
        assert maps and all(mapped() is None for mapped in maps)
        real_replace(*paths)

    save_file({"w": np.ones((2000, 1000), "f4"), "b": np.ones(1)}, "big.safetensors")
    Path("t.py").write_text("def f(tensors): return tensors")
    monkeypatch.setattr(mmap, "mmap", tracked_map)
    monkeypatch.setattr(os, "replace", strict_replace)
    convert("big.safetensors", "big.safetensors", "--exclude", "b", *flags)
    assert "b" not in read("big.safetensors")


def test_a_npy_that_lost_its_type_takes_the_stated_one_before_any_step(convert):
    np.save("w.npy", array := np.array([1, 2], ml_dtypes.bfloat16))
    Path("t.py").write_text("def f(t): return {'w': t['w'] + t['w']}")
    convert("w.npy", "o.safetensors", "--dtype", "bfloat16", "--transform", "t.py:f")
    assert_holds("o.safetensors", {"w": array + array})


def test_backslashes_separate_folders_on_every_system(convert):
    convert("w.npz", "a\\b.npz")
    convert("a\\*.npz", "a\\c.safetensors")
    assert_holds("a/c.safetensors", ARRAYS)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes, and links need a privilege")
def test_out_keeps_its_mode_and_stays_a_link(convert):
    Path("real.npz").touch(0o600)
    Path("link.npz").symlink_to("real.npz")
    convert("w.npz", "link.npz")
    assert Path("link.npz").is_symlink() and Path("real.npz").stat().st_mode & 0o777 == 0o600
    assert_holds("real.npz", ARRAYS)


def test_a_file_that_the_transform_reads_is_not_replaced(convert):
    np.save("mask.npy", 1)
    Path("t.py").write_text("import numpy\ndef f(t): return {'w': numpy.load('mask.npy') + 1}")
    assert "part of the input" in convert("w.npz", "mask.npy", "--transform", "t.py:f", status=1)
    assert np.load("mask.npy") == 1


def test_a_file_that_the_input_needs_is_not_replaced(convert):
    Path("w.bin").write_bytes(b"12")
    Path("in.txt").write_text("a: 2xi8=@w.bin\nb: i8=0")
    assert "w.bin: is part of the input" in convert("in.txt", "./w.bin", "--tensor", "b", status=1)
    assert Path("w.bin").read_bytes() == b"12"


@pytest.mark.parametrize(
    ("name", "data", "dtype", "message"),
    [
        ("w.npy", b"\x93NUMPY\1\0", "uint8", "is a .npy file, which has its own shape"),
        ("w.bin", bytes(5), "Q4_0", "not whole Q4_0 blocks"),
        pytest.param(
            *("\udcff.bin", bytes(8), "uint8", "which is not text"),
            marks=pytest.mark.not_on_windows("Wine cannot give a file this name"),
        ),
    ],
)
def test_a_raw_file_is_checked_as_any_other_is(convert, name, data, dtype, message):
    Path(name).write_bytes(data)
    assert message in convert(name, "out.npz", "--dtype", dtype, "--shape", "8", status=1)


def test_a_model_gives_its_weights_or_another_form(convert):
    convert(MODEL, "m.safetensors")
    convert(MODEL, "m.nb")
    convert(MODEL, "folder", "--format", "protobuf")
    for path in ("m.safetensors", "m.nb", "folder"):
        assert bytes(read(path)["fc_0.w_0"].data()) == bytes(read(MODEL)["fc_0.w_0"].data())


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("w.npz old.npy", "w.npz: a .npy file holds one tensor, and there are 10; pick one"),
        ("w.npz old.bin", "a raw file holds one tensor"),
        ("half.safetensors old.npy", "numpy has no type for tensor 'w', which is bfloat16"),
        ("half.safetensors old.npz", "numpy has no type for tensor 'w'"),
        ("half.safetensors old.txt --dialect 2019", "no type for bfloat16"),
        ("blocks.gguf old.safetensors", "no type for tensor 'w', which is Q4_0"),
        ("blocks.gguf old.txt", "no type for Q4_0"),
        ("odd.npz old.safetensors --tensor wide", "which is complex128"),
        ("odd.npz old.safetensors --tensor __metadata__", "keeps the name"),
        ("odd.npz old.npz", "tensor 'labels' holds string values"),
        ("odd.npz old.npy --tensor big --dtype float16", "odd.npz: tensor 'big', element 1: 1e+10"),
        ("w.npz old.npz --tensor f5", "'f5' matches no tensor"),
        ("w.npz old.npz --exclude *", "leave no tensor"),
        ("w.npz old.npz --dtype flaot16", "did you mean 'float16'?"),
        ("w.npz old.npz --six-digits", "apply only to a .txt"),
        ("w.npz old.onnx", "old.onnx: give --format"),
        ("w.npz old.nb --dtype float16", "converted whole"),
        ("lost.npz old.npz", "matches no file"),
    ],
)
def test_a_refusal_says_why_and_leaves_the_old_file(convert, command, message):
    save_file({"w": noise(ml_dtypes.bfloat16)}, "half.safetensors")
    save_gguf("blocks.gguf", {"w": (noise("u1", (1, 18)), Kind.Q4_0)})
    np.savez("odd.npz", wide=[1j], __metadata__=1, labels=["cat"], big=[1, 1e10])
    (old := Path(command.split()[1])).write_bytes(b"old")
    before = sorted(os.listdir())
    assert message in convert(*command.split(), status=1)
    assert (old.read_bytes(), sorted(os.listdir())) == (b"old", before)


@pytest.mark.parametrize(("page", "count"), [("docs/weights.md", 4), ("docs/params.md", 3)])
def test_the_commands_in_the_docs_run_as_shown(project, page, count):
    project.write("net.txt", doc_blocks(page, "text")[0])
    project.write("prepare.py", "".join(doc_blocks(page, "python")))
    steps = "".join(doc_blocks(page, "console")).split("$ bakein ")[1:]
    assert len(steps) >= count
    for step in steps:
        command, _, shown = step.partition("\n")
        fails = shown.startswith("error") or command.startswith("diff")
        result = project.bakein(*shlex.split(command), ok=not fails)
        assert result.stdout + result.stderr == shown


def test_the_python_in_the_docs_runs(tmp_path):
    blocks = doc_blocks("docs/python.md", "python")
    assert len(blocks) > 3
    run(sys.executable, "-c", "\n".join(blocks), cwd=tmp_path)

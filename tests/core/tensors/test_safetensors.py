import json
import sys

import ml_dtypes
import numpy as np
import pytest
import safetensors
from safetensors.numpy import load_file, save_file

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.tensors.arrays import from_numpy
from bakein.core.tensors.formats import read_all
from bakein.core.tensors.writers import write_tensors
from support import run
from weights_support import assert_holds, bits, noise, read, refusal, safetensors_bytes

PLAIN = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64 complex64"
NARROW = {"BF16": "bfloat16", "F8_E4M3": "float8_e4m3fn", "F8_E8M0": "float8_e8m0fnu"}
NARROW |= {f"F8_{bits}": f"float8_{bits.lower()}" for bits in ("E4M3FNUZ", "E5M2", "E5M2FNUZ")}
NARROW |= {"F6_E2M3": "float6_e2m3fn", "F6_E3M2": "float6_e3m2fn", "F4": "float4_e2m1fn"}
ARRAYS = {name: noise(name, (3, 5)) for name in PLAIN.split()}
ARRAYS |= {"scalar": np.array(1.5), "empty": np.zeros((0, 3), "f4"), 'é"\n': noise("u1")}
BYTE = {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}


def test_every_type_reads_bit_for_bit(tmp_path):
    arrays = ARRAYS | {
        name: noise(getattr(ml_dtypes, name)) for name in ("bfloat16", "float8_e5m2")
    }
    save_file(arrays, tmp_path / "w.SafeTensors", metadata={"format": "np"})
    assert_holds(tmp_path / "w.SafeTensors", arrays)


def test_the_library_reads_what_we_write_and_each_tensor_is_aligned(tmp_path):
    path = tmp_path / "w.safetensors"
    write_tensors(str(path), [from_numpy(*item) for item in ARRAYS.items()])
    assert {k: bits(v) for k, v in load_file(path).items()} == {
        k: bits(v) for k, v in ARRAYS.items()
    }
    size = int.from_bytes(path.read_bytes()[:8], "little")
    for name, entry in json.loads(path.read_bytes()[8 : 8 + size]).items():
        assert (8 + size + entry["data_offsets"][0]) % ARRAYS[name].dtype.alignment == 0


@pytest.mark.parametrize("code", NARROW)
def test_narrow_floats_keep_their_bit_patterns_and_their_type(tmp_path, code):
    array, path = noise(getattr(ml_dtypes, NARROW[code])), tmp_path / "w.safetensors"
    write_tensors(str(path), [from_numpy("w", array)])
    ((_, theirs),) = safetensors.deserialize(path.read_bytes())
    assert (theirs["dtype"], theirs["shape"]) == (code, [3, 4])
    assert bytes(theirs["data"]) == bytes(read(path)["w"].data())
    assert_holds(path, {"w": array})


def test_reading_imports_neither_numpy_nor_torch(tmp_path):
    save_file({"w": noise(ml_dtypes.bfloat16)}, tmp_path / "w.safetensors")
    script = """if True:
        import sys
        from bakein.core.files import Files
        from bakein.core.tensors.formats import read_tensors
        print(len(read_tensors(Files(), "w.safetensors")[0].data()), *sys.modules)"""
    size, *modules = run(sys.executable, "-c", script, cwd=tmp_path).stdout.split()
    assert size == "24"
    assert not {"numpy", "torch", "ml_dtypes"} & set(modules)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no JSON header"),
        (b"<!doctype html>", "no JSON header"),
        (bytes([0, 0, 0, 0, 1, 0, 0, 0]) + b"{", "the limit is 100,000,000"),
        (safetensors_bytes({"a": BYTE})[:-3], "ends inside its header"),
        (safetensors_bytes("{,}"), "not valid JSON"),
        (safetensors_bytes('{"a":' + "[" * 100_000), "not valid JSON"),
        (safetensors_bytes({"a": BYTE}), "'a' runs past the end"),
        (safetensors_bytes({"a": BYTE}, b"12"), "belong to none"),
        (safetensors_bytes({"a": BYTE, "b": BYTE}, b"1"), "overlap"),
        (safetensors_bytes({"a": BYTE | {"dtype": "U7"}}, b"1"), "unknown dtype 'U7'"),
        (safetensors_bytes({"a": BYTE | {"dtype": []}}, b"1"), "lacks a valid"),
        (safetensors_bytes({"a": BYTE | {"shape": [2]}}, b"1"), "uint8 [2] takes 2"),
        (safetensors_bytes({"a": BYTE | {"shape": [-1, -1]}}, b"1"), "negative"),
        (safetensors_bytes({"a": BYTE | {"shape": [True]}}, b"1"), "not a number"),
        (safetensors_bytes({"a": BYTE | {"shape": [1] * 33}}, b"1"), "over 32 dimensions"),
        (safetensors_bytes({"a": BYTE | {"shape": [0, 2**60]}}, b"1"), "a shape of more than"),
        (safetensors_bytes({"a": 3}), "lacks a valid"),
        (safetensors_bytes({"\ud800": BYTE}, b"1"), "is not text"),
        (safetensors_bytes({"a\0": BYTE}, b"1"), "is not text"),
        (
            safetensors_bytes(
                json.dumps({"a": BYTE, "b": BYTE | {"data_offsets": [1, 2]}}).replace('"b"', '"a"'),
                b"12",
            ),
            "two tensors are named 'a'",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_each_kind_of_damage_is_named(tmp_path, data, cause):
    (tmp_path / "w.safetensors").write_bytes(data)
    assert cause in refusal(tmp_path / "w.safetensors")


SHARDS = {"a": "m-00001-of-00002.safetensors", "b": "m-00002-of-00002.safetensors"}


@pytest.fixture
def index(tmp_path):
    for name, shard in [*SHARDS.items(), ("stray", "old.safetensors")]:
        save_file({name: noise("f4")}, tmp_path / shard)
    path = tmp_path / "m.safetensors.index.json"
    path.write_text(json.dumps({"weight_map": SHARDS}, indent=1), "utf-8-sig", newline="\r\n")
    return path


@pytest.mark.parametrize("pattern", ["*.json", "*", "m-*"])
def test_an_index_gives_its_shards_and_a_stray_file_is_ignored(index, pattern):
    files = Files(str(index.parent))
    assert [tensor.name for tensor in read_all(files, files.glob(pattern))] == ["a", "b"]


@pytest.mark.parametrize("pattern", ["*.json", "*", "m-*"])
@pytest.mark.parametrize("lost", SHARDS.values())
def test_a_missing_shard_is_named(index, pattern, lost):
    (index.parent / lost).unlink()
    files = Files(str(index.parent))
    with pytest.raises(UserError, match=f"{lost}', which is missing"):
        read_all(files, files.glob(pattern))


def test_the_index_decides_between_two_copies_of_a_tensor(index):
    save_file({"a": noise("f4"), "b": noise("i1"), "c": noise("i2")}, index.parent / SHARDS["a"])
    assert_holds(index, {"a": noise("f4"), "b": noise("f4"), "c": noise("i2")})


@pytest.mark.parametrize(
    ("homes", "cause"),
    [
        ({"z": SHARDS["a"]}, "'z' is in m-00001-of-00002.safetensors, but it is not there"),
        ({"a": "../m.safetensors"}, "outside its own folder"),
        ({"a": "model.onnx"}, "shards can be read"),
        (["a"], "is not an index"),
    ],
)
def test_a_wrong_index_is_refused(index, homes, cause):
    index.write_text(json.dumps({"weight_map": homes}))
    assert cause in refusal(index)

import hashlib
import json

import ml_dtypes
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Kind
from safetensors.numpy import save_file

from bakein.core.tensors.arrays import from_numpy
from bakein.core.tensors.writers import write_tensors
from bakein.tasks.cli import main
from support import FIXTURES
from weights_support import TFLite, noise, save_gguf


@pytest.fixture
def inspect(tmp_path, monkeypatch, capsys):
    def shown(*arguments, status=0):
        assert main(["inspect", *map(str, arguments)]) == status
        captured = capsys.readouterr()
        return captured.err if status else captured.out

    monkeypatch.chdir(tmp_path)
    return shown


def facts(text):
    return dict(line.split(maxsplit=1) for line in text.splitlines())


def test_weights_show_as_an_aligned_table_with_a_total(inspect):
    np.savez("net.npz", **{"conv.w": noise("f4", (16, 3, 9)), "a\nb": np.int8(1), "s": ["x"]})
    assert inspect("net.npz").splitlines() == [
        "name    C symbol    dtype    shape      size",
        "conv.w  net_conv_w  float32  16x3x9  1.7 KiB",
        "a\\nb    net_a_b     int8     scalar      1 B",
        "s       -           string   1             -",
        "3 tensors, 434 elements, 1.7 KiB",
    ]


def test_the_symbols_shown_are_the_ones_that_a_build_declares(project):
    np.savez(project.root / "net.npz", **dict.fromkeys(["a.b", "a_b", "find", "é"], noise("i1")))
    project.configure('[params.net]\nsource = "net.npz"\n')
    project.doit()
    rows = project.bakein("inspect", "net.npz").stdout.splitlines()[1:-1]
    header = project.outputs()["net/net.h"].decode().split()
    assert [row.split()[1] in header for row in rows] == [True] * 4


def test_json_has_the_hash_of_the_little_endian_row_major_bytes(inspect):
    arrays = {"small": np.arange(6.0).reshape(2, 3), "large": np.arange(4e5).reshape(2, -1)}
    np.savez("w.npz", **{name: np.asfortranarray(a, ">f8") for name, a in arrays.items()})
    assert json.loads(inspect("w.npz", "--json"))["tensors"] == [
        {
            "name": k,
            "dtype": "float64",
            "shape": [*a.shape],
            "sha256": hashlib.sha256(a).hexdigest(),
        }
        for k, a in arrays.items()
    ]


def test_one_tensor_shows_its_values_range_and_nan_count(inspect):
    np.save("w.npy", np.float32([[0.1, np.nan], [-np.inf, -2]]))
    assert facts(inspect("w.npy", "--tensor", "w")) == {
        "name": "w",
        "dtype": "float32",
        "shape": "2x2",
        "size": "16 B, 4 elements",
        "range": "-2.0 to 0.1",
        "NaN": "1",
        "inf": "1",
        "values": "2x2xf32=[0.1 nan][-inf -2]",
    }
    (record,) = json.loads(inspect("w.npy", "--tensor", "w", "--json"))["tensors"]
    assert [record[key] for key in ("min", "max", "nans", "infinities")] == [-2, 0.1, 1, 1]


@pytest.mark.parametrize(
    ("array", "shown"),
    [
        (np.uint64([2**64 - 1, 1]), f"1 to {2**64 - 1}"),
        (np.array([True, False]), "0 to 1"),
        (np.array([1.5, np.nan, -3], ml_dtypes.bfloat16), "-3.0 to 1.5"),
        (np.array([1.5, 3], ml_dtypes.float4_e2m1fn), "1.5 to 3.0"),
        (np.complex64([3 + 4j, 1]), "1.0 to 5.0"),
        (np.float32([np.nan]), "none"),
        (np.zeros((0, 3), "i4"), "none"),
        (np.arange(700_000, dtype="i4") - 9, "-9 to 699990"),
    ],
)
def test_every_kind_of_type_has_a_range(inspect, array, shown):
    write_tensors("w.safetensors", [from_numpy("w", array)])
    found = facts(inspect("w.safetensors", "--tensor", "w"))
    assert found.get("range", found.get("|range|")) == shown


def test_the_padding_of_a_packed_tensor_is_no_part_of_its_range(inspect, tmp_path):
    (tmp_path / "w.bin").write_bytes(b"\x21\x03")
    shown = inspect("w.bin", "--dtype", "int4", "--shape", "3", "--tensor", "w")
    assert facts(shown)["range"] == "1 to 3"


def test_a_large_tensor_shows_only_its_start(inspect):
    np.save("w.npy", np.arange(60_000, dtype="i4").reshape(100, 300, 2))
    shown = inspect("w.npy", "--tensor", "w", "--max-elements", 3)
    assert facts(shown)["values"] == "100x300x2xi32=[[0 1][2...][...]][[...][...][...]]"
    assert len(inspect("w.npy", "--tensor", "w")) < 2000


def test_quantised_blocks_show_as_bytes(inspect):
    save_gguf("m.gguf", {"w": (np.full((1, 18), 0xAB, "u1"), Kind.Q4_0)})
    found = facts(inspect("m.gguf", "--tensor", "w", "--max-elements", 2))
    assert (found["dtype"], found["shape"], found["bytes"]) == ("Q4_0", "1x32", "18x*8=AB AB...")


def test_a_glob_shows_its_files_together(inspect):
    np.save("a.npy", noise("f4")), save_file({"b": noise("i1")}, "b.safetensors")
    assert inspect("[ab].*").splitlines()[-1] == "2 tensors, 24 elements, 60 B"


def test_models_tuning_files_and_configs_each_find_their_view(inspect, tmp_path):
    model = FIXTURES / "paddle" / "fluidconv" / "pb_combined"
    assert inspect(model).startswith("Paddle model")
    assert facts(inspect(model, "--tensor", "fc_0.b_0"))["dtype"] == "float32"
    (tmp_path / "tuned.toml").write_text("conv = [4, 8]\n")
    assert json.loads(inspect("tuned.toml", "--json"))["entries"][0]["values"] == [4, 8]
    (tmp_path / "bakein.toml").write_text('[blobs.b]\nsource = "tuned.toml"\n')
    assert "blobs:b" in inspect("bakein.toml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["lost.npy"], "lost.npy: No such file"),
        (["noise.dat"], "noise.dat: is not weights, a model"),
        (["bias.npy", "--tensor", "bais"], "bias.npy: has no tensor 'bais'; did you mean 'bias'?"),
        (["bias.npy", "--mode", "hex"], "need --tensor"),
        (["noise.dat", "--shape", "3"], "needs a dtype"),
    ],
)
def test_mistakes_are_named(inspect, tmp_path, arguments, message):
    np.save("bias.npy", noise("f4"))
    (tmp_path / "noise.dat").write_bytes(noise("f4").tobytes())
    assert message in inspect(*arguments, status=1)


def test_packed_integers_show_as_numbers(inspect):
    write_tensors("w.txt", [from_numpy("w", np.array([1, -2, 3], ml_dtypes.int4))])
    assert facts(inspect("w.txt", "--tensor", "w"))["values"] == "3xi4=1 -2 3"


def test_a_folder_s_refusal_points_to_the_index_in_it(inspect, tmp_path):
    (tmp_path / "hub").mkdir()
    for name in ("a.txt", "a.safetensors", "model.safetensors.index.json"):
        (tmp_path / "hub" / name).touch()
    assert "such as hub/model.safetensors.index.json" in inspect("hub", status=1)


def test_a_tflite_model_whose_weights_are_not_aligned_gets_a_note(inspect, tmp_path):
    weights, aligned = noise("i1", (32,)), set()
    for length in range(4, 20, 4):
        model = TFLite()
        path = model.save(tmp_path / "m.tflite", [model.constant("w" * length, weights)])
        aligned.add(is_aligned := path.read_bytes().index(weights.tobytes()) % 16 == 0)
        assert ("not aligned to 16 bytes" in inspect("m.tflite")) != is_aligned
    assert False in aligned


def test_one_long_name_does_not_widen_the_other_rows(inspect):
    np.savez("net.npz", **{"w": np.int8(1), "fused;" * 40: np.int8(1)})
    assert "w     net_w     int8   scalar   1 B" in inspect("net.npz").splitlines()

import ml_dtypes
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Kind
from safetensors.numpy import save_file

from bakein.tasks.cli import main
from weights_support import noise, save_gguf


@pytest.fixture
def diff(tmp_path, monkeypatch, capsys):
    def lines(old, new, status=1):
        assert main(["diff", old, new]) == status
        return [" ".join(line.split()) for line in "".join(capsys.readouterr()).splitlines()]

    monkeypatch.chdir(tmp_path)
    return lines


def test_the_same_tensors_in_other_formats_and_layouts_do_not_differ(diff):
    arrays = {"w": noise("f4", (700, 500)), "empty": np.zeros((0, 2))}
    np.savez_compressed("a.npz", **{name: np.asfortranarray(a) for name, a in arrays.items()})
    save_file(arrays, "b.safetensors")
    assert diff("a.npz", "b.safetensors", status=0) == ["2 tensors unchanged"]


def test_added_and_removed_tensors_are_listed(diff):
    np.savez("a.npz", same=1, gone=np.zeros((2, 3), "f4"))
    np.savez("b.npz", same=1, **{"new\n": np.int8(1)})
    assert diff("a.npz", "b.npz")[1:] == [
        "removed gone float32 2x3",
        "added new\\n int8 scalar",
        "1 added, 1 removed, 1 tensor unchanged",
    ]


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ([1, np.nan, 3], [1.5, np.nan, 1], "2 of 3 elements, by up to 2"),
        ([1.0, np.inf], [np.nan, np.inf], "1 of 2 elements, by up to inf"),
        ([0.0], [-0.0], "equal values, different bits"),
        (np.int8([-128]), np.int8([127]), "1 of 1 element, by up to 255"),
        ([2**62], [2**62 + 1], "1 of 1 element, by up to 1"),
        ([True], [False], "1 of 1 element, by up to 1"),
        (np.complex64([3]), np.complex64([4j]), "1 of 1 element, by up to 5"),
        ([1, 2], [[1, 2]], "int64 2 to int64 1x2"),
        (
            np.float32([0.1]),
            np.array([0.1], ml_dtypes.bfloat16),
            "float32 1 to bfloat16 1; 1 of 1 element, by up to 9.77e-05",
        ),
    ],
)
def test_a_change_is_measured(diff, old, new, detail):
    save_file({"w": np.array(old)}, "a.safetensors")
    save_file({"w": np.array(new)}, "b.safetensors")
    assert diff("a.safetensors", "b.safetensors")[1] == f"changed w {detail}"


def test_tensors_that_are_named_after_their_files_are_compared(diff):
    array = np.zeros(1_000_000, "f4")
    np.save("a.npy", array)
    array[[0, -1]] = 1, 3
    np.save("b.npy", array.astype("f8"))
    assert diff("a.npy", "b.npy")[1].endswith("2 of 1,000,000 elements, by up to 3")


def test_blocks_are_compared_as_bytes(diff):
    for seed, name in enumerate(["a.gguf", "b.gguf"]):
        save_gguf(name, {"w": (noise("u1", (1, 18), seed), Kind.Q4_0)})
    assert diff("a.gguf", "b.gguf")[1] == "changed w its Q4_0 blocks differ"


def test_what_cannot_be_compared_is_not_called_unchanged(diff):
    np.savez("a.npz", labels=["cat"])
    np.savez("b.npz", labels=["dog"])
    assert diff("a.npz", "b.npz")[1] == "unknown labels string values cannot be compared"
    assert "matches no file" in diff("a.npz", "lost.npz")[0]

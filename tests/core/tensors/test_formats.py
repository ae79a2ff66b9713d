import gc
import pickle
import tracemalloc

import h5py
import numpy as np
import onnx
import pytest
from hypothesis import given
from onnx import helper
from onnx.numpy_helper import from_array
from safetensors.numpy import save_file

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.tensors.cast import cast
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.formats import FORMATS, read_all
from bakein.core.tensors.raw import read_raw
from bakein.core.tensors.writers import write_tensors
from checkpoint_support import EDITS, assert_survives, edited
from weights_support import TFLite, assert_holds, noise, read, refusal, save_gguf

W = noise("f4")


def save_onnx(path, tensors, nodes=(), sparse=()):
    graph = helper.make_graph(nodes, "g", [], [], tensors, sparse_initializer=sparse)
    onnx.save(helper.make_model(graph), path)


def save_tflite(path, array):
    model = TFLite()
    model.save(path, [model.constant("w", array)])


def save_hdf5(path, array, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("w", data=array, **options)


SAVERS = {
    "w.safetensors": lambda path, array: save_file({"w": array}, path),
    "w.npy": np.save,
    "fortran/w.npy": lambda path, array: np.save(path, np.asfortranarray(array)),
    "w.npz": lambda path, array: np.savez(path, w=array),
    "deflated.npz": lambda path, array: np.savez_compressed(path, w=array),
    "fortran.npz": lambda path, array: np.savez_compressed(path, w=np.asfortranarray(array)),
    "w.onnx": lambda path, array: save_onnx(path, [from_array(array, "w")]),
    "w.gguf": lambda path, array: save_gguf(path, {"w": array}),
    "w.tflite": save_tflite,
    "w.pkl": lambda path, array: path.write_bytes(pickle.dumps({"w": array}, 4)),
    "text.pkl": lambda path, array: path.write_bytes(pickle.dumps({"w": array}, 2)),
    "w.h5": save_hdf5,
    "chunked.h5": lambda path, array: save_hdf5(path, array, chunks=True),
}


def saved(folder, name, array=W):
    (path := folder / name).parent.mkdir(exist_ok=True)
    SAVERS[name](path, array)
    return path


@pytest.mark.parametrize("name", SAVERS)
def test_a_large_file_is_listed_cast_and_written_without_being_loaded(tmp_path, name):
    path = saved(tmp_path, name, np.zeros((4096, 6144), "f4"))  # 96 MiB
    read(path)  # imports
    tracemalloc.start()
    try:
        tensor = read(path)["w"]
        listing = tracemalloc.get_traced_memory()[1]
        write_tensors(str(tmp_path / "out.npz"), [cast(tensor, DTYPES["float16"])])
        converting = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert listing < 1 << 20
    assert converting < 48 << 20
    del tensor
    gc.collect()  # Windows cannot delete a file that is mapped
    path.unlink()
    (tmp_path / "out.npz").unlink()


@pytest.mark.parametrize("name", ["w.safetensors", "w.npy", "w.gguf", "w.tflite"])
def test_a_file_with_an_unknown_suffix_is_known_by_its_first_bytes(tmp_path, name):
    assert_holds(saved(tmp_path, name).rename(tmp_path / "w.bin"), {"w": W})


def test_what_is_not_weights_is_refused_with_what_would_do(tmp_path):
    (tmp_path / "w.dat").write_bytes(W.tobytes())
    assert "if it is raw data, state its dtype and shape" in refusal(tmp_path / "w.dat")
    assert "is a folder" in refusal(tmp_path)
    assert "No such file" in refusal(tmp_path / "lost.onnx")


def test_tensorflows_own_files_are_refused_with_what_to_export(tmp_path):
    names = ["saved_model.pb", "variables.index", "variables.data-00000-of-00001"]
    for name in [*names, "other.index"]:
        (tmp_path / name).write_bytes(b"data")
    assert all("to .tflite" in refusal(tmp_path / name) for name in [*names, "."])
    assert "TensorFlow" not in refusal(tmp_path / "other.index")


def test_a_raw_file_must_fit_its_dtype_and_shape(tmp_path):
    (tmp_path / "w.bin").write_bytes(W.tobytes())
    files = Files(str(tmp_path))
    tensor = read_raw(files, "w.bin", DTYPES["float32"], [3, 4])
    assert (tensor.name, tensor.shape, bytes(tensor.data())) == ("w", (3, 4), W.tobytes())
    with pytest.raises(UserError, match=r"w.bin: has 48 bytes, but raw int8 \[3, 4\] takes 12"):
        read_raw(files, "w.bin", DTYPES["int8"], [3, 4])


def test_a_name_in_two_files_is_refused_naming_both_but_a_file_may_match_twice(tmp_path):
    saved(tmp_path, "w.npy"), saved(tmp_path, "w.onnx")
    assert len(read_all(Files(str(tmp_path)), ["w.npy", "w.npy"])) == 1
    with pytest.raises(UserError, match=r"w\.onnx: tensor 'w' is in w\.npy too"):
        read_all(Files(str(tmp_path)), ["w.npy", "w.onnx"])


@pytest.mark.parametrize("suffix", [".bin", *(known.suffixes[0] for known in FORMATS)])
def test_a_git_lfs_pointer_says_to_pull(tmp_path, suffix):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
    (tmp_path / f"w{suffix}").write_text(pointer)
    assert "git lfs pull" in refusal(tmp_path / f"w{suffix}")


@pytest.mark.parametrize("name", ["w.npy", "w.npz"])
def test_an_object_array_is_refused(tmp_path, name):
    saved(tmp_path, name, np.array({"w": W}, object))
    assert "pickled Python objects" in refusal(tmp_path / name)


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    """A small file of each format, with as many of its features as will fit."""
    folder = tmp_path_factory.mktemp("samples")
    for name in SAVERS:
        saved(folder, name, np.ones((2, 3), "f4"))
    listed = helper.make_tensor("v", onnx.TensorProto.INT16, [2], [-1, 300])
    sparse = helper.make_sparse_tensor(from_array(W[0, :1], "s"), from_array(np.int64([1])), [2, 2])
    body = helper.make_graph([helper.make_node("Constant", [], ["c"], value_ints=[1])], "b", [], [])
    save_onnx(
        folder / "w.onnx", [listed], [helper.make_node("Loop", [], ["y"], body=body)], [sparse]
    )
    save_gguf(folder / "w.gguf", {"w": W}, lambda writer: writer.add_array("a", [["x"], ["y"]]))
    model = TFLite()
    sparsity = model.sparsity([0, 1, 2], [1], 2, ([0, 1, 1], [1]), 2)
    extras = {"Sparsity": sparsity, "Quantization": model.quantisation([1, 2], [0, 0])}
    model.save(folder / "w.tflite", [model.tensor("w", "int8", [2, 4], b"12", **extras)])
    return folder


@pytest.mark.parametrize("name", [name for name in SAVERS if not name.endswith(".h5")])
@given(edits=EDITS)
def test_a_damaged_file_gives_whole_tensors_or_an_error_that_names_it(samples, name, edits):
    path = samples / f"damaged{(samples / name).suffix}"
    path.write_bytes(edited((samples / name).read_bytes(), edits))
    assert_survives(path)

"""HDF5's layouts and links. The files that Keras itself wrote are in test_checkpoints.py."""

import os

import h5py
import numpy as np
import pytest

from bakein.core.errors import UserError
from bakein.core.tensors.formats.keras.child import run_in_child
from checkpoint_support import CHECKPOINTS, save_zip
from weights_support import assert_holds, noise, read, refusal

W = noise("f4", (40, 30))


def test_chunked_compressed_big_endian_and_unwritten_datasets(tmp_path):
    with h5py.File(tmp_path / "w.h5", "w", userblock_size=512) as file:
        file["plain"], file["scalar"], file["empty"] = W, np.int64(3), W[:0]
        file["big"], file["flags"] = np.arange(5, dtype=">i4"), W > 0
        file.create_dataset("zipped", data=W, compression="gzip", shuffle=True, chunks=(7, 7))
        file.create_dataset("big_chunks", data=np.arange(5, dtype=">i4"), chunks=(2,))
        file.create_dataset("unwritten", (2,), "f4", fillvalue=1.5)
    counts = np.arange(5, dtype="i4")
    expected = {"plain": W, "scalar": np.int64(3), "empty": W[:0], "big": counts, "flags": W > 0}
    expected |= {"zipped": W, "big_chunks": counts, "unwritten": np.float32([1.5, 1.5])}
    assert_holds(tmp_path / "w.h5", expected)


def test_nothing_leads_to_another_file(tmp_path):
    other, raw = str(tmp_path / "other.h5"), tmp_path / "raw"
    raw.write_bytes(W.tobytes())
    with h5py.File(other, "w") as file:
        file["w"] = W
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file["link"] = h5py.ExternalLink(other, "/")
        file["soft"] = h5py.SoftLink("/link/w")
        file.create_dataset("storage", W.shape, "f4", external=[(str(raw), 0, W.nbytes)])
        layout = h5py.VirtualLayout(W.shape, "f4")
        layout[:] = h5py.VirtualSource(other, "w", W.shape)
        file.create_virtual_dataset("virtual", layout)
    tensors = read(tmp_path / "w.h5")
    assert set(tensors) == {"link", "storage", "virtual"}
    for tensor in tensors.values():
        with pytest.raises(UserError, match="kept in another file"):
            tensor.data()


def test_weights_of_a_custom_layer_keep_their_numbers_and_a_cycle_is_harmless(tmp_path):
    with h5py.File(tmp_path / "w.weights.h5", "w") as file:
        file["layers/my_block/vars/0"] = file["layers/dense_1/vars/0"] = W
        file["layers/my_block/parent"] = file["layers"]
    assert_holds(tmp_path / "w.weights.h5", {"my_block.0": W, "dense_1.kernel": W})


def test_two_datasets_that_would_share_a_name_keep_their_paths(tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file["a/a/kernel:0"] = file["a/a/kernel:1"] = W
    assert list(read(tmp_path / "w.h5")) == ["a/a/kernel:0", "a/a/kernel:1"]


def test_what_is_past_a_limit_or_is_not_keras_is_refused(tmp_path):
    with h5py.File(tmp_path / "deep.h5", "w") as file:
        file["a/" * 100 + "w"] = W
    assert "nested more than" in refusal(tmp_path / "deep.h5")
    with h5py.File(tmp_path / "huge.h5", "w") as file:
        file.create_dataset("w", (1 << 40,), "f4", chunks=(16,))
    assert "over the limit" in refusal(tmp_path / "huge.h5")
    assert "not a Keras model" in refusal(save_zip(tmp_path / "w.keras", {"config.json": "{}"}))


def test_a_damaged_heap_of_strings_is_refused_rather_than_read_for_ever(tmp_path):
    data = bytearray((CHECKPOINTS / "keras3.weights.h5").read_bytes())
    first_object = data.index(b"GCOL") + 16
    data[first_object : first_object + 16] = bytes(16)
    (tmp_path / "w.h5").write_bytes(data)
    assert "heap of strings" in refusal(tmp_path / "w.h5")


def test_the_number_that_tensorflow_adds_to_a_rebuilt_layers_scope_is_dropped(tmp_path):
    with h5py.File(tmp_path / "w.h5", "w") as file:
        file["conv_3/conv_3_1/kernel:0"] = W
        file["block/block_1/kernel:0"] = file["block/block_2/kernel:0"] = W  # a nested model
    names = {"conv_3.kernel", "block.block_1.kernel", "block.block_2.kernel"}
    assert set(read(tmp_path / "w.h5")) == names


@pytest.mark.parametrize(
    "body", ["os.abort()", "sys.modules['__main__'].MAX_SECONDS = 0.1; yield; time.sleep(50)"]
)
def test_a_crash_or_a_hang_of_the_parser_is_only_an_error(tmp_path, monkeypatch, body):
    (tmp_path / "faulty.py").write_text(f"import os, sys, time\ndef parse(data): {body}")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)  # for any core dump
    with pytest.raises(UserError, match="crashed or hung"):
        list(run_in_child("faulty", "parse", memoryview(b"")))


def test_a_command_that_reads_a_keras_file_ends_cleanly(project):
    assert "stem.kernel" in project.bakein("inspect", str(CHECKPOINTS / "keras2.h5")).stdout

"""Weights as real tools write them, through doit and a compiler."""

import json
import pickle

import gguf
import ml_dtypes
import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import save

from arrays_support import DUMP, dumped
from support import run

MATRIX = np.arange(6, dtype="f4").reshape(2, 3)


def configure(project, source):
    project.configure(f'[params.net]\nsource = "{source}"\n')


def linked(project):
    project.doit()
    return dumped(run(project.compile(DUMP)))


def holds(project, condition):
    run(project.compile(f'#include "net.h"\nint main(void) {{ return !({condition}); }}\n'))


def test_transposed_and_big_endian_arrays_give_their_values_in_row_major_order(project):
    np.save(project.root / "a.npy", MATRIX.T)
    np.save(project.root / "b.npy", MATRIX.astype(">f4"))
    configure(project, "*.npy")
    assert linked(project) == {"a": MATRIX.T.tobytes(), "b": MATRIX.tobytes()}


def test_narrow_floats_are_tagged_bit_patterns(project):
    types = {"h": ml_dtypes.bfloat16, "q": ml_dtypes.float8_e4m3fn}
    project.write("w.safetensors", save({name: np.ones(1, kind) for name, kind in types.items()}))
    configure(project, "w.safetensors")
    project.doit()
    holds(project, "net_h[0] == 0x3f80 && net_tensors[0].dtype == BAKEIN_BFLOAT16")
    holds(project, "net_q[0] == 0x38 && net_tensors[1].dtype == BAKEIN_FLOAT8_E4M3FN")


def test_an_index_ignores_a_stray_file_and_names_a_missing_shard(project):
    for name in ("a", "b", "stray"):
        project.write(f"{name}.safetensors", save({name: MATRIX}))
    index = {"weight_map": {name: f"{name}.safetensors" for name in "ab"}}
    project.write("model.safetensors.index.json", json.dumps(index))
    configure(project, "*.safetensors*")
    assert list(linked(project)) == ["a", "b"]
    (project.root / "b.safetensors").unlink()
    assert "b.safetensors" in project.doit(ok=False).stderr


def test_a_file_that_is_asked_for_beside_an_index_is_no_stray(project):
    for name in ("a", "adapter"):
        project.write(f"{name}.safetensors", save({name: MATRIX}))
    for index in ("m.safetensors.index.json", "m.safetensors.index.fp16.json"):
        project.write(index, json.dumps({"weight_map": {"a": "a.safetensors"}}))
        project.configure(f'[params.net]\nsource = ["{index}", "adapter.safetensors"]\n')
        assert list(linked(project)) == ["a", "adapter"]


def test_onnx_gives_all_its_constants_and_follows_its_external_data(project):
    initialisers = [
        numpy_helper.from_array(MATRIX, "outside"),
        helper.make_tensor("listed", onnx.TensorProto.INT8, [2], [-1, 2]),
    ]
    node = helper.make_node("Constant", [], ["node"], value_ints=[3])
    model = helper.make_model(helper.make_graph([node], "g", [], [], initialisers))
    external = {"save_as_external_data": True, "location": "w.data", "size_threshold": 0}
    onnx.save(model, project.root / "model.onnx", **external)
    configure(project, "model.onnx")
    others = {"listed": b"\xff\2", "node": (3).to_bytes(8, "little")}
    assert linked(project) == {"outside": MATRIX.tobytes(), **others}
    project.write("w.data", (-MATRIX).tobytes())
    assert linked(project) == {"outside": (-MATRIX).tobytes(), **others}


def test_gguf_shapes_are_row_major_and_its_blocks_stay_raw(project):
    kind = gguf.GGMLQuantizationType.Q8_0
    blocks = gguf.quantize(np.linspace(-1, 1, 192, dtype="f4").reshape(3, 64), kind)
    writer = gguf.GGUFWriter(project.root / "model.gguf", "test")
    writer.add_tensor("w", blocks, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    configure(project, "model.gguf")
    assert linked(project) == {"w": blocks.tobytes()}
    holds(project, "net_w_DIM0 == 3 && net_w_DIM1 == 64 && net_tensors[0].dtype == BAKEIN_Q8_0")


def test_a_pickle_without_tensors_or_an_lfs_pointer_is_explained(project):
    project.write("model.pt", pickle.dumps({"w": [1.0]}))
    configure(project, "model.pt")
    assert "holds no tensors" in project.doit(ok=False).stderr
    project.write("w.onnx", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    configure(project, "w.onnx")
    assert "git lfs pull" in project.doit(ok=False).stderr

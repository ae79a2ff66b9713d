import numpy as np
import onnx
from onnx import helper, numpy_helper

from bakein.core.tensors.formats.blob_notes import notes
from weights_support import read


def model_of(nodes, **arrays):
    initialisers = [numpy_helper.from_array(array, name) for name, array in arrays.items()]
    return helper.make_model(helper.make_graph(nodes, "g", [], [], initialisers))


def test_scales_are_marked_by_the_nodes_that_use_them(tmp_path):
    scale, integers = np.float32([2e-8]), np.int8([1])
    nodes = [
        helper.make_node("Constant", [], ["a"], value=numpy_helper.from_array(scale)),
        helper.make_node("QuantizeLinear", ["float_weights", "a"], ["x"]),
        helper.make_node("Identity", ["b"], ["copy"]),
        helper.make_node("DequantizeLinear", ["x", "copy"], ["y"]),
        helper.make_node("QLinearMatMul", ["x", "c", "z", "z", "d", "z", "c", "z"], ["p"]),
        helper.make_node("MatMulNBits", ["y", "z", "e"], ["q"], domain="com.microsoft"),
        helper.make_node("LayerNormalization", ["y", "norm_scale"], ["r"]),
    ]
    floats = dict.fromkeys([*"bcde", "w_scale", "float_weights", "norm_scale"], scale)
    onnx.save(model_of(nodes, z=integers, w_quantized=integers, **floats), tmp_path / "m.onnx")
    marked = {name for name, tensor in read(tmp_path / "m.onnx").items() if tensor.is_scale}
    assert marked == {*"abcde", "w_scale"}


def test_a_blob_gets_a_note_if_it_has_external_data_or_is_cut_short(tmp_path):
    model, path = model_of([], w=np.zeros(1000, "f4")), tmp_path / "m.onnx"
    whole = model.SerializeToString()
    assert not [*notes("m.onnx", whole), *notes("m.bin", whole[:100])]
    assert "truncated" in next(notes("m.onnx", whole[:100]))
    onnx.save(model, path, save_as_external_data=True, location="secret.bin")
    (note,) = notes("M.ONNX", path.read_bytes())
    assert "external data" in note and "secret" not in note

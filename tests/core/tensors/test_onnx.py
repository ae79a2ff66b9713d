import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx.numpy_helper import from_array

from weights_support import assert_holds, noise, read, refusal

TYPES = {name: n for name, n in TensorProto.DataType.items() if name not in ("UNDEFINED", "STRING")}
W = noise("f4")


def graph(*nodes, tensors=(), sparse=()):
    return helper.make_graph(nodes, "g", [], [], tensors, sparse_initializer=sparse)


def constant(name, **value):
    return helper.make_node("Constant", [], [name], **value)


def sparse(values, indices, shape):
    indices = from_array(np.int64(indices))
    return helper.make_sparse_tensor(from_array(np.float32(values), "s"), indices, shape)


@pytest.fixture
def save(tmp_path):
    def saved(main, **options):
        onnx.save(helper.make_model(main, **options), tmp_path / "m.onnx")
        return tmp_path / "m.onnx"

    return saved


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("shape", [(3, 5), (), (0, 3)])
def test_every_type_is_read_from_raw_data_and_from_its_own_field(save, kind, shape):
    array = noise(helper.tensor_dtype_to_np_dtype(TYPES[kind]), shape)
    listed = helper.make_tensor("listed", TYPES[kind], shape, array)
    path = save(graph(tensors=[from_array(array, "raw"), listed]))
    assert not listed.raw_data
    assert_holds(path, {"raw": array, "listed": onnx.numpy_helper.to_array(listed)})
    assert bytes(read(path)["raw"].data()) == from_array(array).raw_data


def test_long_runs_of_varints_of_every_length_are_read(save):
    array = noise("i8", (100_000,)) >> (np.arange(100_000) % 64)
    path = save(graph(tensors=[helper.make_tensor("w", TensorProto.INT64, array.shape, array)]))
    assert_holds(path, {"w": array})


def test_constant_nodes_of_every_form_are_read_under_their_outputs_names(save):
    nodes = [
        constant("tensor", value=from_array(W, "ignored")),
        constant("float", value_float=0.1),
        constant("floats", value_floats=[1.0, -0.0]),
        constant("int", value_int=-(2**63)),
        constant("ints", value_ints=[0, -1, 300]),
        constant("sparse", sparse_value=sparse([7], [1], [3])),
        helper.make_node("ConstantOfShape", ["x"], ["y"], value=from_array(np.float32([1]))),
        helper.make_node("Constant", [], ["z"], domain="custom", value_int=1),
    ]
    expected = {"tensor": W, "float": np.float32(0.1), "floats": np.float32([1, -0.0])}
    expected |= {"int": np.int64(-(2**63)), "ints": np.int64([0, -1, 300])}
    assert_holds(save(graph(*nodes)), expected | {"sparse": np.float32([0, 7, 0])})


def test_subgraphs_are_read_and_only_names_that_repeat_get_their_scope(save):
    then = graph(constant("c", value_int=1), tensors=[from_array(W, "only_here")])
    otherwise = graph(constant("c", value_int=2))
    branch = helper.make_node("If", ["x"], ["y"], then_branch=then, else_branch=otherwise)
    assert_holds(
        save(graph(branch)),
        {"only_here": W, "y/then_branch/c": np.int64(1), "y/else_branch/c": np.int64(2)},
    )


def test_functions_give_their_constants_and_the_tensors_passed_to_them(save):
    passed = constant("passed")
    passed.attribute.append(helper.make_attribute_ref("value", onnx.AttributeProto.TENSOR))
    passed.attribute[0].ref_attr_name = "gain"
    default = helper.make_attribute("gain", from_array(np.int8(1)))
    nodes = [constant("c", value_int=5), passed]
    function = helper.make_function("lib", "F", [], [], nodes, [], attribute_protos=[default])
    call = helper.make_node("F", [], ["y"], domain="lib", gain=from_array(np.int8(2)))
    assert_holds(
        save(graph(call, tensors=[from_array(W, "c")]), functions=[function]),
        {"c": W, "lib.F/c": np.int64(5), "lib.F/gain": np.int8(1), "y/gain": np.int8(2)},
    )


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_a_sparse_initialiser_becomes_dense(save, indices):
    path = save(graph(sparse=[sparse([-0.0, 9], indices, [2, 3])]))
    assert_holds(path, {"s": np.float32([[0, -0.0, 0], [0, 0, 9]])})


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (sparse([1], [6], [2, 3]), "index out of range"),
        (sparse([1], [[0, -1]], [2, 3]), "index out of range"),
        (sparse([1], [0, 1], [2, 3]), "do not match its values"),
        (sparse([1], [0], [1 << 20, 1 << 20]), "over the limit"),
    ],
)
def test_a_wrong_sparse_tensor_is_refused(save, tensor, cause):
    assert cause in refusal(save(graph(sparse=[tensor])))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"data_type": TensorProto.FLOAT, "float_data": [1]}, "takes 8"),
        ({"data_type": TensorProto.INT8, "int32_data": [1]}, "fewer values"),
        ({"data_type": TensorProto.INT8, "int32_data": [-1]}, "fewer values"),
        ({"data_type": TensorProto.INT8, "int32_data": [1, 2, 3]}, "more than its shape"),
        ({"data_type": TensorProto.INT8, "int32_data": [1, 300]}, "its type cannot hold"),
        ({"data_type": TensorProto.STRING, "string_data": [b"a", b"b"]}, "holds string values"),
        ({"data_type": 99}, "ONNX type 99"),
    ],
)
def test_values_that_do_not_fit_are_refused(save, fields, cause):
    assert cause in refusal(save(graph(tensors=[TensorProto(name="w", dims=[2], **fields)])))


def test_graphs_nested_past_the_limit_are_refused(tmp_path):
    def field(number, data):
        size = len(data)
        return bytes([number << 3 | 2, size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + data

    nested = b""
    for _ in range(2000):
        nested = field(1, field(5, field(6, nested)))
    (tmp_path / "m.onnx").write_bytes(field(7, nested))
    assert "more than 64 deep" in refusal(tmp_path / "m.onnx")


def test_a_long_scope_cannot_be_multiplied_into_enormous_names(save):
    body = graph(tensors=[from_array(W, "w")] * 200)
    assert "bytes of names" in refusal(
        save(graph(helper.make_node("Loop", [], ["y" * 10**6], body=body)))
    )


@pytest.mark.parametrize(("together", "sidecar"), [(True, "m.data"), (False, "b")])
def test_a_change_to_external_data_alone_causes_a_rebuild(project, together, sidecar):
    arrays = {"a": W, "b": noise("i2")}
    model = helper.make_model(graph(tensors=[from_array(v, k) for k, v in arrays.items()]))
    options = {"all_tensors_to_one_file": together, "location": "m.data", "size_threshold": 0}
    onnx.save(model, project.root / "m.onnx", save_as_external_data=True, **options)
    assert_holds(project.root / "m.onnx", arrays)
    project.configure('[params.net]\nsource = "m.onnx"\n')
    project.doit()
    before = project.outputs()
    project.write(sidecar, (project.root / sidecar).read_bytes()[::-1])
    assert project.ran() == ["params:net"]
    assert project.outputs() != before


def test_a_string_constant_stops_a_build_until_it_is_excluded(project):
    main = graph(constant("label", value_string="cat"), tensors=[from_array(W, "w")])
    onnx.save(helper.make_model(main), project.root / "m.onnx")
    project.configure('[params.net]\nsource = "m.onnx"\n')
    assert "'label' holds string values" in project.bakein("build", ok=False).stderr
    project.configure('[params.net]\nsource = "m.onnx"\nexclude = "label"\n')
    assert project.ran() == ["params:net"]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"location": "../m.data"}, "outside its own folder"),
        ({"location": "sub/../../m.data"}, "outside its own folder"),
        ({"location": "..\\m.data"}, "outside its own folder"),
        ({"location": "/m.data"}, "outside its own folder"),
        ({"location": "C:m.data"}, "outside its own folder"),
        ({"location": "lost.data"}, "lost.data', which is missing"),
        ({"location": "m.data", "offset": "1"}, "lies outside m.data"),
        ({"location": "m.data", "offset": "-4"}, "lies outside m.data"),
        ({"location": "m.data", "length": "many"}, "lies outside m.data"),
    ],
)
def test_external_data_must_be_in_the_models_folder_and_whole(save, tmp_path, entries, cause):
    (tmp_path / "m.data").write_bytes(bytes(4))
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=value)
    (path := tmp_path / "m.onnx").write_bytes(
        helper.make_model(graph(tensors=[tensor])).SerializeToString()
    )
    assert cause in refusal(path)

from functools import partial
from itertools import product

import ml_dtypes
import numpy as np
import pytest
import tflite

from bakein.core.errors import UserError
from bakein.core.tensors.formats.blob_notes import notes
from weights_support import TFLite, assert_holds, noise, read, refusal

CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
W = noise("i1")


@pytest.fixture
def model():
    return TFLite()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.tflite"


def table_by_slots(model, slots, **values):
    """Build a table that the tflite package's schema is too old to have."""
    model.builder.StartObject(slots)
    for key, value in values.items():
        kind, slot = key.split("_")
        getattr(model.builder, f"Prepend{kind}Slot")(int(slot), value, 0)
    return model.builder.EndObject()


def test_constants_of_every_type_are_read_and_computed_tensors_are_not(model, path):
    arrays = {code: noise(code) for code in CODES} | {"bf16": noise(ml_dtypes.bfloat16)}
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "f4")}
    computed = [model.tensor("x", "float32", [4]), model.tensor("y", "float32", [4], b"")]
    model.save(path, computed + [model.constant(*item) for item in arrays.items()])
    assert_holds(path, arrays)


def test_int4_stays_packed(model, path):
    model.save(path, [model.tensor("w", "int4", [3], b"\xf1\x07")])
    assert bytes(read(path)["w"].data()) == b"\xf1\x07"
    assert_holds(path, {"w": np.array([1, -1, 7], ml_dtypes.int4)})


def test_scales_and_zero_points_become_tensors_for_inputs_too(model, path):
    weights = model.constant("w", W, Quantization=model.quantisation([1, 2, 3, 4], [0] * 4, 1))
    image = model.tensor("image", "int8", [1, 8], Quantization=model.quantisation([0.5], [-128]))
    plain = model.constant("plain", W, Quantization=model.quantisation([], []))
    expected = {"w": W, "w.scale": np.float32([1, 2, 3, 4]), "w.zero_point": np.zeros(4, "i8")}
    expected |= {"w.quantized_dimension": np.int32(1), "plain": W}
    expected |= {"image.scale": np.float32([0.5]), "image.zero_point": np.int64([-128])}
    assert_holds(model.save(path, [weights, image, plain]), expected)


def test_names_that_repeat_or_are_stripped_get_their_place(model, path):
    first = [model.constant("w", W), model.constant("", W), model.constant("b", W)]
    second = [model.constant("w", W, Quantization=model.quantisation([1], []))]
    assert list(read(model.save(path, first, second))) == [
        "w#0.0",
        "#0.1",
        "b",
        "w#1.0",
        "w#1.0.scale",
    ]


def test_a_buffer_past_the_flatbuffer_is_read(model, path):
    index = model.buffer(Offset=1024, Size=W.nbytes)
    model.save(path, [model.tensor("w", "int8", W.shape, Buffer=index)])
    assert "cut short" in refusal(path)
    path.write_bytes(path.read_bytes().ljust(1024, b"\0") + W.tobytes())
    assert_holds(path, {"w": W})


def test_a_buffer_in_another_file_is_read(model, path):
    table = partial(table_by_slots, model)
    name, file = map(model.builder.CreateString, ("w", "m.weights"))
    tensor = table(11, Int8_1=tflite.TensorType.INT8, UOffsetTRelative_3=name, Uint32_10=7)
    graphs = model.vector([model.table("SubGraph", Tensors=[tensor])])
    groups = model.vector([table(1, UOffsetTRelative_0=file)])
    externals = model.vector([table(5, Uint32_0=7, Uint64_2=2, Uint64_3=1)])
    top = table(
        10, UOffsetTRelative_2=graphs, UOffsetTRelative_8=groups, UOffsetTRelative_9=externals
    )
    model.builder.Finish(top, b"TFL3")
    path.write_bytes(model.builder.Output())
    assert "m.weights', which is missing" in refusal(path)
    path.with_name("m.weights").write_bytes(b"\1\2\3\4")
    assert_holds(path, {"w": np.int8(3)})


DENSE = np.float32([[1, 0, 2, 3], [0, 4, 0, 0], [0, 0, 5, 0], [0, 0, 0, 6]])


@pytest.mark.parametrize(
    ("values", "layout"),
    [
        ([1, 2, 3, 4, 5, 6], ([0, 1], [], 4, ([0, 3, 4, 5, 6], [0, 2, 3, 1, 2, 3]))),
        ([1, 4, 2, 5, 3, 6], ([1, 0], [], 4, ([0, 1, 2, 4, 6], [0, 1, 0, 2, 0, 3]))),
        (
            [1, 0, 0, 4, 2, 3, 0, 0, 5, 0, 0, 6],
            ([0, 1, 2, 3], [0, 1], 2, ([0, 2, 3], [0, 1, 1]), 2, 2),
        ),
    ],
    ids=["rows", "columns", "blocks"],
)
def test_a_sparse_tensor_becomes_dense(model, path, values, layout):
    data, sparsity = np.float32(values).tobytes(), model.sparsity(*layout)
    model.save(path, [model.tensor("w", "float32", [4, 4], data, Sparsity=sparsity)])
    assert_holds(path, {"w": DENSE})


@pytest.mark.parametrize(
    ("tensor", "cause"),
    [
        (lambda m: m.tensor("w", "int8", [2], b"1"), "takes 2"),
        (lambda m: m.tensor("w", "int8", [-1], b"1"), "negative"),
        (lambda m: m.tensor("w", "int8", [1], Buffer=9), "a buffer that is not there"),
        (lambda m: m.tensor("w", "string", [1], b"text"), "holds string values"),
        (lambda m: m.tensor("w", "int8", [4], b"1", Sparsity=m.sparsity([0], [], 4)), "not fit"),
        (
            lambda m: m.tensor("w", "int8", [4], b"1", Sparsity=m.sparsity([0], [], ([0, 1], [4]))),
            "out of range",
        ),
    ],
)
def test_damage_is_named(model, path, tensor, cause):
    assert cause in refusal(model.save(path, [tensor(model)]))


def test_a_padded_buffer_is_read_as_tflite_reads_it(model, path):
    model.save(path, [model.tensor("w", "int8", W.shape, W.tobytes() + bytes(4))])
    assert_holds(path, {"w": W})


def scale_names(path):
    return {name for name, tensor in read(path).items() if tensor.is_scale}


def test_scales_are_marked(model, path):
    weights = model.constant("w", W, Quantization=model.quantisation([2e-8], [0]))
    assert scale_names(model.save(path, [weights, model.constant("f", noise("f4"))])) == {"w.scale"}


@pytest.mark.parametrize("zero_points", [-1, 2])
def test_blockwise_scales_and_their_block_size_follow_the_tensor(model, path, zero_points):
    scales, zeros = noise("f2", (3, 2)), noise("i4", (3, 2))
    details = table_by_slots(model, 3, Int32_0=1, Int32_1=zero_points, Int32_2=2)
    blockwise = model.table("QuantizationParameters", DetailsType=2, Details=details)
    weights = model.constant("w", W, Quantization=blockwise)
    model.save(path, [weights, model.constant("s", scales), model.constant("z", zeros)])
    expected = {"w": W, "s": scales, "z": zeros, "w.scale": scales, "w.block_size": np.int32(2)}
    assert_holds(path, expected | ({"w.zero_point": zeros} if zero_points > 0 else {}))
    assert scale_names(path) == {"s", "w.scale"}


def test_a_quantisation_that_is_not_read_is_refused_by_name(model, path):
    custom = model.table("QuantizationParameters", DetailsType=1, Details=table_by_slots(model, 1))
    model.save(path, [model.constant("w", W, Quantization=custom)])
    assert "'w.scale' is in a custom or multi-axis quantisation" in refusal(path)


def test_a_tensor_that_the_decode_operator_takes_is_refused_by_name(model, path):
    tensors = [model.constant(name, noise("u1")) for name in ("plain", "w", "tables")]
    decode = model.table("Operator", Inputs=np.int32([1, 2]))
    codes = [model.table("OperatorCode", CustomCode="TFLM_DECODE")]
    model.save(path, tensors, operators=[decode], OperatorCodes=codes)
    assert "tensor 'w' is compressed for TFLite Micro" in refusal(path)
    assert [t.dtype.name for t in read(path).values()] == ["uint8", "compressed", "uint8"]


def test_a_tensor_that_the_compression_metadata_lists_is_refused_by_name(model, path):
    inner = TFLite()
    tensors = inner.vector([table_by_slots(inner, 3, Int32_0=1)])
    subgraphs = inner.vector([table_by_slots(inner, 1, UOffsetTRelative_0=tensors)])
    inner.builder.Finish(table_by_slots(inner, 2, UOffsetTRelative_1=subgraphs))
    buffer = model.buffer(bytes(inner.builder.Output()))
    metadata = [model.table("Metadata", Name="COMPRESSION_METADATA", Buffer=buffer)]
    tensors = [model.constant("plain", W), model.tensor("w", "int8", [16], bytes(4))]
    model.save(path, tensors, Metadata=metadata)
    assert "tensor 'w' is compressed for TFLite Micro" in refusal(path)


def test_a_blob_gets_a_note_just_if_its_weights_are_misaligned(path):
    noted = []
    for length in range(0, 32, 4):
        model = TFLite()
        weights = model.constant("w" * length, W)
        data = model.save(path, [weights], Description="x" * 2 * length).read_bytes()
        noted.append(any("not aligned to 16 bytes" in note for note in notes("m.bin", data)))
        assert noted[-1] == bool(data.index(W.tobytes()) % 16)
    assert set(noted) == {False, True}


def test_a_truncated_blob_gets_a_note(model, path):
    data = model.save(path, [model.constant("w", W)]).read_bytes()
    assert not any("truncated" in note for note in notes("m.tflite", data))
    for size in range(8, len(data) - 3):
        assert "truncated" in next(notes("m.tflite", data[:size]))


def test_any_damaged_byte_gives_tensors_or_an_error_for_the_user(model, path):
    details = table_by_slots(model, 3, Int32_0=1, Int32_1=-1, Int32_2=2)
    blockwise = model.table("QuantizationParameters", DetailsType=2, Details=details)
    tensors = [model.constant("w", W, Quantization=blockwise), model.constant("s", noise("f2"))]
    decode = model.table("Operator", Inputs=np.int32([2]))
    codes = [model.table("OperatorCode", CustomCode="TFLM_DECODE")]
    data = model.save(path, tensors, operators=[decode], OperatorCodes=codes).read_bytes()
    refused = 0
    for index, byte in product(range(len(data)), (b"\0", b"\1", b"\xff")):
        damaged = data[:index] + byte + data[index + 1 :]
        assert len(list(notes("m.tflite", damaged))) <= 1
        path.write_bytes(damaged)
        try:
            read(path)
        except UserError:
            refused += 1
    assert refused > 100

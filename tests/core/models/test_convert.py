"""Writing each form: what is kept, what is lowered, and what is refused."""

import struct
import sys

import pytest

from bakein.core.binary import flatbuffer_writer
from bakein.core.errors import UserError
from bakein.core.models.convert import convert
from bakein.core.models.describe import summary
from bakein.core.models.versions import check_runtime
from bakein.core.tensors.formats.paddle import flat, naive
from bakein.core.tensors.formats.paddle.forms import read_model
from bakein.core.tensors.formats.paddle.program import AttrType, Type, attribute, weight
from bakein.core.tensors.formats.paddle.weights import tensors
from model_support import (
    FORMS,
    LITE_FORMS,
    PADDLE,
    PROGRAMS,
    Memory,
    editable,
    encode,
    facts,
    load,
    new_attribute,
)
from support import run


def through(model, form):
    return read_model(Memory(encode(model, form)), ".")


def with_attribute(name, kind, value):
    model = editable("tinyconv/opt_pb")
    model.program.blocks[0].ops[1].attrs.append(new_attribute(name, kind, value))
    return model


@pytest.mark.parametrize("sample", [s for s in PROGRAMS if facts(s)["form"].startswith("pb")])
def test_protobuf_to_protobuf_is_byte_identical(sample):
    form = load(sample).form
    written = encode(through(load(sample), "protobuf-separate"), form)
    assert sorted(written.values()) == sorted(p.read_bytes() for p in (PADDLE / sample).iterdir())


@pytest.mark.parametrize("sample", ["alltypes/pb", "control/pb", "tinyconv/pb_paddle3"])
def test_the_schema_alone_rewrites_what_paddle_wrote(sample):
    written = encode(editable(sample), "protobuf")
    assert written == {path.name: path.read_bytes() for path in (PADDLE / sample).iterdir()}


def test_unknown_fields_and_packed_lists_stay_as_they_are():
    block = b"\x08\x00\x10\x00" + b"\xf8\x01\x07" + b"\x1a\x13\n\x01w\x12\x0c\x08\x07\x1a\x08"
    block += b"\n\x06\x08\x15\x12\x02\x01\x02\x18\x01"
    contents = {
        "model.pdmodel": b"\n%c%s" % (len(block), block) + b"\x1a\x03old\x22\x00",
        "model.pdiparams": bytes(16) + b"\x06\0\0\0\x08\x15\x12\x02\x01\x02ab",
    }
    assert encode(read_model(Memory(contents), "."), "protobuf") == contents


def test_the_naive_encoding_is_opts_own_bytes_less_its_stray_memory():
    model, folder = load("fluidconv/meta0.nb"), PADDLE / "fluidconv/naive_dir"
    ours, theirs = encode(model, "naive")["__model__.nb"], (folder / "__model__.nb").read_bytes()
    differing = [a for a, b in zip(ours, theirs, strict=True) if a != b]
    assert set(differing) == {0} and len(differing) < 20
    assert b"".join(naive.write_weights(model.weights)) == (folder / "param.nb").read_bytes()


@pytest.mark.parametrize("form", LITE_FORMS)
@pytest.mark.parametrize("model", ["tinyconv", "control"])
def test_equal_models_give_equal_bytes_whatever_form_they_came_in(model, form):
    assert encode(load(f"{model}/meta1.nb"), form) == encode(load(f"{model}/meta2.nb"), form)


def test_converting_imports_no_numpy():
    script = f"""if True:
        import sys
        from bakein.core.files import Files
        from bakein.core.models import convert
        from bakein.core.tensors.formats.paddle import forms
        convert.convert(forms.read_model(Files(), {str(PADDLE / "control/opt_pb")!r}), "nb", "m")
        print("numpy" in sys.modules)"""
    assert run(sys.executable, "-c", script).stdout == "False\n"


@pytest.mark.parametrize("form", FORMS)
def test_weights_are_not_copied(form):
    model = load("tinyconv/meta2.nb")
    chunks = [c for file in convert(model, form, "m").values() for c in file]
    assert all(any(chunk is each.tensor.data() for chunk in chunks) for each in model.weights)


@pytest.mark.parametrize("form", LITE_FORMS)
def test_an_unoptimised_model_is_refused_with_the_command_to_run(form):
    with pytest.raises(UserError, match=r"paddle_lite_opt .*--model_file=\S*model\.pdmodel"):
        convert(load("tinyconv/pb"), form, "m", lite_version="v2.12")
    with pytest.raises(UserError, match=r"paddle_lite_opt .*--model_dir=\S*pb_separate"):
        convert(load("fluidconv/pb_separate"), form, "m", lite_version="v2.12")


def test_nb0_needs_a_version_text():
    with pytest.raises(UserError, match="lite_version"):
        encode(load("tinyconv/opt_pb"), "nb0", lite_version="")
    assert encode(load("tinyconv/meta2.nb"), "nb0", "")["m.nb"][:18] == b"\0\0v2.13-rc" + bytes(8)
    assert encode(load("tinyconv/meta2.nb"), "nb0", "v2.12")["m.nb"][:18] == b"\0\0v2.12" + bytes(
        11
    )


@pytest.mark.parametrize(
    ("version", "form", "cause"),
    [
        ("2.12", "nb0", "such as"),
        ("v2.13-rc and much more", "nb0", "such as"),
        ("v2.7.1", "nb", "choose nb1"),
        ("v2.6.3", "nb1", "choose nb0"),
    ],
)
def test_a_version_that_cannot_work_is_refused(version, form, cause):
    with pytest.raises(UserError, match=cause):
        check_runtime(version, form)


@pytest.mark.parametrize("form", LITE_FORMS)
@pytest.mark.parametrize(
    ("kind", "value"),
    [
        (AttrType.BOOLEANS, [True]),
        (AttrType.VAR, "image"),
        (AttrType.VARS, ["image"]),
        (AttrType.SCALAR, {"type": 3, "r": 1.0}),
        (AttrType.SCALARS, [{"type": 3, "r": 1.0}]),
    ],
)
def test_an_attribute_that_lite_cannot_load_is_refused(kind, value, form):
    with pytest.raises(UserError, match=f"'conv2d'.*attribute 'odd' is {kind.name}, "):
        encode(with_attribute("odd", kind, value), form)


@pytest.mark.parametrize(("kind", "value"), [(AttrType.FLOAT64, 0.1), (AttrType.FLOAT64S, [0.1])])
def test_doubles_need_flatbuffers_and_a_recent_runtime(kind, value):
    model = with_attribute("odd", kind, value)
    kept = attribute(through(model, "nb").program.blocks[0].ops[1], "odd")
    assert kept == new_attribute("odd", kind, value)
    for form, version in (("nb0", "v2.13-rc"), ("nb", "v2.12")):
        with pytest.raises(UserError, match=f"attribute 'odd' is {kind.name}, "):
            encode(model, form, version)


@pytest.mark.parametrize(
    ("name", "kind", "value"),
    [("odd", AttrType.BOOLEANS, []), ("op_callstack", AttrType.STRINGS, ["文".encode("gbk")])],
)
def test_what_cannot_be_held_and_has_no_effect_is_left_out(name, kind, value):
    assert encode(with_attribute(name, kind, value), "nb") == encode(load("tinyconv/opt_pb"), "nb")


@pytest.mark.parametrize(
    ("dtype", "scalar", "lowered"),
    [
        (Type.FP32, {"type": 2, "i": 3}, {"fp32_values": ["FLOATS", [3.0]]}),
        (Type.FP64, {"type": 3, "r": 0.1}, {"fp64_values": ["FLOAT64S", [0.1]]}),
        (Type.INT32, {"type": 3, "r": -2.0}, {"int32_values": ["INTS", [-2]]}),
        (Type.INT64, {"type": 2, "i": 2**62 + 1}, {"int64_values": ["LONGS", [2**62 + 1]]}),
        (Type.BOOL, {"type": 1, "b": True}, {"bool_values": ["INTS", [1]]}),
        (Type.INT32, {"type": 2, "i": 2**40}, None),
        (Type.FP32, {"type": 4, "c": {"r": 1, "i": 1}}, None),
        (Type.FP16, {"type": 3, "r": 1.0}, None),
    ],
)
def test_scalars_become_the_list_that_lite_reads(dtype, scalar, lowered):
    model = editable("scalars/pb")
    op = model.program.blocks[0].ops[2]
    attribute(op, "dtype").i = dtype
    attribute(op, "values").CopyFrom(new_attribute("values", AttrType.SCALARS, [scalar]))
    op.attrs.append(new_attribute(next(iter(lowered or ["unused"])), AttrType.INTS, []))
    if not lowered:
        with pytest.raises(UserError, match=r"'set_value'.*attribute 'values' is SCALARS"):
            encode(model, "nb")
        return
    attrs = summary(through(model, "nb"), whole=True)["program"]["blocks"][0]["ops"][2]["attrs"]
    assert {name: value for name, value in attrs.items() if "values" in name} == lowered


@pytest.mark.parametrize("form", ["nb", "nb0"])
def test_paddle_is_told_that_a_lowered_op_is_an_old_one(form):
    back = through(through(load("scalars/pb"), form), "protobuf")
    assert summary(back, whole=True)["program"]["op_versions"]["set_value"] == 3


def test_tensors_that_opt_did_not_describe_become_float32():
    back = summary(through(load("fluidconv/meta0.nb"), "nb"), whole=True)
    declared = {
        v["name"]: (v.get("dtype"), v.get("shape")) for v in back["program"]["blocks"][0]["vars"]
    }
    assert (declared["image"], declared["fc_0.w_0"]) == (("float32", [-1]), ("float32", [64, 5]))


def test_scalars_that_opt_lost_are_caught():
    model = editable("scalars/pb")
    values = attribute(model.program.blocks[0].ops[2], "values")
    values.CopyFrom(new_attribute("values", AttrType.INT, 0))
    with pytest.raises(UserError, match=r"'set_value'.*opt lost attribute 'values'"):
        encode(model, "nb")


def test_a_block_index_is_in_both_slots():
    written = encode(load("control/pb"), "nb0")["m.nb"]
    assert b"sub_block" + struct.pack("<ii", AttrType.BLOCK, 1) in written


@pytest.mark.parametrize(
    ("form", "kind", "size"), [("nb", Type.FP64, 8), ("nb0", Type.FP16, 2), ("nb1", Type.BF16, 2)]
)
def test_a_weight_that_aborts_the_loader_is_refused(form, kind, size):
    model = editable("tinyconv/opt_pb")
    model.weights.append(weight("odd", kind, [], bytes(size)))
    with pytest.raises(
        UserError, match=f"weight 'odd' is .*, which Paddle-Lite cannot load from {form}"
    ):
        encode(model, form)


def test_a_weights_lod_is_kept_or_refused():
    model = editable("tinyconv/opt_pb")
    model.weights[0] = model.weights[0]._replace(lod=[(0, 1, 4)])
    assert through(model, "nb0").weights[0].lod == [(0, 1, 4)]
    with pytest.raises(UserError, match="has LoD"):
        encode(model, "nb")


@pytest.mark.parametrize(
    ("var_type", "culprit"),
    [
        ({"kind": Type.RAW}, "RAW"),
        ({"kind": 7, "lod_tensor": {"tensor": {"data_type": 22}}}, "BF16"),
    ],
)
def test_a_variable_that_lite_lacks_is_refused(var_type, culprit):
    model = editable("tinyconv/opt_pb")
    model.program.blocks[0].vars.add(name="odd", type=var_type)
    with pytest.raises(UserError, match=f"variable 'odd' is {culprit}"):
        encode(model, "nb")


def test_an_attribute_given_twice_is_refused():
    with pytest.raises(UserError, match=r"'conv2d'.*has 'groups' twice"):
        encode(with_attribute("groups", AttrType.INT, 2), "nb")


def test_the_limits_of_the_flatbuffers_forms_are_refusals(monkeypatch):
    monkeypatch.setattr(flat, "MAX_STREAMED_WEIGHTS", 5)
    with pytest.raises(UserError, match="has 6 weights, and nb holds 5; choose nb1"):
        encode(load("tinyconv/opt_pb"), "nb")
    monkeypatch.setattr(flatbuffer_writer, "MAX_BUFFER_BYTES", 1000)
    with pytest.raises(UserError, match="too large"):
        encode(load("tinyconv/opt_pb"), "nb1")


def test_numbers_in_a_flatbuffer_are_aligned_for_devices_that_read_in_place():
    for length in range(1, 9):
        model = with_attribute("x" * length, AttrType.LONGS, [0x0123456789ABCDEF])
        model.program.version.version = 0x0FEDCBA987654321
        program = encode(model, "nb")["m.nb"][26:]
        for number in (0x0123456789ABCDEF, 0x0FEDCBA987654321):
            assert program.index(struct.pack("<q", number)) % 8 == 0


@pytest.mark.parametrize(
    "name",
    ["../up", "/root", "a\\b", "c:d", "a//b", "__model__", "__MODEL__", "CONV1.W", "conv1.w/x"],
)
def test_a_weight_that_cannot_have_its_own_file_is_refused(name):
    model = editable("tinyconv/pb")
    model.program.blocks[0].vars.add(name=name, type={"kind": Type.LOD_TENSOR}, persistable=True)
    model.weights.append(weight(name, Type.INT8, [], b"\0"))
    with pytest.raises(UserError, match="cannot have a file of that name"):
        encode(model, "protobuf-separate")


@pytest.mark.parametrize("form", FORMS)
def test_a_runtime_older_than_the_models_opt_is_refused_unless_allowed(form):
    model = load("tinyconv/meta2.nb")
    with pytest.raises(UserError, match=r"opt v2\.13-rc.*Lite v2\.12 .*allow_older_runtime"):
        convert(model, form, "m", unoptimised=True, lite_version="v2.12")
    assert convert(model, form, "m", lite_version="v2.12", allow_older_runtime=True)
    for version in ("v2.13", "v2.13.0", "v2.14-rc", "3c61295"):
        assert convert(model, form, "m", lite_version=version)


def test_an_unoptimised_model_may_go_to_any_runtime():
    assert convert(through(load("tinyconv/pb"), "nb"), "nb1", "m", True, "v2.7.1")


def test_the_scales_that_ops_hold_or_take_are_marked():
    model = editable("tinyconv/opt_pb")
    model.weights.append(weight("s", Type.FP32, [1], bytes(4)))
    slots = [{"parameter": "Scale", "arguments": ["s"]}]
    model.program.blocks[0].ops.add(type="dequantize_linear", inputs=slots)
    assert [tensor.name for tensor in tensors(model) if tensor.is_scale] == ["s"]
    found = [each for sample in PROGRAMS if "int8" in sample for each in tensors(load(sample))]
    assert {(t.name.endswith(".scale"), t.is_scale) for t in found} == {
        (True, True),
        (False, False),
    }


@pytest.mark.parametrize("form", ["protobuf", "protobuf-separate"])
def test_weights_that_opt_quantised_do_not_go_to_protobuf_where_they_give_nan(form):
    with pytest.raises(UserError, match="--quant_model"):
        encode(load("int8/meta2.nb"), form)

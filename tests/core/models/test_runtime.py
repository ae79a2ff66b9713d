"""Every runnable sample, through every form, in the real Paddle-Lite."""

import math

import pytest

from bakein.core.tensors.formats.paddle.program import (
    AttrType,
    Type,
    attribute,
    is_optimised,
    ops,
    weight,
)
from model_support import (
    FORMS,
    LITE_FORMS,
    PADDLE,
    PROGRAMS,
    editable,
    expected,
    facts,
    load,
    new_attribute,
    run_in_lite,
    save,
)
from support import run, tool

RUNNABLE = [sample for sample in PROGRAMS if "inputs" in expected(sample) and "arm" not in sample]


def paddles_result(sample):
    return pytest.approx(
        expected(sample)["paddle_outputs"][0]["data"], abs=2e-3 if "int8" in sample else 1e-6
    )


@pytest.mark.parametrize("sample", RUNNABLE)
def test_every_form_gives_the_recorded_output(sample, tmp_path):
    model = load(sample)
    forms = LITE_FORMS if sample == "int8/meta2.nb" else FORMS  # protobuf is refused for that
    paths = {form: save(model, form, tmp_path / form) for form in forms}
    paths |= {
        f"via {form}": save(load(paths[form]), "nb", tmp_path / "via" / form) for form in forms
    }
    if sample.startswith(("int8", "scalars")):  # Lite's protobuf loader knows neither
        paths = {form: path for form, path in paths.items() if not form.startswith("protobuf")}
    if facts(sample)["form"] in ("nb1", "nb2"):
        paths["source"] = PADDLE / sample
    results = dict(zip(paths, run_in_lite(paths.values(), expected(sample)["inputs"]), strict=True))

    # Lite optimises a protobuf as it loads, which changes nothing only if its own opt has run.
    settled = is_optimised(model.program) and sample.endswith(("opt_pb", "meta2.nb"))
    for form, result in results.items():
        assert result == paddles_result(sample), form
        assert result == results["nb"] or (form.startswith("protobuf") and not settled), form
    if recorded := facts(sample).get("lite_run"):
        assert results["nb"] == pytest.approx(recorded["outputs"][0]["data"], abs=1e-6)


def test_opt_takes_a_model_whose_scalars_were_lowered(tmp_path):
    lowered = load(save(load("scalars/pb"), "nb", tmp_path / "lowered"))
    folder = save(lowered, "protobuf", tmp_path / "protobuf")
    flags = [f"--model_dir={folder}", "--valid_targets=x86", f"--optimize_out={tmp_path}/optimised"]
    run(tool("paddle_lite_opt"), *flags)
    path = save(load(tmp_path / "optimised.nb"), "nb1", tmp_path / "last")
    assert run_in_lite([path], expected("scalars")["inputs"]) == [paddles_result("scalars")]


def test_ops_are_sorted_for_the_runtimes_binary_search(tmp_path):
    model = editable("control/opt_pb")
    for op in ops(model.program):
        for part in (op.inputs, op.outputs, op.attrs):
            part.reverse()
    paths = [save(model, form, tmp_path / form) for form in LITE_FORMS]
    assert run_in_lite(paths, expected("control")["inputs"]) == [paddles_result("control")] * 4


@pytest.mark.parametrize(("form", "own"), [("nb", [Type.BOOL, Type.FP16]), ("nb0", [Type.FP64])])
def test_the_runtime_loads_each_type_of_weight_that_we_allow(form, own, tmp_path):
    model = editable("tinyconv/meta2.nb")
    for kind in (*own, Type.INT8, Type.UINT8, Type.INT16, Type.INT32, Type.INT64):
        size = 1 if kind == Type.BOOL else int(kind.name.lstrip("UINTFP")) // 8
        model.weights.append(weight(kind.name, kind, [3], bytes(3 * size)))
    paths = [save(model, form, tmp_path)]
    assert run_in_lite(paths, expected("tinyconv")["inputs"]) == [paddles_result("tinyconv")]


def test_a_block_attribute_keeps_its_type_for_paddle(tmp_path):
    back = load(
        save(load(save(load("control/pb"), "nb", tmp_path / "a")), "protobuf", tmp_path / "b")
    )
    found = filter(None, (attribute(op, "sub_block") for op in ops(back.program)))
    assert [(attr.type, attr.block_idx) for attr in found] == [
        (AttrType.BLOCK, i) for i in (1, 2, 3)
    ]


def with_last_op(op_type, **int_attributes):
    """Return tinyconv, with one more op before its output, as bare as Paddle 2.6 exports it."""
    model = editable("tinyconv/pb")
    block = model.program.blocks[0]
    fetch = block.ops.pop()
    tensor = {"tensor": {"data_type": Type.FP32, "dims": [-1]}}
    block.vars.add(name="last", type={"kind": Type.LOD_TENSOR, "lod_tensor": tensor})
    block.ops.add(
        type=op_type,
        inputs=[{"parameter": "X", "arguments": fetch.inputs[0].arguments}],
        outputs=[{"parameter": "Out", "arguments": ["last"]}],
        attrs=[new_attribute(name, AttrType.INT, i) for name, i in int_attributes.items()],
    )
    fetch.inputs[0].arguments[0] = "last"
    block.ops.append(fetch)
    return model


@pytest.mark.parametrize(
    ("op_type", "attributes", "function"),
    [
        ("swish", {}, lambda x: x / (1 + math.exp(-x))),
        ("relu6", {}, lambda x: min(max(x, 0), 6)),
        ("hard_swish", {}, lambda x: x * min(max(x + 3, 0), 6) / 6),
        ("flatten_contiguous_range", {"start_axis": 0, "stop_axis": 1}, lambda x: x),
    ],
)
def test_what_an_export_leaves_out_is_supplied(op_type, attributes, function, tmp_path):
    model = with_last_op(op_type, **attributes)
    paths = [save(model, form, tmp_path / form) for form in LITE_FORMS]
    folder = save(load(paths[0]), "protobuf", tmp_path / "protobuf")
    flags = [f"--model_dir={folder}", "--valid_targets=x86", f"--optimize_out={tmp_path}/optimised"]
    run(tool("paddle_lite_opt"), *flags)
    results = run_in_lite([*paths, tmp_path / "optimised.nb"], expected("tinyconv")["inputs"])
    values = map(function, expected("tinyconv")["paddle_outputs"][0]["data"])
    assert results == [pytest.approx(list(values), abs=1e-6)] * 5

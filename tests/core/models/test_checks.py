"""What would crash a runtime is refused for every form."""

from math import prod

import pytest

from bakein.core.errors import UserError
from bakein.core.tensors.formats.paddle.program import AttrType, Type, attribute, ops, weight
from model_support import FORMS, editable, encode, new_attribute


def assert_refused(model, cause):
    for form in FORMS:
        with pytest.raises(UserError, match=cause):
            encode(model, form)


def reshaped(sample, shapes):
    model = editable(sample)
    for index, (tensor, *_) in enumerate(model.weights):
        if shape := shapes.get(tensor.name):
            size = 4 * prod(shape)
            model.weights[index] = weight(tensor.name, Type.FP32, shape, bytes(size))
    return model


def test_a_missing_weight():
    model = editable("fluidconv/meta2.nb")
    assert_refused(model._replace(weights=model.weights[:-1]), "weight 'fc_0.w_0' is missing")


def test_two_weights_of_one_name():
    model = editable("fluidconv/meta2.nb")
    model.weights.append(weight("fc_0.b_0", Type.FP32, [5], bytes(20)))
    assert_refused(model, "two weights named 'fc_0.b_0'")


@pytest.mark.parametrize("sample", ["fluidconv/pb_combined", "fluidconv/opt_pb"])
@pytest.mark.parametrize(
    "shapes",
    [
        {"fc_0.w_0": [63, 5]},
        {"fc_0.b_0": [4]},
        {"conv2d_0.w_0": [4, 2, 3, 3]},
        {"conv2d_0.w_0": [3, 3, 3, 3]},
    ],
)
def test_a_wrongly_sized_weight(sample, shapes):
    assert_refused(reshaped(sample, shapes), "has shape .* but the program needs")


@pytest.mark.parametrize(
    "shapes", [{"fc_0.w_0": [5, 64]}, {"conv2d_0.w_0": [8, 3, 3, 3], "batch_norm_0.b_0": [8]}]
)
def test_opt_may_have_reshaped_a_weight_without_saying_so(shapes):
    assert encode(reshaped("fluidconv/opt_pb", shapes), "nb")
    assert_refused(reshaped("fluidconv/pb_combined", shapes), "has shape")


def test_a_dangling_variable():
    model = editable("control/opt_pb")
    model.program.blocks[1].ops[0].outputs[0].arguments[0] = "ghost"
    assert_refused(model, r"op 0 \('\w+'\) of block 1 uses 'ghost', which no block declares")


def test_a_dangling_variable_in_an_attribute():
    model = editable("control/pb")
    model.program.blocks[0].ops[1].attrs.append(new_attribute("v", AttrType.VARS, ["ghost"]))
    assert_refused(model, "uses 'ghost'")


@pytest.mark.parametrize("sample", ["control/pb", "control/opt_pb"])
@pytest.mark.parametrize(
    ("index", "cause"),
    [(9, "'while'.*'sub_block' refers to block 9"), (-1, "block -1"), (0, "sub-block of itself")],
)
def test_a_wrong_block_index(sample, index, cause):
    model = editable(sample)
    sub_block = next(attribute(op, "sub_block") for op in ops(model.program) if op.type == "while")
    sub_block.i = sub_block.block_idx = index
    assert_refused(model, cause)


@pytest.mark.parametrize("field", ["idx", "parent_idx", "forward_block_idx"])
def test_a_block_that_misplaces_itself(field):
    model = editable("control/pb")
    setattr(model.program.blocks[2], field, 7)
    assert_refused(model, "block 2 .* block 7")


@pytest.mark.parametrize("index", [0, -1])
def test_an_input_or_output_beyond_the_last(index):
    model = editable("tinyconv/opt_pb")
    attribute(model.program.blocks[0].ops[index], "col").i = 1
    assert_refused(model, "'col' must be an INT from 0 to 0")

import json

import pytest

from bakein.core.files import Files
from bakein.core.tensors.formats.paddle.program import AttrType
from bakein.tasks.views import model as view
from model_support import PADDLE, SAMPLES, Memory, editable, encode, expected, new_attribute

pytestmark = pytest.mark.one_case_on_windows

FILES = Files(str(PADDLE))


@pytest.mark.parametrize("sample", SAMPLES)
def test_every_sample_is_shown(sample):
    assert view.recognises(FILES, sample)
    facts, text = view.as_json(FILES, sample), view.as_text(FILES, sample)
    assert [port["name"] for port in facts["inputs"]] == [
        given["name"] for given in expected(sample).get("inputs", [])
    ]
    assert all(name in text for name in [*facts["op_counts"], facts["tensors"][0]["name"]])


def test_the_text_has_the_target_the_ends_and_the_ops(project):
    text = project.bakein("inspect", PADDLE / "tinyconv/meta2_arm.nb").stdout
    lines = [line.split() for line in text.splitlines()]
    assert text.startswith("Paddle model, nb, Paddle-Lite v2.13-rc, optimised for arm\n")
    assert ["input", "image", "float32", "?x3x8x8"] in lines
    assert ["conv2d", "2"] in lines


def test_json_has_the_tensors_and_the_whole_program(project):
    facts = json.loads(project.bakein("inspect", PADDLE / "alltypes/pb", "--json").stdout)
    recorded = expected("alltypes")["programs"]["pb"]
    assert facts["tensors"] == recorded["tensors"]
    assert facts["program"]["blocks"][0]["ops"] == recorded["blocks"][0]["ops"]
    assert (facts["optimised"], facts["targets"]) == (False, [])


def test_odd_values_are_still_json_and_odd_names_cannot_steer_the_terminal():
    model = editable("tinyconv/opt_pb")
    op = model.program.blocks[0].ops[1]
    op.type = "\x1b[2J"
    op.attrs.append(new_attribute("limit", AttrType.FLOATS, [float("-inf"), float("nan")]))
    files = Memory(encode(model, "nb"))
    assert '["-inf", "nan"]' in json.dumps(view.as_json(files, "m.nb"), allow_nan=False)
    assert "\x1b" not in view.as_text(files, "m.nb")

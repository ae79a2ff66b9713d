import json

import numpy as np
import pytest

from bakein.core.tensors.formats import safetensors
from weights_support import assert_holds, refusal, safetensors_bytes

ENTRY = {"w": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]}}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.safetensors"


def test_white_space_may_come_before_the_header(path):
    path.write_bytes(safetensors_bytes(" \t\r\n" * 100 + json.dumps(ENTRY), b"\7"))
    assert_holds(path, {"w": np.uint8([7])})


def test_too_many_values_are_refused_before_they_are_parsed(path, monkeypatch):
    monkeypatch.setattr(safetensors, "MAX_VALUES", 1000)
    path.write_bytes(safetensors_bytes('{"a":[' + "[]," * 600 + "never parsed"))
    assert "over 1,000 JSON values" in refusal(path)


def test_marks_inside_strings_do_not_count_as_values(path, monkeypatch):
    monkeypatch.setattr(safetensors, "MAX_VALUES", 1000)
    metadata = {"__metadata__": {"vocabulary": json.dumps([["\\"]] * 2000)}}
    path.write_bytes(safetensors_bytes(metadata | ENTRY, b"\7"))
    assert_holds(path, {"w": np.uint8([7])})

import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.prepare.options import Preparation
from bakein.core.prepare.steps import prepare
from bakein.core.tensors.arrays import to_numpy

ONES = np.ones((2, 2), "f4")


@pytest.fixture
def prepared(tmp_path):
    def run(arrays, **keys):
        save_file(arrays, tmp_path / "w.safetensors")
        tensors, *remarks = prepare(Files(str(tmp_path)), Preparation(source=("w.*",), **keys))
        return {tensor.name: to_numpy(tensor) for tensor in tensors}, *remarks

    return run


def test_the_longest_prefix_is_replaced_once(prepared):
    rename = {"a.": "b.", "a.x.": "", "b.": "a.", "typo": "t"}
    arrays = {name: np.int8([i]) for i, name in enumerate(["a.w", "a.x.w", "b.w", "c.a.w"])}
    found, warnings, _ = prepared(arrays, rename=rename)
    assert {name: a[0] for name, a in found.items()} == {"b.w": 0, "w": 1, "a.w": 2, "c.a.w": 3}
    assert warnings == ["rename: no tensor's name starts with 'typo'"]


def test_the_steps_run_in_order(prepared, tmp_path):
    (tmp_path / "t.py").write_text("def f(t): return {'new': t['w'] * 255e-7, 'b': t['b']}")
    found, _, reports = prepared(
        {"m.w": ONES * 10, "m.b": ONES, "other": ONES},
        include=("m.*",),
        rename={"m.": ""},
        transform="t.py:f",
        quantise=("new",),
        dtype="float16",
    )
    types = {name: array.dtype.name for name, array in found.items()}
    assert types == {"new": "int8", "new.scale": "float32", "b": "float16"}
    assert found["new.scale"].tolist() == pytest.approx([2e-6, 2e-6])
    assert reports == ["quantised 1 tensor; the worst error is 1e-06, in 'new'"]


def test_quantise_leaves_integers_vectors_and_scales_alone(prepared):
    arrays = {"w": ONES, "q": np.int8([[1]]), "q.scale": ONES, "v": ONES[0]}
    found, *_ = prepared(arrays, quantise=("*",))
    assert found.keys() == {*arrays, "w.scale"}


@pytest.mark.parametrize(
    ("scale", "beside", "dtype", "kept"),
    [
        ("w.scale", "w", "i1", True),
        ("w_scale_inv", "w", ml_dtypes.float8_e4m3fn, True),
        ("fc.scale", "fc.zero_point", "i8", True),
        ("fc.input_scale", "fc.weight", ml_dtypes.float8_e4m3fn, True),
        ("fc.weight_scale_2", "fc.weight_packed", "u1", True),
        ("fc.scales", "fc.qweight", "i4", True),
        ("fc.SCB", "fc.weight", "i1", True),
        ("fc.weight.absmax", "fc.weight", "u1", True),
        ("attention.k_scale", "other", "f4", True),
        ("scaler.bias", "scaler.weight", "i1", False),
        ("norm.scale", "norm.bias", "f4", False),
    ],
)
def test_a_scale_is_known_by_its_name_and_is_not_cast(prepared, scale, beside, dtype, kept):
    arrays = {scale: np.float32([2e-8]), beside: np.ones(1, dtype)}
    found, *_ = prepared(arrays, include=(scale,), rename={scale: "s"}, dtype="float16")
    assert found["s"].tolist() == [np.float32(2e-8) if kept else 0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"rename": {"a": "b"}}, "'a' and 'b' would both be named 'b'"),
        ({"rename": {"a": ""}}, "'a' would have an empty name"),
        ({"quantise": ("*.wieght",)}, "matches no float tensor"),
        ({"quantise": ("a",)}, "there is a tensor 'a.scale' already"),
        ({"transform": "t.py"}, "must name a file and a function"),
        ({"transform": "lost.py:f"}, "lost.py: "),
    ],
)
def test_a_mistake_is_explained(prepared, keys, message):
    with pytest.raises(UserError, match=message):
        prepared({"a": ONES, "b": ONES, "a.scale": ONES}, **keys)

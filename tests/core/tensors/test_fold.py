import ml_dtypes
import numpy as np
import pytest

from bakein.core.errors import UserError
from bakein.core.tensors.fold import fold_batch_norm
from support import FIXTURES

UNFOLDED = dict(np.load(FIXTURES / "prepare/unfolded.npz"))


def test_folding_gives_pytorchs_layers():
    folded = fold_batch_norm(UNFOLDED, {name: f"{name}_norm" for name in ("conv", "plain", "fc")})
    folded = fold_batch_norm(folded, {"up": "up_norm"}, eps=0.1, axis=1)
    expected = dict(np.load(FIXTURES / "prepare/folded.npz"))
    assert folded.keys() == expected.keys()
    for name, array in expected.items():
        np.testing.assert_allclose(folded[name], array, rtol=1e-6, atol=1e-6, strict=True)


def test_other_tensors_are_passed_through_and_types_are_kept():
    narrow = {name: array.astype(ml_dtypes.bfloat16) for name, array in UNFOLDED.items()}
    folded = fold_batch_norm(narrow, {"fc": "fc_norm"})
    assert folded["conv.weight"] is narrow["conv.weight"]
    assert folded["fc.weight"].dtype == folded["fc.bias"].dtype == ml_dtypes.bfloat16


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ({"cnov": "conv_norm"}, "did you mean 'conv.weight'"),
        ({"conv": "fc"}, "no tensor 'fc.running_mean'"),
        ({"up": "up_norm"}, "the norm has 4 channels, but axis 0"),
        ({"whole": "fc_norm"}, "fold it before it is quantised"),
    ],
)
def test_a_wrong_pair_is_refused(pairs, message):
    with pytest.raises(UserError, match=message):
        fold_batch_norm({**UNFOLDED, "whole.weight": np.ones((4, 2), "i1")}, pairs)

from itertools import pairwise

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.tensors.arrays import from_numpy, to_numpy
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.quantise import quantise
from bakein.core.tensors.tensor import Tensor
from support import FIXTURES
from weights_support import bits

WEIGHTS = dict(np.load(FIXTURES / "prepare/weights.npz"))
PYTORCH = dict(np.load(FIXTURES / "prepare/quantised.npz"))


def results(tensor):
    values, scale, _ = quantise(tensor)
    return bits(to_numpy(values)), bits(to_numpy(scale))


@pytest.mark.parametrize("name", WEIGHTS)
def test_values_and_scales_are_pytorchs_bit_for_bit(name):
    expected = bits(PYTORCH[name]), bits(PYTORCH[f"{name}.scale"])
    assert results(from_numpy(name, WEIGHTS[name])) == expected


@pytest.mark.parametrize("name", WEIGHTS)
def test_the_error_is_the_one_that_is_measured(name):
    values, scale, error = quantise(from_numpy(name, WEIGHTS[name]))
    restored = to_numpy(values).T * to_numpy(scale).astype(np.float64)
    assert error == pytest.approx(abs(restored.T - WEIGHTS[name]).max(), rel=1e-4)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, WEIGHTS["conv"].size)))
def test_it_does_not_matter_where_the_pieces_end(cuts):
    flat = WEIGHTS["conv"].ravel()
    pieces = [flat[a:b].tobytes() for a, b in pairwise([0, *sorted(cuts), flat.size])]
    tensor = Tensor("conv", DTYPES["float32"], WEIGHTS["conv"].shape, lambda: pieces)
    assert results(tensor) == (bits(PYTORCH["conv"]), bits(PYTORCH["conv.scale"]))


def test_a_narrow_float_gives_what_its_float32_does():
    narrow = WEIGHTS["conv"].astype(ml_dtypes.bfloat16)
    assert results(from_numpy("w", narrow)) == results(from_numpy("w", narrow.astype("f4")))


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_a_value_that_is_not_finite_is_refused(value):
    with pytest.raises(UserError, match=r"'w' has a value that is not a finite float32.* index 1 "):
        quantise(from_numpy("w", np.array([[1, 2], [3, value]])))


def test_empty_rows_are_refused_however_many_there_are():
    with pytest.raises(UserError, match="'w' is empty"):
        quantise(Tensor.of("w", DTYPES["float32"], (1 << 40, 0), b""))

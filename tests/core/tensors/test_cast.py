import ml_dtypes
import numpy as np
import pytest

from bakein.core.errors import UserError
from bakein.core.tensors.arrays import from_numpy, numpy_dtype, to_numpy
from bakein.core.tensors.cast import OutOfRangeError, cast, narrow
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.tensor import Tensor
from weights_support import bits, noise

NARROW = ["float16", "bfloat16", *(f"float8_e{x}" for x in ("4m3fn", "4m3fnuz", "5m2", "5m2fnuz"))]


def ladder(name):
    """Every finite value from zero up, as float64; a value's position is its bit pattern."""
    dtype = numpy_dtype(DTYPES[name])
    with np.errstate(invalid="ignore"):
        values = np.arange(256**dtype.itemsize // 2, dtype=f"u{dtype.itemsize}").view(dtype)
        return values[np.isfinite(values)].astype(np.float64)


def patterns(values, name):
    result = narrow(values, DTYPES[name])
    return result.view(f"u{result.itemsize}").tolist()


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("source", [np.float32, np.float64])
def test_every_tie_goes_to_even_and_its_neighbours_to_the_nearest(name, source):
    values = ladder(name)
    ties, below = ((values[:-1] + values[1:]) / 2).astype(source), np.arange(len(values) - 1)
    assert patterns(values.astype(source), name) == list(range(len(values)))
    assert patterns(ties, name) == (below + below % 2).tolist()
    assert patterns(np.nextafter(ties, source(0)), name) == below.tolist()
    assert patterns(np.nextafter(ties, source(np.inf)), name) == (below + 1).tolist()
    negated = narrow(-np.nextafter(ties, source(np.inf)), DTYPES[name])
    assert np.array_equal(negated.astype(np.float64), -values[1:])


@pytest.mark.parametrize("name", NARROW)
def test_overflow_starts_where_rounding_would_pass_the_greatest_value(name):
    *_, second, greatest = ladder(name)
    edge = greatest + (greatest - second) / 2
    assert float(narrow(np.nextafter([edge], 0), DTYPES[name])[0]) == greatest
    for value in (np.nextafter(edge, np.inf), -1e300):
        with pytest.raises(OutOfRangeError) as caught:
            narrow(np.array([0, value]), DTYPES[name])
        assert caught.value.index == 1


@pytest.mark.parametrize("name", [*NARROW, "float32"])
def test_nan_stays_nan_and_infinity_stays_or_is_an_error(name):
    signalling = np.uint64([0x7FF0000000000001]).view(np.float64)
    assert np.isnan(narrow(signalling, DTYPES[name])).all()
    if "fn" in name:
        with pytest.raises(OutOfRangeError, match="-inf is out of range"):
            narrow(np.array([-np.inf]), DTYPES[name])
    else:
        assert float(narrow(np.array([-np.inf]), DTYPES[name])[0]) == -np.inf


def test_a_signalling_nan_becomes_the_same_quiet_one_on_every_processor():
    assert patterns(np.uint32([0xFF802000]).view(np.float32), "float16") == [0xFE01]


@pytest.mark.parametrize("name", NARROW)
def test_widening_is_exact(name):
    tensor = from_numpy("w", ladder(name).astype(numpy_dtype(DTYPES[name])))
    assert bits(to_numpy(cast(tensor, DTYPES["float64"]))) == bits(ladder(name))


@pytest.mark.parametrize("dtype", ["i4", "b1", "c8", "f2", ml_dtypes.float4_e2m1fn])
def test_only_other_floats_are_cast(dtype):
    tensor = from_numpy("w", noise(dtype))
    assert cast(tensor, DTYPES["float16"]) is tensor


def test_overflow_names_the_tensor_and_the_element():
    values = np.zeros(400_000, np.float32)
    values[300_000] = 70_000
    with pytest.raises(UserError, match="'w', element 300000: 70000 is out of range for float16"):
        cast(from_numpy("w", values), DTYPES["float16"]).data()


@pytest.mark.parametrize("name", ["int8", "float8_e8m0fnu"])
def test_a_type_that_cannot_stand_for_weights_is_no_target(name):
    with pytest.raises(UserError, match=f"cannot cast to {name}; choose from float16"):
        cast(from_numpy("w", np.ones(1)), DTYPES[name])


def test_the_short_cut_to_bfloat16_agrees_with_ml_dtypes():
    tops = np.arange(0x7F00, dtype=np.uint32) << 16
    near_ties = tops[:, None] | np.uint32([0, 0x7FFF, 0x8000, 0x8001, 0xFFFF])
    for values in (
        near_ties.view(np.float32).astype(np.float64),
        near_ties.view(np.float32),
        -near_ties.view(np.float32),
    ):
        found = to_numpy(cast(from_numpy("w", values), DTYPES["bfloat16"]))
        assert bits(found) == bits(values.astype(ml_dtypes.bfloat16))


def test_a_quantisation_scale_is_not_cast():
    scale = Tensor.of(
        "w.scale", DTYPES["float32"], [1], np.float32(2.1e-8).tobytes(), is_scale=True
    )
    assert cast(scale, DTYPES["float16"]) is scale

"""A damaged Keras file gives whole tensors or an error, though HDF5's own code reads it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from checkpoint_support import CHECKPOINTS, assert_survives


@pytest.mark.parametrize("name", ["keras2.h5", "keras3-types.weights.h5", "keras3.keras"])
@settings(max_examples=settings().max_examples // 10)  # each starts a process
@given(edits=st.lists(st.tuples(st.integers(0, 1 << 16), st.integers(0, 255)), max_size=4))
def test_any_damage(tmp_path_factory, name, edits):
    data = bytearray((CHECKPOINTS / name).read_bytes())
    places = [place for place, byte in enumerate(data) if byte]  # most of the rest is padding
    for number, byte in edits:
        data[places[number % len(places)]] = byte
    (path := tmp_path_factory.mktemp("keras") / name).write_bytes(data)
    assert_survives(path)

import struct

import flatbuffers
from hypothesis import given, settings
from hypothesis import strategies as st

from bakein.core.binary.flatbuffer import view
from bakein.core.binary.flatbuffer_writer import write
from bakein.core.binary.schema import parse_schema

SCHEMA = parse_schema(
    {
        "Tree": "flag bool; 2 big int64; name string; leaves *Leaf; next int32=-1; words *string",
        "Leaf": "small uint8; sizes *double; data view",
    }
)
LEAVES = st.fixed_dictionaries(
    {
        "small": st.integers(0, 255),
        "sizes": st.lists(st.floats(allow_nan=False), max_size=3).map(tuple),
        "data": st.binary(max_size=9),
    }
)
TREES = st.fixed_dictionaries(
    {
        "flag": st.booleans(),
        "big": st.integers(-(2**63), 2**63 - 1),
        "name": st.text(max_size=9),
        "leaves": st.lists(LEAVES, max_size=3),
        "words": st.lists(st.text(max_size=3), max_size=3),
    }
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(TREES)
def test_what_is_written_reads_back_here_and_in_the_library_and_is_aligned(tree):
    data = b"".join(write(SCHEMA, "Tree", tree))
    assert view(SCHEMA, "Tree", data).record() == tree | {"next": -1}

    top = flatbuffers.Table(data, struct.unpack_from("<I", data)[0])
    big, name, leaves = (top.Offset(4 + 2 * slot) for slot in (2, 3, 4))
    assert (top.Pos + big) % 8 == 0
    assert top.Get(flatbuffers.number_types.Int64Flags, top.Pos + big) == tree["big"]
    assert top.String(top.Pos + name).decode() == tree["name"]
    assert data[top.Vector(name) + top.VectorLen(name)] == 0
    for index, expected in enumerate(tree["leaves"]):
        leaf = flatbuffers.Table(data, top.Indirect(top.Vector(leaves) + 4 * index))
        assert leaf.Pos % 4 == leaf.Vector(leaf.Offset(6)) % 8 == 0
        assert leaf.String(leaf.Pos + leaf.Offset(8)) == expected["data"]

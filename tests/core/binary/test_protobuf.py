import pytest

from bakein.core.binary.protobuf import message_classes, parse
from bakein.core.errors import UserError

Tree = message_classes(
    {
        "Tree": "1 id !int32; 2 leaves *Leaf; 3 name string; 4 next int32=-1",
        "Leaf": "1 sizes *int64",
    }
)["Tree"]


def test_a_row_gives_numbers_defaults_and_nested_messages():
    tree = parse(Tree, memoryview(b"\x08\x07\x12\x04\x08\x01\x08\x02"), "a tree")
    assert (tree.id, tree.next, list(tree.leaves[0].sizes)) == (7, -1, [1, 2])


def test_packed_numbers_are_read_too():
    assert list(parse(Tree, b"\x08\x07\x12\x04\x0a\x02\x01\x02", "a tree").leaves[0].sizes) == [
        1,
        2,
    ]


def test_unknown_fields_are_kept():
    data = b"\x08\x07\x4a\x03abc"
    assert parse(Tree, data, "a tree").SerializeToString() == data


@pytest.mark.parametrize("data", [b"", b"\x08", b"\x08\x07\x12\x09", b"\x08\x07\x1a\x01\xff"])
def test_damage_is_the_users_error(data):
    with pytest.raises(UserError, match="is not a tree"):
        parse(Tree, data, "a tree")

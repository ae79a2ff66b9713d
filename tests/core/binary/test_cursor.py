import struct

import pytest

from bakein.core.binary.cursor import Cursor
from bakein.core.errors import UserError


@pytest.mark.parametrize("order", "<>")
def test_values_are_read_in_turn(order):
    data = struct.pack(f"{order}H2iI2sB1sB2s", 7, -1, 2, 2, "é".encode(), 1, b"a", 2, b"bc")
    cursor = Cursor(data, order)
    assert (cursor.number("H"), cursor.numbers("i", 2), cursor.text("I")) == (7, (-1, 2), "é")
    with pytest.raises(UserError, match="5 bytes follow the name"):
        cursor.expect_end("the name")
    cursor.skip_sized("B", 2)
    assert (cursor.remaining, cursor.since(0)) == (0, data)


@pytest.mark.parametrize(
    "read",
    [
        lambda cursor: cursor.take(9),
        lambda cursor: cursor.sized("i"),  # negative
        lambda cursor: cursor.numbers("Q", 1 << 62),
        lambda cursor: cursor.skip_sized("Q", 1 << 62),
    ],
)
def test_reading_out_of_bounds_is_the_users_error(read):
    with pytest.raises(UserError, match="cut short or damaged at byte"):
        read(Cursor(b"\xff" * 8))

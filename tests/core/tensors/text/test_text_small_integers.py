from itertools import product

import pytest

from bakein.core.tensors.text.small_integers import look_up
from bakein.core.tensors.text.tokens import Block


@pytest.mark.parametrize(("least", "most"), [(-128, 255), (-128, 127), (0, 255), (-8, 7), (0, 1)])
@pytest.mark.parametrize("gap", [" ", ", ", "][", "\r\n"])
def test_every_value_in_range_is_found(least, most, gap):
    values = [*range(least, most + 1), *range(most, least - 1, -1)]
    found = look_up(Block(gap.join(map(str, values)).encode(), 0), least, most)
    assert found.tolist() == [value % 256 for value in values]


def test_every_other_token_is_left_to_the_parser():
    plain = {str(value) for value in range(-128, 256)}
    for length in range(1, 6):
        for token in map("".join, product("019-=a", repeat=length)):
            found = look_up(Block(f"1 {token}".encode(), 0), -128, 255)
            assert (found is not None) == (token in plain), token

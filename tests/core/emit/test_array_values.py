"""Every encoding gives back every bit."""

import json
import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from arrays_support import (
    ENCODINGS,
    assert_comes_back,
    bake,
    edge_tensors,
    noise,
    tensor,
    texts,
)
from bakein.core.chunks import blocks
from bakein.core.emit.arrays import Array, dtype_tag
from bakein.core.emit.encodings.literal import literal_initialiser
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.tensor import Tensor
from support import FIXTURES

NUMBERS = [name for name in DTYPES if re.fullmatch(r"u?int(8|16|32|64)|float(32|64)", name)]
TVM_CASES = json.loads((FIXTURES / "c-arrays" / "cases.json").read_text())


def from_case(case):
    dtype, data = DTYPES[case["dtype"]], bytes.fromhex(case["bytes_hex"])
    count = len(data) * dtype.block_elements // dtype.block_bytes
    return Tensor.of(case["name"], dtype, [count], data)


def literal(item):
    member, rows = literal_initialiser(Array.of(item, "net", "w"))
    return member, b"".join(rows).decode()


def numbers(text):
    words = text.replace(",", " ").split()
    if "p" in text:
        return [float.fromhex(word.removesuffix("f")) for word in words]
    return [int(word.rstrip("UL"), 16) for word in words]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_type_and_edge_value_comes_back_bit_for_bit(project, encoding):
    tensors = [*edge_tensors(), *map(from_case, TVM_CASES)]
    tensors += [noise(f"noise.{name}", name, 256) for name in DTYPES]
    bake(project, tensors, encoding)
    assert_comes_back(project, tensors, compiler=ENCODINGS[encoding])


@pytest.mark.parametrize("encoding", ["string", "literal"])
def test_sizes_around_rows_and_blocks_come_back(project, encoding):
    sizes = [1, 3999, 4000, 4001, 8000, 128_000, 128_001, 132_000]
    tensors = [noise(str(size), "int8", size) for size in sizes]
    bake(project, tensors, encoding)
    assert_comes_back(project, tensors)


@pytest.mark.parametrize("case", TVM_CASES, ids=lambda case: case["name"])
def test_literals_have_the_values_that_tvm_prints(case):
    member, text = literal(from_case(case))
    if member == "bits":
        assert re.search("minimum|NaN", case["name"])
    elif case["tvm"] is not None:
        assert numbers(text) == numbers(case["tvm"])


@given(st.sampled_from(NUMBERS), st.binary(min_size=8, max_size=400))
def test_literals_spell_any_bits_in_power_of_two_rows_within_80_columns(dtype, data):
    values = np.frombuffer(data[: len(data) // 8 * 8], dtype)
    member, text = literal(Tensor.of("w", DTYPES[dtype], values.shape, values.tobytes()))
    spelled = np.array(numbers(text), dtype if member == "values" else f"u{values.itemsize}")
    assert spelled.tobytes() == values.tobytes()
    *full, last = lines = text.splitlines()
    assert all(len(line) <= 80 and line == line.rstrip() for line in lines)
    assert all(line.count(",").bit_count() == 1 and len(line) >= len(last) for line in full)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_text_does_not_depend_on_how_the_bytes_are_cut_into_pieces(encoding):
    whole = tensor("w", np.random.default_rng(0).normal(size=70_001))
    data = whole.data()
    cuts = [0, 4, 4, 4004, 200_000, len(data)]
    pieces = [data[start:end] for start, end in pairwise(cuts)]
    cut = Tensor("w", whole.dtype, whole.shape, lambda: pieces)
    assert texts([cut], encoding) == texts([whole], encoding)


def test_an_array_that_is_formatted_on_a_second_thread_has_the_same_text(monkeypatch):
    tensors = [noise("w", "int32", 500_000)]
    alone = texts(tensors, "literal")
    monkeypatch.setattr("bakein.core.emit.encodings.c_source._SECOND_THREAD_FROM", 1)
    assert texts(tensors, "literal") == alone


@given(st.lists(st.binary(max_size=20)), st.integers(1, 12))
def test_blocks_hold_the_same_bytes_at_one_size(pieces, size):
    data = b"".join(pieces)
    expected = [data[start : start + size] for start in range(0, len(data), size)]
    assert list(map(bytes, blocks(pieces, size))) == expected


def test_auto_spells_small_tensors_as_numbers_and_large_ones_as_strings():
    text = texts([tensor("small", [1.5] * 256), tensor("large", [1.5] * 257)])["net_shard0.c"]
    assert text.count(b"+0x1.800000p+000f") == 256
    assert text.count(rb"\000\000\300\077") == 257


def test_no_string_or_line_passes_the_limits_of_c99_or_msvc():
    for text in texts([noise("é" * 500, "uint8", 70_000)], "string").values():
        assert max(map(len, text.splitlines())) < 16_380
        assert max(map(len, re.findall(rb"\w+", text))) <= 247
        assert not re.search(rb'"\s+"', text)  # none is joined to the next
        for string in re.findall(rb'"(.*?)"', text):
            assert len(re.sub(rb"\\...", b".", string)) <= 4095


def test_dtype_tags_are_distinct_and_stay_as_they_are():
    assert len({dtype_tag(dtype) for dtype in DTYPES.values()}) == len(DTYPES)
    assert len({name.upper() for name in DTYPES}) == len(DTYPES)
    assert [dtype_tag(DTYPES[name]) for name in ("float32", "int8")] == [27974, 1491]

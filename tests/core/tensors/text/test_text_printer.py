import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.tensors.arrays import from_numpy, to_numpy
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.tensor import Tensor
from bakein.core.tensors.text.header import TYPES
from bakein.core.tensors.text.printer import Style, format_tensor, write
from bakein.core.tensors.text.reader import parse, read
from support import doc_blocks

NAMES = sorted({element.dtype.name for element in TYPES.values()})


def any_bits(dtype, shape):
    """Random bit patterns, which for floats take in subnormals and NaNs of every kind."""
    count = int(np.prod(shape))
    bits = np.random.default_rng(2).integers(2, size=count * dtype.nbytes(8), dtype=np.uint8)
    data = bits[:count] if dtype.name == "bool" else np.packbits(bits, bitorder="little")
    return Tensor.of("t", dtype, shape, data.tobytes())


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3), (2,), (3, 1, 5), (3, 4), (7, 3000, 2, 1)])
@pytest.mark.parametrize("name", NAMES)
def test_every_dtype_reads_back_bit_for_bit(name, shape):
    tensor = any_bits(DTYPES[name], shape)
    back = parse(format_tensor(tensor))
    assert (back.dtype, back.shape, bytes(back.data())) == (tensor.dtype, shape, tensor.data())


@pytest.mark.parametrize("name", [n for n in NAMES if "float16" in n or "float8" in n])
def test_every_value_of_a_narrow_float_reads_back(name):
    dtype = DTYPES[name]
    patterns = np.arange(256**dtype.block_bytes).astype(dtype.storage)
    tensor = Tensor.of("t", dtype, patterns.shape, patterns.tobytes())
    assert parse(format_tensor(tensor)).data() == tensor.data()


def test_floats_have_the_fewest_digits_and_nans_keep_their_bits():
    text = "9xf32=0.1 -0 16777216 0.00001 1e-7 1e+20 -inf -nan(0x5) nan(s0x1)"
    assert format_tensor(parse(text)) == text
    assert parse(text).data()[-8:].hex() == "0500c0ff0100807f"


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_six_digits_are_those_of_printf(dtype):
    random = np.random.default_rng(3)
    powers = 10.0 ** np.arange(-7, 8)
    ties = (random.integers(10**5, 10**6, 300) + 0.5)[:, None] * powers / 1e5
    near = powers[:, None] * [1, 0.9999994, 0.9999995, 0.9999996, 1 - 2**-53, 1 + 2**-52]
    spread = random.standard_normal((1000, 1)) * powers
    with np.errstate(over="ignore"):
        values = np.concatenate([ties, near, spread, [0.0, -0.0]], axis=None).astype(dtype)
    text = format_tensor(from_numpy("t", values), Style(six_digits=True))
    assert text.partition("=")[2].split() == [f"{value:G}" for value in values.tolist()]


@pytest.mark.parametrize(
    ("text", "dialect", "mode", "expected"),
    [
        ("2x1xf32=1 -2", "current", "signed", "2x1xi32=[1065353216][-1073741824]"),
        ("2x1xf32=1 -2", "2019", "unsigned", "2x1xu32=[1065353216][3221225472]"),
        ("2x1xf32=1 -2", "current", "hex", "2x1x*32=[0000803F][000000C0]"),
        ("2x1xf32=1 -2", "2019", "hex", "2x1x4=0000803f 000000c0"),
        ("i32=1065353216", "2019", "float", "f32=1"),
        ("bf16=1", "current", "float", "bf16=1"),
        ("bf16=1", "2019", "hex", "2=803f"),
        ("2xi1=0 1", "current", "unsigned", "2xui8=0 1"),
    ],
)
def test_a_mode_shows_the_same_bits_as_another_type(text, dialect, mode, expected):
    assert format_tensor(parse(text), Style(dialect, mode)) == expected
    assert parse(expected).data() == parse(text).data()


@pytest.mark.parametrize(
    ("name", "style", "message"),
    [
        ("float16", Style("2019"), "no type for float16; use the current dialect"),
        ("Q4_0", Style(mode="hex"), "no type for Q4_0; write another format"),
        ("int8", Style(mode="float"), "no float type of 8 bits"),
        ("complex128", Style("2019", "hex"), "no hex type of 128 bits"),
    ],
)
def test_a_type_that_would_be_lost_is_refused(name, style, message):
    with pytest.raises(UserError, match=f"tensor 't': .*{message}"):
        format_tensor(Tensor.of("t", DTYPES[name], (0,), b""), style)


def test_packed_integers_print_as_bytes_unless_a_mode_asks_for_numbers():
    tensor = parse("2x2xi4=1 2 3 -4")
    assert format_tensor(tensor) == "2x2xi4=[21][C3]"
    assert format_tensor(tensor, Style(mode="signed")) == "2x2xi4=[1 2][3 -4]"
    assert format_tensor(tensor, Style(mode="unsigned")) == "2x2xui4=[1 2][3 12]"


def test_spare_bits_beside_a_lone_packed_element_are_not_printed():
    assert format_tensor(Tensor.of("t", DTYPES["uint4"], (), b"\x12")) == "ui4=02"


def test_a_wrong_style_is_refused():
    with pytest.raises(UserError, match="did you mean 'signed'"):
        Style(mode="singed")
    with pytest.raises(UserError, match="negative"):
        Style(max_elements=-1)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=4), st.integers(0, 30), st.integers(1, 5))
def test_the_budget_cuts_rows_and_keeps_all_brackets(shape, budget, piece_size):
    array = np.arange(np.prod(shape), dtype=np.int8).reshape(shape)

    def plainly(part):
        if part.ndim > 1:
            return "".join(f"[{plainly(row)}]" for row in part)
        return " ".join(map(str, part[part < budget])) + "..." * bool((part >= budget).any())

    data = array.tobytes()
    pieces = [data[start : start + piece_size] for start in range(0, len(data), piece_size)]
    tensor = Tensor("t", DTYPES["int8"], array.shape, lambda: pieces)
    assert format_tensor(tensor, Style(max_elements=budget)).partition("=")[2] == plainly(array)


def test_rows_that_are_left_out_come_in_modest_pieces():
    pieces = list(write([parse("3x300000x1xi8=7")], Style(max_elements=1)))
    rows = b"[...]" * 300_000
    assert b"".join(pieces) == b"3x300000x1xi8=[[7]%b][%b][%b]\n" % (rows[5:], rows, rows)
    assert max(map(len, pieces)) < len(rows) / 2


def test_a_vast_tensor_with_no_elements_is_short():
    assert format_tensor(parse("100000000000x0xf32")) == "100000000000x0xf32="


@given(st.lists(st.text() | st.text('#:=@"\\ x1\n\r'), min_size=2, max_size=4, unique=True))
def test_any_names_read_back(tmp_path_factory, names):
    path = tmp_path_factory.getbasetemp() / "names.txt"
    path.write_bytes(b"".join(write([from_numpy(name, np.int8([1, 2])) for name in names])))
    assert [tensor.name for tensor in read(Files(), str(path))] == names


def test_only_a_lone_tensor_with_no_name_is_written_bare():
    assert b"".join(write([from_numpy("", np.int8([1, 2]))])) == b"2xi8=1 2\n"
    assert b"".join(write([from_numpy("a.b", np.int8([1, 2]))])) == b"a.b: 2xi8=1 2\n"


def test_the_manual_s_examples_hold(project):
    (sample,) = doc_blocks("docs/tensor-text.md", "text")
    path = project.write("golden.txt", sample)
    tensors = {tensor.name: to_numpy(tensor) for tensor in read(Files(), str(path))}
    assert tensors["kernel"].tolist() == [[1, 0, -1], [2, 0, -2], [1, 0, -1]]
    (program,) = doc_blocks("docs/tensor-text.md", "python")
    exec(program, {})

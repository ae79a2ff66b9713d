import math
from contextlib import suppress
from decimal import Decimal, localcontext

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.files import MAP_FROM, Files
from bakein.core.tensors.arrays import numpy_dtype, to_numpy
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.text import tokens
from bakein.core.tensors.text.floats import LAYOUTS
from bakein.core.tensors.text.header import TYPES
from bakein.core.tensors.text.reader import parse, read

SEVERAL = """\
# golden values: a=1, b=2 @ 3x
weights: 2x3xf32=   # rows follow
  [1 2 3]  # first: [
  [4 5 6]

dense/kernel:0: 2xi8 = [-1, 0x7f]
"a \\"b\\" #: é" : "2xui8=7 8"  # "quoted"
2x2xi16
i1=true
"""


@pytest.fixture
def read_text(project):
    def read_text(content, path="in.txt"):
        project.write(path, content)
        return {t.name: to_numpy(t).tolist() for t in read(Files(str(project.root)), path)}

    return read_text


@pytest.mark.parametrize(
    "saved",
    [
        SEVERAL,
        SEVERAL.rstrip(),
        "\ufeff" + SEVERAL,
        SEVERAL.replace("\n", "\r\n"),
        SEVERAL.replace("\n", "\r"),
        SEVERAL.replace("\n", " \t\n\n\t"),
    ],
    ids=["clean", "no last newline", "BOM", "CRLF", "CR", "spaced out"],
)
@pytest.mark.parametrize("block_bytes", [1, 7, tokens.BLOCK_BYTES])
def test_a_file_holds_several_tensors_however_it_was_saved(
    saved, block_bytes, read_text, monkeypatch
):
    monkeypatch.setattr(tokens, "BLOCK_BYTES", block_bytes)
    assert read_text(saved) == {
        "weights": [[1, 2, 3], [4, 5, 6]],
        "dense/kernel:0": [-1, 127],
        'a "b" #: é': [7, 8],
        "in_3": [[0, 0], [0, 0]],
        "in_4": True,
    }


def test_a_lone_tensor_is_named_after_its_file(read_text):
    assert read_text("2xi8=1 2", "data/bias.v2.txt") == {"bias.v2": [1, 2]}


def test_a_named_file_is_found_beside_the_text_and_read_through_files(project):
    class Recording(Files):
        def _load(self, path, map_from):
            seen.add(path)
            return super()._load(path, map_from)

    seen = set()
    project.write("data/raw 1.bin", b"\1\0\2\0")
    np.save(project.root / "w.npy", np.float32([[3]]))
    project.write("data/in.txt", "a: 2xi16=@raw 1.bin  # raw\r\nb: @../w.npy\n")
    tensors = read(Recording(str(project.root)), "data/in.txt")
    assert {t.name: to_numpy(t).tolist() for t in tensors} == {"a": [1, 2], "b": [[3]]}
    assert seen == {"data/in.txt", "data/raw 1.bin", "data/../w.npy"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2x2xi8=[[1 2][3 4]]", [[1, 2], [3, 4]]),
        ("2x2xi8=[1 2 3 4]", [[1, 2], [3, 4]]),
        ("2x1x2xi8=[1 2][3 4]", [[[1, 2]], [[3, 4]]]),
        ("2x2x2xi8=[1 2 3 4][5 6 7 8]", [[[1, 2], [3, 4]], [[5, 6], [7, 8]]]),
        ("2x2xi8=[[7]]", [[7, 7], [7, 7]]),
        ("i8=[7]", 7),
        ("0xi8=[]", []),
        ("2x0x3xi4=[][]", [[], []]),
        ("2x0x3xi8=[[],[]]", [[], []]),
        ("5xi1=0 1 TRUE false 01", [False, True, True, False, True]),
        ("3xi4=-8 7 15", [-8, 7, -1]),
        ("3xi4=-2", [-2, -2, -2]),
        ("2x2xui4=[21][43]", [[1, 2], [3, 4]]),
        ("2xui4=10 11", [10, 11]),
        ("2xui4=12", [2, 1]),
        ("ui4=12", 12),
        ("3xui4=0xc", [12, 12, 12]),
        ("5xui2=0 1 2 3 1", [0, 1, 2, 3, 1]),
        ("2xi64=0xFFFFFFFFFFFFFFFF -0x10", [-1, -16]),
        ("2xu8=010 -0", [10, 0]),
        ("2xi24=010203", [[1, 2, 3], [1, 2, 3]]),
        ("2x2=01 00 02 00", [1, 2]),
        ("5xf32=1. .5 +2 1E2 -0X.8P0", [1, 0.5, 2, 100, -0.5]),
    ],
)
def test_spellings(text, expected):
    assert to_numpy(parse(text)).tolist() == expected


@pytest.mark.parametrize("name", [name for name, dtype in DTYPES.items() if dtype.is_float])
def test_the_layout_of_each_float_is_that_of_ml_dtypes(name):
    info = ml_dtypes.finfo(numpy_dtype(DTYPES[name]))
    assert LAYOUTS[name] == (info.nmant, info.minexp)


def test_the_spare_bits_of_a_packed_last_byte_are_zero():
    assert parse("3xi4=-1").data() == parse("3xi4=FF FF").data() == b"\xff\x0f"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# nothing\n", "1:1: holds no tensor"),
        ("1\n2\n3\n", "1:1: a number is not a tensor"),
        ("1.5e+00 2.5e+00", "1:1: expected an element type; a tensor starts like"),
        ("bias = 2xf32=1", "or name: 2x3xf32="),
        ("2xf32 1 2", "1:7: expected '=' after 2xf32"),
        ("2xF32=1 2", "1:3: unknown element type 'F32'; did you mean 'f32'?"),
        ("02xf32=1 2", "1:1: '02' is not a dimension"),
        ("2x=1 2", "1:3: expected an element type"),
        ("é: 3xf32=1\n  2 oops", "2:5: 'oops' is not a number"),
        ("é: 2xf32=1 1.5f", "1:12: '1.5f' is not a number"),
        ("\ufeff2xf32=1 1_0", "1:9: '1_0' is not a number"),
        ("2xf32=1 \u22122", r"1:9: '\u2212' is not ASCII"),
        ("2xf32=1\0002", r"1:7: '1\x002' is not a number"),
        ("2x2xf32=[1 2][...]", "1:15: '...' marks elements that were left out"),
        ("2x2xi8=[1 2][3 4", "1:16: the brackets do not fit"),
        ("2x2xi8=[1 2]3 4", "1:13: the brackets do not fit"),
        ("3x1xi8=[[1 2 3]]", "the brackets do not fit"),
        ("2xi8=[[1]", "the brackets do not fit"),
        ("100000000000x0xi8=[]", "the brackets do not fit"),
        ("0xi8=1", "1:6: 0xi8 takes 0 values, but there are 1"),
        ("f16=65520", "'65520' is out of range for f16"),
        ("f64=1e309", "'1e309' is out of range for f64"),
        ("f64=0x1p1024", "'0x1p1024' is out of range for f64"),
        ("f8E4M3FN=inf", "'inf' is out of range"),
        ("f8E8M0FNU=0", "'0' is out of range"),
        ("f32=nan(0x400000)", "is not a NaN that f32 has"),
        ("f32=nan(s0x0)", "is not a NaN that f32 has"),
        ("si64=9223372036854775808", "is out of range"),
        ("ui64=18446744073709551616", "is out of range"),
        ("2xi8=1 -07", "1:8: '-07' starts with a zero"),
        ("i1=yes", "'yes' is not 0, 1, true or false"),
        ("2xsi4=1 8", "'8' is out of range for si4, which holds -8 to 7"),
        ("4xui4=12", "may be a number or a packed byte; for the number, write 0xc"),
        ("2x*16=0a0b 0c", "1:12: '0c' is not 4 hex digits"),
        ("2x2=12 34", "2x2 takes 4 bytes, but there are 2"),
        ("2x1=[01 02]", "1:5: 2x1 takes no brackets"),
        ("2x1=0 102", "1:5: '0' has an odd number of hex digits"),
        ('"2xi8=1 2', "1:1: this quote is never closed"),
        ('"2xi8=1" 2', "1:10: expected nothing after the closing quote"),
        ("a: i8=1\n\na: i8=2", "3:1: a second tensor is named 'a'"),
        ('"\\q": i8=1', "is not a name"),
        ("i8=1\nb: i8=@absent.bin", "2:1: absent.bin: No such file"),
        ("i8=@", "expected a file's name"),
        ("1x" * 33 + "i8", "more than 32 dimensions"),
        ("999999999x999999999xi8", "a shape of more than"),
        ("a: 3000000000xi8=1\nb: 3000000000xi8", "2:1: splats and zeros pass the limit"),
        ("f32=0." + "1" * 2000, "is over 2000 characters long"),
        ("2xf32=1 2".encode("utf-16"), "is not UTF-8 text"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_a_mistake_is_named_with_its_place(text, message, read_text):
    with pytest.raises(UserError, match=r"^in\.txt:") as caught:
        read_text(text)
    assert message in str(caught.value)


def test_a_mistake_deep_in_a_mapped_file_has_its_place(read_text):
    rows = MAP_FROM // 6
    with pytest.raises(UserError, match=rf"in\.txt:{rows + 1}:3: the brackets"):
        read_text(f"{rows}x2xi8=\n" + "[1 2]\n" * (rows - 1) + "[1][2]\n" + " " * 9)


def test_a_large_splat_takes_little_memory():
    pieces = list(parse("1000000001xf32=1.5").pieces())
    assert sum(map(len, pieces)) == 4_000_000_004
    assert len({id(piece) for piece in pieces}) == 2


@pytest.mark.parametrize("text", ["100001xf64", "100001x8=", "100001xf64=1"])
def test_splats_and_zeros_come_in_whole_elements(text):
    assert {len(piece) % 8 for piece in parse(text).pieces()} == {0}


def test_parse_wants_one_tensor():
    with pytest.raises(UserError, match="expected one tensor, but there are 2"):
        parse("i8=1\ni8=2")


@pytest.mark.parametrize(
    "name", [name for name, element in TYPES.items() if element.notation == "float"]
)
def test_text_at_and_just_beside_a_midpoint_is_rounded_once(name):
    dtype = TYPES[name].dtype
    unsigned = np.dtype(f"<u{dtype.block_bytes}")
    drawn = np.random.default_rng(1).integers(np.iinfo(unsigned).max // 2, size=600, dtype=unsigned)
    lower = np.concatenate([np.arange(127, dtype=unsigned), drawn])
    with np.errstate(invalid="ignore"):
        pairs = np.stack([lower, lower + 1], 1).view(numpy_dtype(dtype)).astype(np.float64)
    texts, expected = [], []
    with localcontext(prec=1200):
        for bits, (low, high) in zip(lower.tolist(), pairs.tolist(), strict=True):
            if math.isfinite(high) and math.isfinite(low):
                middle = (Decimal(low) + Decimal(high)) / 2
                hair = middle.scaleb(-30)
                texts += [middle - hair, middle, middle + hair]
                # With no mantissa to be even, a tie goes up.
                expected += [bits, bits + (1 if name == "f8E8M0FNU" else bits % 2), bits + 1]
    tensor = parse(f"{len(texts)}x{name}=" + " ".join(map(str, texts)))
    assert np.frombuffer(tensor.data(), unsigned).tolist() == expected


@pytest.mark.parametrize(
    ("text", "digits"),
    [
        ("f32=0x1.000001p0", "0000803f"),
        ("f32=-0x1.00000100000000000001p0", "010080bf"),
        ("f16=65519.99999999999999999999", "ff7b"),
        ("f32=7.038531e-26", "fd43ae15"),
    ],
)
def test_more_digits_than_float64_holds_still_count(text, digits):
    assert parse(text).data().hex() == digits


@given(st.text("0123456789" + "019.-+eE" * 2, min_size=1, max_size=30))
def test_a_decimal_means_what_it_does_to_python(token):
    try:
        expected = float(token)
    except ValueError:
        expected = math.inf
    if math.isinf(expected):
        with pytest.raises(UserError):
            parse(f"f64={token}")
    else:
        assert parse(f"f64={token}").data() == np.float64(expected).tobytes()


WORDS = [
    *TYPES,
    *'0123e-+.xxx==[],:@#"\\*é',
    *["12", "FF", "1.5", "1e", "...", "0x1p"],
    *["nan", "nan(0x1)", "inf", "true", "9" * 20, " ", " ", "\n", "\r", "\0", "2x", "0x", "a: "],
]
soup = st.lists(st.sampled_from(WORDS), max_size=12).map("".join)
headers = st.builds(
    "{}{}=".format, st.sampled_from(["", "0x", "2x", "3x1x"]), st.sampled_from([*TYPES])
)


@given(soup | st.tuples(headers, soup).map("".join))
def test_any_text_gives_a_whole_tensor_or_a_message(text):
    with suppress(UserError):
        tensor = parse(text)
        assert sum(map(len, tensor.pieces())) == tensor.nbytes
        assert not any(len(piece) % tensor.dtype.block_bytes for piece in tensor.pieces())

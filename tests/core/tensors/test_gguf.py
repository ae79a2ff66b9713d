import struct

import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Kind

from bakein.core.files import Files
from bakein.core.tensors.dtypes import GGML_BLOCKS
from bakein.core.tensors.formats import read_all
from weights_support import assert_holds, noise, read, refusal, save_gguf

ARRAYS = {code: noise(code, (2, 3, 5)) for code in ("f2", "f4", "f8", "i1", "i2", "i4", "i8")}


def metadata(writer):
    writer.add_token_list(["a", "é", ""])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_bool("flag", True)
    writer.add_float64("wide", 0.5)
    writer.add_custom_alignment(128)


@pytest.mark.parametrize("endian", gguf.GGUFEndian)
def test_shapes_are_row_major_and_bytes_little_endian(tmp_path, endian):
    assert_holds(save_gguf(tmp_path / "m.gguf", ARRAYS, metadata, endianess=endian), ARRAYS)


@pytest.mark.parametrize("name", [*sorted(GGML_BLOCKS.keys() - {"Q8_1", "Q2_0"}), "BF16"])
def test_quantised_blocks_stay_raw_and_are_tagged(tmp_path, name):
    elements, size = gguf.GGML_QUANT_SIZES[Kind[name]]
    blocks = noise("u1", (3, 2 * size))
    tensor = read(save_gguf(tmp_path / "m.gguf", {"w": (blocks, Kind[name])}))["w"]
    assert tensor.dtype.name == name.replace("BF16", "bfloat16")
    assert (tensor.shape, bytes(tensor.data())) == ((3, 2 * elements), blocks.tobytes())


def test_big_endian_blocks_are_refused_with_the_fix(tmp_path):
    blocks = {"w": (noise("u1", (1, 34)), Kind.Q8_0)}
    path = save_gguf(tmp_path / "m.gguf", blocks, endianess=gguf.GGUFEndian.BIG)
    assert "gguf-convert-endian" in refusal(path)


def test_the_first_part_of_a_split_stands_for_all_and_a_glob_reads_each_once(tmp_path):
    save_gguf(tmp_path / "m.gguf", ARRAYS, split_max_tensors=3)
    assert_holds(tmp_path / "m-00001-of-00003.gguf", ARRAYS)
    files = Files(str(tmp_path))
    assert [tensor.name for tensor in read_all(files, files.glob("*.gguf"))] == list(ARRAYS)
    (tmp_path / "m-00003-of-00003.gguf").unlink()
    assert "00003.gguf', which is missing" in refusal(tmp_path / "m-00001-of-00003.gguf")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data: b"GGML" + data[4:], "is not a GGUF file"),
        (lambda data: data[:4] + b"\1" + data[5:], "version 1"),
        (lambda data: data[:12] + b"\1" + data[13:], "more than 1,000,000 tensors"),
        (lambda data: data[:40], "header that is cut short"),
        (lambda data: data[:-1], "cut short or damaged: tensor 'w'"),
    ],
)
def test_damage_is_named(tmp_path, change, cause):
    path = save_gguf(tmp_path / "m.gguf", {"w": np.zeros(8, "f4")})
    path.write_bytes(change(path.read_bytes()))
    assert cause in refusal(path)


def save_with_type_number(path, number, shape, size):
    """Write two tensors of `size` bytes by hand, since gguf-py lags behind ggml's own types."""
    room = size + -size % 32
    header = struct.pack("<4sIQQ", b"GGUF", 3, 2, 0)
    for name, offset in ((b"a", 0), (b"b", room)):
        header += struct.pack("<Q1sI2QIQ", 1, name, 2, *shape[::-1], number, offset)
    body = noise("u1", (2, room))
    path.write_bytes(header + bytes(-len(header) % 32) + body.tobytes())
    return body[:, :size]


@pytest.mark.parametrize(
    ("number", "name", "size"), [(9, "Q8_1", 576), (42, "Q2_0", 144), (43, "float8_e4m3fn", 512)]
)
def test_types_have_the_sizes_of_ggmls_own_source(tmp_path, number, name, size):
    rows = save_with_type_number(tmp_path / "m.gguf", number, (2, 256), size)
    found = [(t.dtype.name, bytes(t.data())) for t in read(tmp_path / "m.gguf").values()]
    assert found == [(name, row.tobytes()) for row in rows]


def test_a_forks_other_layout_for_a_type_number_is_refused(tmp_path):
    save_with_type_number(tmp_path / "m.gguf", 43, (2, 256), 16 * 33)
    assert "from a fork of ggml: tensor 'a'" in refusal(tmp_path / "m.gguf")


@pytest.mark.parametrize("name", ["whole.gguf", "x-00001-of-00001.gguf", "x-00003-of-00003.gguf"])
@pytest.mark.parametrize("part", [1, 2])
def test_a_part_of_a_split_under_another_name_is_refused(tmp_path, part, name):
    save_gguf(tmp_path / "m.gguf", ARRAYS, split_max_tensors=3)
    path = (tmp_path / f"m-0000{part}-of-00003.gguf").rename(tmp_path / name)
    assert f"is part {part} of 3 of a split model" in refusal(path)

import io
import struct
import zipfile

import ml_dtypes
import numpy as np
import pytest

from bakein.core.errors import UserError
from bakein.core.tensors import arrays, scratch
from bakein.core.tensors.arrays import from_numpy, to_numpy
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.untyped import with_stated_dtype
from bakein.core.tensors.writers import write_tensors
from weights_support import assert_holds, bits, noise, read, refusal

CODES = ["b1", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
ARRAYS = {code: noise(code, (2, 3, 5)) for code in CODES}
ARRAYS |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "f4"), "a/é.npy": noise("u1", (7,))}


def stored(array, order, byte_order):
    swapped = array.byteswap().view(array.dtype.newbyteorder()) if byte_order == ">" else array
    return np.asarray(swapped, order=order)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
class TestTransposedAndBigEndianArraysGiveLogicalValuesInRowMajorOrder:
    def test_in_a_npy(self, tmp_path, order, byte_order):
        for array in ARRAYS.values():
            np.save(tmp_path / "w.npy", stored(array, order, byte_order))
            assert_holds(tmp_path / "w.npy", {"w": array})

    @pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
    def test_in_a_npz(self, tmp_path, order, byte_order, save):
        save(tmp_path / "w.npz", **{k: stored(v, order, byte_order) for k, v in ARRAYS.items()})
        assert_holds(tmp_path / "w.npz", ARRAYS)

    @pytest.mark.parametrize("shape", [(700, 500), (2, 3, 60_000), (180_000, 2)])
    def test_in_many_pieces(self, tmp_path, monkeypatch, order, byte_order, shape):
        monkeypatch.setattr(arrays, "_REORDERED", 400_000)
        monkeypatch.setattr(scratch, "MAX_IN_MEMORY", 400_000)
        array = noise("f4", shape)
        np.savez_compressed(tmp_path / "w.npz", w=stored(array, order, byte_order))
        assert len(list(read(tmp_path / "w.npz")["w"].pieces())) > 1
        assert_holds(tmp_path / "w.npz", {"w": array})


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_the_format_is_read(tmp_path, version):
    (tmp_path / "w.NPY").write_bytes(npy_bytes(noise("f4"), version))
    assert_holds(tmp_path / "w.NPY", {"w": noise("f4")})


def test_a_header_from_python_2_is_read(tmp_path):
    (tmp_path / "w.npy").write_bytes(npy_bytes(noise("f4")).replace(b"4), }  ", b"4L,), }"))
    assert_holds(tmp_path / "w.npy", {"w": noise("f4")})


def test_numpy_reads_what_we_write(tmp_path):
    write_tensors(str(tmp_path / "w.npz"), [from_numpy(*item) for item in ARRAYS.items()])
    with np.load(tmp_path / "w.npz") as found:
        assert [(k, bits(v)) for k, v in found.items()] == [(k, bits(v)) for k, v in ARRAYS.items()]
    for array in ARRAYS.values():
        write_tensors(str(tmp_path / "w.npy"), [from_numpy("w", array)])
        assert bits(np.load(tmp_path / "w.npy")) == bits(array)


def test_an_archive_holds_no_date_and_no_trace_of_the_system(tmp_path):
    write_tensors(str(tmp_path / "w.npz"), [from_numpy("w", noise("f4"))])
    with zipfile.ZipFile(tmp_path / "w.npz") as archive:
        assert [(m.date_time[0], m.create_system) for m in archive.filelist] == [(1980, 3)]


def test_a_members_size_stands_before_its_data_for_readers_that_go_front_to_back(tmp_path):
    write_tensors(str(tmp_path / "w.npz"), [from_numpy("w", noise("f4"))])
    assert struct.unpack_from("<6xH14xI", (tmp_path / "w.npz").read_bytes()) == (0, 128 + 48)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"1 2 3", "is not a .npy file"),
        (npy_bytes(noise("f4"))[:40], "cut short"),
        (npy_bytes(noise("f4"))[:-1], "has 47 bytes of data, but float32 [3, 4] takes 48"),
        (npy_bytes(noise("f4")) * 2, "holds several arrays"),
        (npy_bytes(noise("f4")) + b"\0", "takes 48"),
        (b"\x93NUMPY\2\0\xff\xff\xff\xff", "the limit is 65,536"),
        (npy_bytes(np.array(["cat"])), "holds string values"),
        (npy_bytes(np.zeros(2, "f4,i4")), "holds structured values"),
        (npy_bytes(np.zeros(2, [("shape", "f4", (3,))])), "holds structured values"),
        (npy_bytes(np.zeros(2, ml_dtypes.bfloat16)), "save it as .safetensors"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_npy_that_cannot_be_baked_says_why(tmp_path, data, cause):
    (tmp_path / "w.npy").write_bytes(data)
    assert cause in refusal(tmp_path / "w.npy")


def test_strings_beside_the_weights_are_listed_and_block_nothing_else(tmp_path):
    np.savez(tmp_path / "w.npz", labels=["cat", "dog"], w=noise("f4"))
    labels, weights = read(tmp_path / "w.npz").values()
    assert (labels.dtype.name, labels.shape) == ("string", (2,))
    assert bits(to_numpy(weights)) == bits(noise("f4"))
    with pytest.raises(UserError, match="leave it out with `exclude`"):
        to_numpy(labels)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_changed_byte_in_an_archive_is_found_but_only_when_data_is_read(tmp_path, save):
    save(path := tmp_path / "w.npz", w=noise("u1", (100_000,)))
    data = bytearray(path.read_bytes())
    data[50_000] ^= 1
    path.write_bytes(data)
    assert read(path)["w"].shape == (100_000,)
    assert "damaged" in refusal(path)


def test_what_archivers_add_is_passed_over_and_other_members_are_refused(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "w.npz", "w") as archive:
        archive.writestr("layer/", b"")
        archive.writestr("layer/w.npy", npy_bytes(noise("f4")))
        archive.writestr("__MACOSX/layer/._w.npy", b"\0\5")
    assert_holds(path, {"layer/w": noise("f4")})
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("notes.txt", b"hello")
    assert "'notes.txt', which is not a .npy file" in refusal(path)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_member_that_lies_before_the_start_of_the_file_is_refused(tmp_path, save):
    save(path := tmp_path / "w.npz", w=noise("f4"))
    data = bytearray(path.read_bytes())
    data[-3] = 1  # the top byte of the directory's offset
    path.write_bytes(data)
    assert "damaged" in refusal(path)


@pytest.mark.parametrize("name", ["bfloat16", "float8_e4m3fn", "float8_e5m2"])
@pytest.mark.parametrize("order", "CF")
def test_a_type_that_numpy_lost_can_be_stated(tmp_path, name, order):
    array = noise(getattr(ml_dtypes, name)).copy(order)
    np.save(tmp_path / "w.npy", array)
    tensor = read(tmp_path / "w.npy")["w"]
    typed = with_stated_dtype(tensor, DTYPES[name])
    assert (typed.dtype.name, typed.shape, bytes(typed.data())) == (name, (3, 4), array.tobytes())
    for other in ("float16", "float32", "uint8"):  # numpy would have kept these
        assert with_stated_dtype(tensor, DTYPES[other]) is tensor

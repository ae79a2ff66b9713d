"""Pickles that try to run code, or to take all the time or memory that there is."""

import copyreg
import os
import pickle
import struct
import sys
import tracemalloc
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from checkpoint_support import assert_survives, save_zip
from weights_support import assert_holds, noise, read, refusal

W = noise("f4")
ARRAY = pickle.dumps(W, 3)[2:-1]  # opcodes that leave an array on the stack


class Tripwire:
    """Makes a folder if it is ever really unpickled."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        return os.mkdir, (str(self.folder),)


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
@pytest.mark.parametrize("zipped", [False, True])
def test_the_arrays_are_read_and_nothing_is_run(tmp_path, protocol, zipped):
    data = pickle.dumps({"trap": Tripwire(tmp_path / "tripped"), "w": W}, protocol)
    path = tmp_path / "w.pt"
    save_zip(path, {"archive/data.pkl": data}) if zipped else path.write_bytes(data)
    assert_holds(path, {"w": W})
    assert not (tmp_path / "tripped").exists()


def test_nothing_is_imported(tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "w.pkl").write_bytes(b"(cplanted\nThing\n)R(iplanted\nThing\n" + ARRAY + b"l.")
    assert_holds(tmp_path / "w.pkl", {"2": W})
    assert "planted" not in sys.modules


def test_the_extension_registry_is_out_of_reach(tmp_path):
    copyreg.add_extension(os.mkdir.__module__, "mkdir", 240)
    try:
        pickle.loads(pickle.dumps(os.mkdir))  # the unpickler keeps it, and skips find_class
        (tmp_path / "w.pkl").write_bytes(pickle.dumps(Tripwire(tmp_path / "tripped")))
        assert "damaged" in refusal(tmp_path / "w.pkl")
    finally:
        copyreg.remove_extension(os.mkdir.__module__, "mkdir", 240)
    assert not (tmp_path / "tripped").exists()


def number(value):
    return pickle.dumps(value, 2)[2:-1]


def torch_view(offset, shape, strides):
    """Return the opcodes of a view of storage 0."""
    storage = b"(Vstorage\nctorch\nFloatStorage\nV0\nVcpu\nK\x01tQ"
    layout = b"".join(b"(" + b"".join(map(number, part)) + b"t" for part in (shape, strides))
    return b"ctorch._utils\n_rebuild_tensor_v2\n(" + storage + number(offset) + layout + b"\x89NtR"


DOUBLED, NESTED = b"2\x86" * 80, b"\x85" * 100_000  # 2**80 leaves; a tuple in a tuple in a ...
BOMBS = {
    "memo index": (b"Nr\xff\xff\xff\x7f", "memo index"),
    "memo index as text": (b"Np2000000000\n", "memo index"),
    "length of bytes": (b"\x8e" + struct.pack("<Q", 1 << 40), "ends early"),
    "length of a bytearray": (b"\x96" + struct.pack("<Q", 1 << 33), "ends early"),
    "length of a frame": (b"\x95" + struct.pack("<Q", 1 << 40) + b"N", "no tensors"),
    "shared tuples": (b"N" + DOUBLED, "no tensors"),
    "shared tuples of an array": (ARRAY + DOUBLED, "would expand"),
    "shared tuples as a key": (b"}N" + DOUBLED + b"Ns", "no tensors"),
    "shared tuples in a set": (b"\x8f(N" + DOUBLED + b"\x90", "no tensors"),
    "shared tuples in a frozenset": (b"(N" + DOUBLED + b"\x91", "no tensors"),
    "shared tuples in a whole dict": (b"(N" + DOUBLED + b"Nd", "damaged"),
    "deep tuples": (b"N" + NESTED, "nested"),
    "deep tuples as a key": (b"}N" + NESTED + b"Ns", "no tensors"),
    "deep calls": (b"ca\nb\nq\0" + b"h\0" * 30_000 + b"N" + b"\x85R" * 30_000, "nested"),
    "a list in itself": (b"]2a", "no tensors"),
    "shared arguments": (b"ca\nb\nq\0(" + b"N" * 9999 + b"tq\1" + b"h\0h\1R" * 9999, "expand"),
    "huge stride": (torch_view(0, [2], [1 << 70]), "past the end"),
    "huge offset": (torch_view(1 << 70, [1], [1]), "past the end"),
    "negative stride": (torch_view(0, [2], [-1]), "stride"),
    "huge expansion": (torch_view(0, [1 << 40], [0]), "over the limit"),
    "huge shape": (torch_view(0, [1 << 40, 1 << 40], [0, 0]), "elements"),
    "inflation": (b"N0" * 2_000_000, "would inflate"),
}


@pytest.mark.parametrize("name", BOMBS)
def test_a_bomb_is_refused_with_little_memory(tmp_path, name):
    code, message = BOMBS[name]
    compression = zipfile.ZIP_DEFLATED if name == "inflation" else zipfile.ZIP_STORED
    parts = {"a/data.pkl": code + b".", "a/data/0": bytes(4)}
    save_zip(tmp_path / "w.pt", parts, compression)
    tracemalloc.start()
    try:
        assert message in refusal(tmp_path / "w.pt").rpartition("w.pt")[2]
        assert tracemalloc.get_traced_memory()[1] < 32 << 20
    finally:
        tracemalloc.stop()


def test_a_reference_back_to_a_parent_is_harmless(tmp_path):
    model = {"layer": {"w": W}}
    model["layer"]["parent"] = model
    (tmp_path / "w.pkl").write_bytes(pickle.dumps(model))
    assert list(read(tmp_path / "w.pkl")) == ["layer.w"]


CALLS = [
    *(b"ctorch._utils\n_rebuild_%s\n" % name for name in (b"tensor_v3", b"qtensor", b"parameter")),
    *(b"cnumpy\n%s\n" % name for name in (b"_frombuffer", b"_reconstruct", b"dtype")),
    *(b"cx\n%s\n" % name for name in (b"OrderedDict", b"_reconstructor", b"encode")),
]
WORDS = [*CALLS, ARRAY, torch_view(0, [1], [1]), b"K\1", b"C\1x", b"V_parameters\n"]
WORDS += [bytes([opcode]) for opcode in b"()]}Nt2Rbsuael0Q\x81\x85\x86\x87\x8f\x90\x92\x93"]


@given(words=st.lists(st.sampled_from(WORDS), max_size=12))
def test_any_run_of_opcodes_gives_whole_tensors_or_an_error(tmp_path_factory, words):
    parts = {"a/data.pkl": b"NNN(" + b"".join(words) + b".", "a/data/0": bytes(4)}
    assert_survives(save_zip(tmp_path_factory.getbasetemp() / "opcodes.pt", parts))

"""Files that PyTorch, Paddle and Keras really wrote, against what each library says they hold."""

import hashlib
import io
import json
import pickle
import shutil
import struct
import sys
import tarfile
import zipfile

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.tensors.formats import read_all
from checkpoint_support import CHECKPOINTS, EDITS, assert_survives, edited, members, save_zip
from support import run
from weights_support import assert_holds, noise, read, refusal

RECORDED = sorted(path.stem for path in CHECKPOINTS.glob("*.json") if path.with_suffix("").exists())


def summary(path):
    return {
        name: [t.dtype.name, list(t.shape), hashlib.sha256(t.data()).hexdigest()[:16]]
        for name, t in read(path).items()
    }


def recorded(name):
    return json.loads((CHECKPOINTS / f"{name}.json").read_text())


@pytest.mark.parametrize("name", RECORDED)
def test_names_types_shapes_and_bytes_are_the_librarys_own(name):
    assert summary(CHECKPOINTS / name) == recorded(name)


@pytest.mark.parametrize("name", ["module.pt", "views-legacy.pth", "traced.pt", "keras2.h5"])
def test_a_checkpoint_with_an_unknown_suffix_is_known_by_its_first_bytes(tmp_path, name):
    assert summary(shutil.copy(CHECKPOINTS / name, tmp_path / "best.pth.tar")) == recorded(name)


@pytest.mark.parametrize("name", ["views.pt", "keras3.keras"])
def test_an_archive_that_was_zipped_again_with_compression_reads_the_same(tmp_path, name):
    save_zip(tmp_path / name, members(CHECKPOINTS / name), zipfile.ZIP_DEFLATED)
    assert summary(tmp_path / name) == recorded(name)


def test_a_checkpoint_from_a_big_endian_machine_is_swapped(tmp_path):
    parts = members(CHECKPOINTS / "frozen.pt")
    parts["frozen/byteorder"] = b"big"
    parts["frozen/constants/0"] = (
        np.frombuffer(parts["frozen/constants/0"], "<f4").byteswap().tobytes()
    )
    assert summary(save_zip(tmp_path / "big.pt", parts)) == recorded("frozen.pt")


@pytest.mark.parametrize(
    ("name", "scales"),
    [
        ("views.pt", {"per_tensor.scale", "per_channel.scale"}),
        ("keras3-types.weights.h5", {"quantised.kernel_scale"}),
    ],
)
def test_scales_are_marked(name, scales):
    assert {t.name for t in read(CHECKPOINTS / name).values() if t.is_scale} == scales


def test_tensors_that_cannot_be_baked_are_listed_and_say_why():
    tensors = read(CHECKPOINTS / "odd.pt")
    float4 = tensors["float4"]
    assert (float4.dtype.name, float4.shape) == ("float4_e2m1fn", (2, 6))
    assert float4.data() == bytes(range(6))
    for name, cure in {
        "sparse": "to_dense",
        "meta": "no data",
        "conjugate": "resolve_conj",
    }.items():
        assert tensors[name].shape == (4, 6)
        with pytest.raises(UserError, match=cure):
            tensors[name].data()


def test_a_changed_byte_in_a_storage_fails_its_checksum(tmp_path):
    data = (CHECKPOINTS / "module.pt").read_bytes()
    weight = bytes(read(CHECKPOINTS / "module.pt")["head.weight"].data())
    (tmp_path / "w.pt").write_bytes(data.replace(weight, bytes(len(weight))))
    assert "fails its checksum" in refusal(tmp_path / "w.pt")


@pytest.mark.parametrize(
    "name", ["views.pt", "views-legacy.pth", "protocol-4.pdparams", "keras2.h5"]
)
def test_a_download_that_stopped_early_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes((CHECKPOINTS / name).read_bytes()[:-5])
    assert "cut short" in refusal(tmp_path / name)


def test_an_index_names_pytorch_shards_and_a_stray_file_is_ignored(tmp_path):
    shards = {"model-00001-of-00002.bin": "module.pt", "model-00002-of-00002.bin": "views.pt"}
    homes = {name: shard for shard, source in shards.items() for name in recorded(source)}
    for shard, source in shards.items():
        shutil.copy(CHECKPOINTS / source, tmp_path / shard)
    (tmp_path / "training_args.bin").write_bytes(pickle.dumps({"rate": 0.1}))
    (tmp_path / "model.bin.index.json").write_text(json.dumps({"weight_map": homes}))
    files = Files(str(tmp_path))
    assert {tensor.name for tensor in read_all(files, files.glob("*"))} == set(homes)
    (tmp_path / "model-00002-of-00002.bin").unlink()
    assert "model-00002-of-00002.bin" in refusal(tmp_path / "model.bin.index.json")


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickled_dict_of_numpy_arrays(tmp_path, protocol):
    arrays = {
        "plain": noise("f4"),
        "long": noise("f8", (300, 500)),
        "fortran": np.asfortranarray(noise("i2", (30, 40))),
        "permuted": noise("u1", (2, 3, 4)).transpose(1, 2, 0),
        "scalar": noise("c8", ()),
        "empty": noise("f2", (0, 3)),
        "narrow": noise(ml_dtypes.bfloat16),
    }
    nested = {"deep": [{7: np.arange(3, dtype=">i4")}], "tags": {"a", frozenset("b")}, "n": 2**3000}
    (tmp_path / "w.pkl").write_bytes(pickle.dumps(arrays | nested, protocol))
    assert_holds(tmp_path / "w.pkl", arrays | {"deep.0.7": np.arange(3, dtype="i4")})


def test_a_lone_array_is_named_after_its_file_and_an_object_array_is_refused(tmp_path):
    (tmp_path / "mean.pkl").write_bytes(pickle.dumps(noise("f4")))
    assert_holds(tmp_path / "mean.pkl", {"mean": noise("f4")})
    (tmp_path / "w.pkl").write_bytes(pickle.dumps({"w": np.array([{}, 1], object)}))
    assert "object" in refusal(tmp_path / "w.pkl")


def test_one_shard_of_a_keras_model_is_refused_and_a_glob_reads_the_index():
    assert "sharded.weights.json" in refusal(CHECKPOINTS / "sharded_00000.weights.h5")
    files = Files(str(CHECKPOINTS))
    found = read_all(files, [*files.glob("sharded*.h5"), "sharded.weights.json"])
    assert {tensor.name for tensor in found} == set(recorded("sharded.weights.json"))


@pytest.mark.parametrize("protocol", [2, 3])
def test_the_slices_of_a_large_paddle_parameter_are_joined(tmp_path, protocol):
    whole, path = noise("f4", (5, 300)), tmp_path / "w.pdparams"
    saved = {"b": whole[0], "w@@.0": whole.ravel()[:1000], "w@@.1": whole.ravel()[1000:]}
    saved["UnpackBigParamInfor@@"] = {"w": {"OriginShape": (5, 300), "slices": ["w@@.0", "w@@.1"]}}
    path.write_bytes(pickle.dumps(saved, protocol))
    assert_holds(path, {"b": whole[0], "w": whole})
    del saved["w@@.1"]
    path.write_bytes(pickle.dumps(saved, protocol))
    assert "slices of 'w'" in refusal(path)


def save_tar(path, edit=lambda data: data):
    """Write what PyTorch 0.1 did: `w` is a transposed view, and `p` a Parameter of a part."""

    def record(key, other, kind):  # (key, other, torch.kind)
        parts = (pickle.dumps(value, 0)[:-1] for value in (key, other))
        return b"(%b%bctorch\n%b\nt." % (*parts, kind)

    def dumps(value):
        return pickle.dumps(value, 2)

    storage = record(10, "cpu", b"FloatStorage") + struct.pack("<q6f", 6, *range(6))
    view = record(20, 10, b"FloatTensor") + struct.pack("<i4x5q", 2, 3, 2, 1, 3, 0)
    part = record(21, 11, b"FloatTensor") + struct.pack("<i4x3q", 1, 2, 1, 1)
    parameter = b"ctorch.nn.parameter\nParameter\n)R(P21\nNN\x88\x89tb"
    parts = {
        "sys_info": dumps({"protocol_version": 1000, "little_endian": True}),
        "pickle": b"\x80\x02}(Vw\nP20\nVp\n%bu." % parameter,
        "tensors": dumps(2) + view + part,
        "storages": dumps(1) + storage + dumps([(11, 10, 3, 3)]),
    }
    with tarfile.open(path, "w") as archive:
        for name, data in parts.items():
            info, data = tarfile.TarInfo(name), edit(data)
            info.size, info.mtime = len(data), 0.5
            archive.addfile(info, io.BytesIO(data))
    return path


def test_pytorchs_first_format_which_is_a_tar_archive(tmp_path):
    expected = {"w": np.float32([[0, 3], [1, 4], [2, 5]]), "p": np.float32([4, 5])}
    assert_holds(path := save_tar(tmp_path / "w.pth"), expected)
    (tmp_path / "cut.pth").write_bytes(path.read_bytes()[:3000])
    assert "cut short" in refusal(tmp_path / "cut.pth")


def test_listing_a_checkpoint_imports_neither_numpy_nor_torch():
    script = (
        "import sys; from bakein.core.files import Files;"
        "from bakein.core.tensors.formats import read_tensors;"
        "assert all(read_tensors(Files(), path) for path in sys.argv[1:]);"
        "assert not {'numpy', 'torch'} & set(sys.modules)"
    )
    names = ["views.pt", "training.ckpt", "module-legacy.pt", "protocol-2.pdparams", "keras2.h5"]
    run(sys.executable, "-c", script, *(CHECKPOINTS / name for name in names))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("damaged")


@pytest.mark.parametrize(
    "name", ["views-legacy.pth", "protocol-2.pdparams", "traced.pt", "dumped-4.pkl"]
)
@given(edits=EDITS)
def test_a_damaged_file_gives_whole_tensors_or_an_error(folder, name, edits):
    (folder / name).write_bytes(edited((CHECKPOINTS / name).read_bytes(), edits))
    assert_survives(folder / name)


@given(edits=EDITS)
def test_a_damaged_tar_archive_gives_whole_tensors_or_an_error(folder, edits):
    data = save_tar(folder / "sound.pth").read_bytes()
    (folder / "outer.pth").write_bytes(edited(data, edits))
    assert_survives(folder / "outer.pth")
    assert_survives(save_tar(folder / "inner.pth", lambda part: edited(part, edits)))


@pytest.mark.parametrize("name", ["views.pt", "quantised-module.pt", "training.ckpt"])
@given(edits=EDITS)
def test_a_damaged_pickle_in_a_sound_archive_gives_whole_tensors_or_an_error(folder, name, edits):
    parts = {
        member: edited(data, edits) if member.endswith("/data.pkl") else data
        for member, data in members(CHECKPOINTS / name).items()
    }
    assert_survives(save_zip(folder / name, parts))

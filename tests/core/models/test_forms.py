"""Reading the files that the real tools wrote."""

import hashlib
import json
import shutil
import struct
import sys

import pytest

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.models.describe import summary
from bakein.core.tensors.formats.paddle.forms import is_model, read_model, read_weights
from bakein.core.tensors.formats.paddle.program import AttrType, attribute
from model_support import (
    PADDLE,
    PROGRAMS,
    SAMPLES,
    Memory,
    editable,
    encode,
    expected,
    facts,
    load,
    new_attribute,
)
from support import run

FILES = Files(str(PADDLE))


def listed(tensors):
    return [
        {
            "name": tensor.name,
            "dtype": tensor.dtype.name,
            "shape": list(tensor.shape),
            "sha256": hashlib.sha256(tensor.data()).hexdigest(),
        }
        for tensor in tensors
    ]


@pytest.mark.parametrize("sample", PROGRAMS)
def test_the_program_is_as_recorded(sample):
    recorded = expected(sample)["programs"][facts(sample)["program"]]
    found = summary(load(sample), whole=True)
    assert found["lite_version"] == facts(sample).get("opt_version")
    assert found["program"]["version"] == recorded["version"]
    for block, wanted in zip(found["program"]["blocks"], recorded["blocks"], strict=True):
        for key in ("idx", "parent_idx", "forward_block_idx", "ops"):
            assert block[key] == wanted[key]
        keys = ("name", "kind", "persistable", "dtype", "shape")
        assert [{k: var[k] for k in keys if k in var} for var in block["vars"]] == wanted["vars"]


@pytest.mark.parametrize("sample", SAMPLES)
def test_the_weights_are_as_recorded(sample):
    key = facts(sample).get("program") or facts(sample)["tensors_same_as"]
    recorded = expected(sample)["programs"][key]["tensors"]
    weights = [
        tensor
        for tensor in read_weights(FILES, sample)
        if "int8" not in sample or ".scale" not in tensor.name
    ]
    assert sorted(listed(weights), key=str) == sorted(recorded, key=str)


def test_a_weight_keeps_its_lod():
    assert summary(load("alltypes/pb"), whole=False)["lod"] == {"t.lod": [[0, 1, 3]]}


@pytest.mark.parametrize("sample", ["int8/meta2.nb", "int8/opt_pb"])
def test_quantised_weights_bring_their_scales(sample):
    tensors = {tensor.name: tensor for tensor in read_weights(FILES, sample)}
    scales = {name for name, tensor in tensors.items() if tensor.dtype.name == "int8"}
    assert {name for name in tensors if name.endswith(".scale")} == {f"{n}.scale" for n in scales}
    fc = expected(sample)["programs"]["opt_pb"]["blocks"][0]["ops"][4]
    wanted = fc["attrs"]["fc_0.w_0_quant_scale"][1]
    assert list(struct.unpack("<5f", tensors["fc_0.w_0.scale"].data())) == wanted


@pytest.mark.parametrize("name", ["Filter0_scale", "weight_scale"])
def test_the_scales_of_int8_kernels_are_found_too(name):
    model = editable("int8/opt_pb")
    conv = model.program.blocks[0].ops[1]
    conv.attrs.remove(attribute(conv, "conv2d_0.w_0_quant_scale"))
    conv.attrs.append(new_attribute(name, AttrType.FLOATS, [0.5] * 4))
    tensors = {t.name: t for t in read_weights(Memory(encode(model, "nb")), "m.nb")}
    assert tensors["conv2d_0.w_0.scale"].data() == struct.pack("<f", 0.5) * 4


@pytest.mark.parametrize(
    ("path", "form"),
    [
        ("tinyconv/pb/model.pdmodel", "protobuf"),
        ("tinyconv/pb/model.pdiparams", "protobuf"),
        ("tinyconv/opt_pb/params", "protobuf"),
        ("fluidconv/pb_separate/__model__", "protobuf-separate"),
        ("fluidconv/naive_dir/__model__.nb", "naive"),
        ("fluidconv/naive_dir/param.nb", "naive"),
    ],
)
def test_either_file_stands_for_the_model(path, form):
    assert is_model(FILES, path)
    assert read_model(FILES, path).form == form


@pytest.mark.parametrize(("meta", "form"), [(0, "nb0"), (1, "nb1"), (2, "nb")])
def test_the_form_comes_from_the_content(meta, form):
    files = Memory({"net.pdmodel": (PADDLE / f"fluidconv/meta{meta}.nb").read_bytes()})
    assert read_model(files, "net.pdmodel").form == form


@pytest.mark.parametrize("names", [("ocr.pdmodel", "ocr.pdiparams"), ("A.PDMODEL", "A.PDIPARAMS")])
def test_a_folder_may_hold_a_model_of_any_name(names, tmp_path):
    folder = tmp_path / "odd [1]"
    folder.mkdir()
    for source, name in zip(("model.pdmodel", "model.pdiparams"), names, strict=True):
        shutil.copy(PADDLE / "tinyconv/pb" / source, folder / name)
    (folder / ".bakein").touch()
    assert len(load(folder).weights) == 9


def test_a_folder_of_several_models_is_ambiguous():
    with pytest.raises(UserError, match=r"several models; name one of control/meta1\.nb, control/"):
        read_model(FILES, "control")


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"{}",
        bytes(64),
        b"\x08\x07onnx",
        b"\n\ntext",
        struct.pack("<qi3si", 1, 3, b"key", 0) * 2,
    ],
)
def test_other_files_are_not_models(data):
    assert not is_model(Memory({"file": data}), "file")


def test_recognising_a_model_imports_nothing_heavy():
    script = f"""if True:
        import sys
        from bakein.core.files import Files
        from bakein.core.tensors.formats.paddle.forms import is_model
        assert is_model(Files(), {str(PADDLE / "tinyconv/pb")!r})
        print({{"numpy", "google", "flatbuffers"}} & set(sys.modules))"""
    assert run(sys.executable, "-c", script).stdout == "set()\n"


@pytest.mark.parametrize(
    ("sample", "lost"),
    [
        ("tinyconv/pb", "model.pdiparams"),
        ("tinyconv/pir", "model.pdiparams"),
        ("tinyconv/opt_pb", "params"),
        ("fluidconv/pb_separate", "fc_0.b_0"),
        ("fluidconv/naive_dir", "param.nb"),
    ],
)
def test_a_missing_weights_file_is_named(sample, lost):
    contents = {path.name: path.read_bytes() for path in (PADDLE / sample).iterdir()}
    del contents[lost]
    with pytest.raises(UserError, match=f"needs .*{lost}"):
        read_weights(Memory(contents), next(n for n in contents if "model" in n))


@pytest.mark.parametrize("folder", ["pb", "pir"])
def test_another_models_weights_are_refused(folder):
    contents = {path.name: path.read_bytes() for path in (PADDLE / "control" / folder).iterdir()}
    contents["model.pdiparams"] = (PADDLE / "tinyconv/pb/model.pdiparams").read_bytes()
    with pytest.raises(UserError, match=r"model\.pdiparams: .* from another model"):
        read_weights(Memory(contents), ".")


def test_a_weight_is_not_read_from_outside_the_folder():
    model = editable("fluidconv/pb_separate")
    contents = encode(model, "protobuf-separate")
    contents["__model__"] = contents["__model__"].replace(b"fc_0.b_0", b"../other")
    contents["../other"] = contents["fc_0.b_0"]
    with pytest.raises(UserError, match="outside its own folder"):
        read_model(Memory(contents), "__model__")


def test_a_pir_program_is_refused_with_the_way_to_protobuf():
    with pytest.raises(UserError, match="FLAGS_enable_pir_api=0"):
        load("tinyconv/pir")


def test_pir_that_an_editor_saved_reads_the_same():
    document = json.loads((PADDLE / "control/pir/model.json").read_bytes())
    text = json.dumps(dict(reversed(document.items())), indent=2).replace("\n", "\r\n")
    weights = (PADDLE / "control/pir/model.pdiparams").read_bytes()
    files = Memory({"NET.JSON": text.encode("utf-8-sig"), "NET.pdiparams": weights})
    assert listed(read_weights(files, "NET.JSON")) == listed(read_weights(FILES, "control/pir"))

"""`[params.NAME]` as users meet it."""

import re
import sys

import numpy as np
import pytest
from safetensors.numpy import save

from arrays_support import DUMP, ENCODINGS, dumped
from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.output import Output
from bakein.tasks.kinds import params
from bakein.tasks.kinds.options import parse_options
from support import KEY, doc_blocks, run

pytestmark = pytest.mark.one_case_on_windows

WEIGHTS = {
    "conv1.weight": np.linspace(-1, 1, 1200, dtype="f4").reshape(4, 3, 10, 10),
    "conv1.bias": np.array([1 + 2**-11, 1 + 3 * 2**-11, 65504, -0.0], "f4"),
    "steps": np.array(7, "i8"),
    "w[0]": np.array([True, False]),
}


def configure(project, lines="", weights=WEIGHTS):
    project.write("model.safetensors", save(weights))
    project.configure(f'[params.net]\nsource = "model.safetensors"\n{lines}\n')


def baked(project, **table):
    """The outputs and remarks of the kind alone."""
    configure(project)
    options = parse_options(params.Options, {"source": "model.safetensors", **table})
    return list(params.bake("net", options, Files(str(project.root))))


def chosen(project, **table):
    configure(project)
    options = parse_options(params.Options, {"source": "model.safetensors", **table})
    return params.sizes(options, Files(str(project.root)))


def test_weights_go_through_doit_and_a_second_run_does_nothing(project):
    configure(project)
    assert project.ran() == ["params:net"]
    assert dumped(run(project.compile(DUMP))) == {k: v.tobytes() for k, v in WEIGHTS.items()}
    assert project.ran() == []


@pytest.mark.parametrize("encoding", ["auto", "asm"])
def test_a_changed_tensor_rewrites_one_source_and_leaves_the_header(project, encoding):
    weights = {f"t{index}": np.full(300, index, "f4") for index in range(20)}
    configure(project, f'encoding = "{encoding}"\nshards = 4', weights)
    project.doit()
    before = project.mtimes()
    weights["t3"][7] = 0.5
    project.write("model.safetensors", save(weights))
    project.doit()
    after = project.mtimes()
    touched = [name for name in after if after[name] != before.get(name)]
    (source,) = [name for name in touched if not name.endswith(".bin")]
    assert re.fullmatch(r"net/net_shard\d\.[cS]", source)
    assert len(after) == len(before)
    assert dumped(run(project.compile(DUMP))) == {k: v.tobytes() for k, v in weights.items()}


def test_dtype_rounds_floats_to_even_and_leaves_other_types(project):
    configure(project, 'dtype = "float16"')
    project.doit()
    found = dumped(run(project.compile(DUMP)))
    assert np.frombuffer(found["conv1.bias"], "<u2").tolist() == [0x3C00, 0x3C02, 0x7BFF, 0x8000]
    assert found["steps"] == WEIGHTS["steps"].tobytes()


def test_an_overflowing_cast_is_an_error_that_keeps_the_last_output(project):
    configure(project)
    project.doit()
    good = project.outputs()
    configure(project, 'dtype = "float8_e4m3fn"')
    assert "'conv1.bias', element 2" in project.bakein("build", ok=False).stderr
    assert project.outputs() == good


def test_raw_files_take_their_dtype_and_shape_from_the_config(project):
    project.write("raw/a.bin", bytes(range(12)))
    project.write("raw/b.bin", bytes(12))
    project.configure('[params.net]\nsource = "raw/*.bin"\ndtype = "int16"\nshape = [2, 3]\n')
    project.doit()
    assert dumped(run(project.compile(DUMP))) == {"a": bytes(range(12)), "b": bytes(12)}


def test_raw_files_of_one_stem_are_refused(project):
    project.write("a/w.bin", b"1")
    project.write("b/w.bin", b"2")
    with pytest.raises(UserError, match=r"b/w\.bin: tensor 'w' is in a/w\.bin too"):
        chosen(project, source="*/w.bin", dtype="uint8", shape=[1])


def test_include_and_exclude_pick_tensors_by_glob_or_exact_name(project):
    assert chosen(project, include=["conv1.*", "w[0]"], exclude="*.bias") == {
        "conv1.weight": 4800,
        "w[0]": 2,
    }


def test_an_exclude_that_matches_nothing_is_remarked_on(project):
    assert "exclude: 'step' matches no tensor" in baked(project, exclude="step")


def test_max_size_counts_what_is_baked(project):
    assert baked(project, include="conv1.bias", dtype="float16", max_size=8, table=False)
    with pytest.raises(UserError, match=r"params:net takes 16 bytes, which is 8 bytes over"):
        baked(project, include="conv1.bias", max_size=8, table=False)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"include": "conv1.wieght"}, "matches no tensor; did you mean 'conv1.weight'"),
        ({"exclude": "*"}, "include and exclude leave no tensor"),
        ({"align": 24}, "align: must be a power of two"),
        ({"align": 0}, "align: must be a power of two"),
        ({"section": 'a"\n'}, "section: must be a section's name"),
        ({"section": ".bss.weights"}, "section: holds no data"),
        ({"source": "."}, "name the weights in it, such as model.safetensors"),
        ({"dtype": "flaot16"}, "did you mean 'float16'"),
        ({"dtype": "int8"}, "only casts to a float type"),
        ({"shape": [3]}, "needs a dtype"),
        ({"dtype": "int8", "shape": [3]}, "int8 [3] takes 3"),
        ({"source": []}, "source: "),
    ],
)
def test_mistakes_name_their_cause(project, table, message):
    with pytest.raises(UserError, match=re.escape(message)):
        baked(project, **table)


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("table", [True, False])
def test_the_sources_are_known_in_advance(project, encoding, table):
    keys = {"encoding": encoding, "table": table, "shards": 7}
    names = {item.name for item in baked(project, **keys) if isinstance(item, Output)}
    names = {name for name in names if not name.endswith(".bin")}
    options = parse_options(params.Options, {"source": "absent", **keys})
    assert names == set(params.known_files("net", options))


def test_assembly_needs_no_numpy(project):
    configure(project, 'encoding = "asm"')
    script = "import sys; from bakein.tasks.cli import main; main(['build']); print(*sys.modules)"
    assert "numpy" not in run(sys.executable, "-c", script, cwd=project.root).stdout.split()
    assert "net/net_shard0.S" in project.outputs()


def test_the_manual_s_example_runs(project):
    project.write("weights/model.safetensors", save(WEIGHTS))
    project.write("detector.tflite", b"12345")
    project.write("www/a/index.html", "<p>Hello</p>")
    project.write("app.key", KEY.hex())
    project.configure("".join(doc_blocks("docs/generated-c.md", "toml")))
    project.doit()
    for main in doc_blocks("docs/generated-c.md", "c"):
        assert run(project.compile(main)).stdout in doc_blocks("docs/generated-c.md", "text")

import pytest

from bakein.tasks.commands.convert_model import FORMATS
from model_support import PADDLE, encode, load

SOURCE = PADDLE / "control/meta2.nb"


def files_in(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name != "dodo.py")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.mark.parametrize("form", FORMATS)
def test_each_format_is_written_and_can_be_written_again(project, form):
    output = "out/m.nb" if form.startswith("nb") else "out"
    for _ in range(2):
        project.bakein("convert", SOURCE, output, "--format", form)
        assert files_in(project.root / "out") == encode(load(SOURCE), form)


def test_the_outputs_name_gives_the_format(project):
    project.bakein("convert", SOURCE, "net.pdmodel")
    project.bakein("convert", "net.pdmodel", "NET.NB", "--lite-version", "v2.13-rc")
    assert sorted(files_in(project.root)) == ["NET.NB", "net.pdiparams", "net.pdmodel"]
    assert files_in(project.root)["NET.NB"] == encode(load(SOURCE), "nb")["m.nb"]


def test_a_model_converts_in_place(project):
    path = project.write("net.nb", SOURCE.read_bytes())
    project.bakein("convert", "net.nb", "net.nb", "--format", "nb1")
    assert path.read_bytes() == encode(load(SOURCE), "nb1")["m.nb"]


def test_an_unoptimised_model_needs_the_flag(project):
    command = ("convert", PADDLE / "control/pb", "net.nb")
    assert "--unoptimised" in project.bakein(*command, ok=False).stderr
    assert not files_in(project.root)
    project.bakein(*command, "--unoptimised")
    assert load(project.root / "net.nb").form == "nb"


@pytest.mark.parametrize(
    ("mine", "words", "cause"),
    [
        ("net.pdiparams", ["net.pdmodel"], "net.pdiparams: is in the way"),
        ("out/loop.w", ["out", "--format", "protobuf-separate"], "out/loop.w: is in the way"),
        ("out/notes", ["out", "--format", "nb"], "out: is a folder"),
        ("out", ["out", "--format", "naive"], "naive is a folder"),
        ("net.nb", ["net.nb", "--lite-version", "v2.6.3"], "--lite-version: "),
    ],
)
def test_a_refusal_leaves_the_users_files_alone(project, mine, words, cause):
    project.write(mine, "mine")
    assert cause in project.bakein("convert", SOURCE, *words, ok=False).stderr
    assert files_in(project.root) == {mine: b"mine"}


def test_an_empty_name_is_not_the_current_folder(project):
    assert "is empty" in project.bakein("convert", SOURCE, "", "--format=naive", ok=False).stderr
    assert not list(project.root.glob("*.nb"))


@pytest.mark.parametrize(
    ("form", "output"),
    [("naive", "d/param.nb"), ("naive", "d/__model__.nb"), ("protobuf", "d/model.pdiparams")],
)
def test_a_file_that_the_input_needs_is_not_replaced(project, form, output):
    project.bakein("convert", SOURCE, "d", "--format", form)
    before = files_in(project.root)
    result = project.bakein("convert", "d", output, "--format", "nb", ok=False)
    assert "is part of the input" in result.stderr
    project.bakein("convert", "d", "d", "--format", form)
    assert files_in(project.root) == before


def test_an_older_runtime_needs_the_flag(project):
    command = ("convert", SOURCE, "old.nb", "--format", "nb1", "--lite-version", "v2.7.1")
    assert "--allow-older-runtime" in project.bakein(*command, ok=False).stderr
    assert not files_in(project.root)
    project.bakein(*command, "--allow-older-runtime")
    assert load(project.root / "old.nb").lite_version == "v2.7.1"

import pytest

from bakein.core.errors import UserError
from bakein.tasks.commands.mace_tuning import tuning_param_codegen
from tuning_support import SAMPLES, as_mace_sees, bake, expected, sample

pytestmark = pytest.mark.one_case_on_windows


@pytest.fixture
def checkout(project):
    for folder in ("first", "second"):
        project.write(f"{folder}/mace_run.config", sample(f"merge/{folder}/mace_run.config"))
    project.write("untuned/notes.txt", "")
    return project


def generate(project, folders, *flags, **options):
    flags = [f"--binary_dirs={folders}", "--output_path=out/tuning.cc", *flags]
    return project.bakein("mace-tuning", *flags, **options)


@pytest.mark.parametrize("folders", ["first,second", "second,first"])
def test_the_map_holds_what_the_original_scripts_does(checkout, folders):
    printed = generate(checkout, folders).stdout.splitlines()
    earlier, later = (f"{folder}/mace_run.config" for folder in folders.split(","))
    assert printed == [
        *(f"Generate binary from {path}" for path in (earlier, later)),
        f"{later} overrides c44ClxknJpoDF6F6FvGBPMEM254AC7DF_CEL of {earlier}",
    ]
    assert as_mace_sees(checkout.root / "out/tuning.cc") == expected("merge")[folders]


@pytest.mark.parametrize("layout", ["mace-map", "mace-1.0", "mace-1.1"])
def test_the_command_writes_what_the_task_does_and_nothing_else(checkout, layout):
    neighbour = checkout.write("out/neighbour.cc", "mine")
    checkout.write("out/tuning.cc", "extern const Map kTuningParamsData = {};")  # as MACE wrote it
    result = generate(checkout, "first, untuned, second,", "--layout", layout, "--unknown=1")
    assert "ignoring --unknown=1" in result.stderr
    bake(checkout, sources="*/mace_run.config", layout=layout)
    assert {path.name: path.read_bytes() for path in neighbour.parent.iterdir()} == {
        "neighbour.cc": b"mine",
        "tuning.cc": checkout.outputs()["tuned/tuned.cc"],
    }


def test_a_hand_written_file_is_not_replaced(checkout):
    mine = checkout.write("out/tuning.cc", "extern const Map kTuningParamsData;")
    assert "was not written by bakein" in generate(checkout, "first", ok=False).stderr
    assert mine.read_text().endswith("Data;")


def test_no_tuning_file_at_all_gives_an_empty_map_and_a_warning(checkout):
    assert "the table is empty" in generate(checkout, "untuned").stderr
    assert as_mace_sees(checkout.root / "out/tuning.cc") == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["first,secnod"], "secnod: is not a folder"),
        (["damaged"], "damaged/mace_run.config: is cut short or damaged at byte 155"),
        (["first", "--variable_name=a;b"], "must be a C++ name"),
        (["first", "--output_path="], "--output_path must name"),
    ],
)
def test_a_mistake_leaves_the_last_output(checkout, arguments, message):
    checkout.write("damaged/mace_run.config", sample("invalid/truncated.bin"))
    output = checkout.write("out/tuning.cc", "old")
    assert message in generate(checkout, *arguments, ok=False).stderr
    assert output.read_text() == "old"


def test_the_function_has_the_originals_signature(tmp_path):
    output = tmp_path / "tuning.cc"
    tuning_param_codegen(
        binary_dirs=str(SAMPLES),
        binary_file_name="edge_values.bin",
        output_path=str(output),
        variable_name="kMine",
    )
    assert as_mace_sees(output, variable="kMine", compiler="clang++-19") == expected("edge_values")
    with pytest.raises(UserError, match="layout: unknown value 'c'"):
        tuning_param_codegen("", "", output, "kMine", "c")
    with pytest.raises(UserError, match="did you mean 'plain'"):
        tuning_param_codegen("", "", output, "kMine", mace_keys="plan")

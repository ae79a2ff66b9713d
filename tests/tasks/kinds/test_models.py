import os
import shutil
from pathlib import Path

import pytest

from bakein.core.files import Files
from bakein.tasks.kinds import models
from model_support import PADDLE, encode, load
from support import doc_blocks, run, tool

pytestmark = pytest.mark.one_case_on_windows

FORMATS = ["nb", "nb1", "nb0", "naive", "protobuf"]


def sample(name):
    return (PADDLE / name).read_bytes()


def baked(project):
    return {path.name: path.read_bytes() for path in project.output.glob("m/[!.]*")}


@pytest.mark.parametrize("form", FORMATS)
def test_a_target_writes_its_known_files_and_a_params_target_reads_them(project, form):
    project.write("net.nb", sample("tinyconv/meta2.nb"))
    project.configure(
        f'[models.m]\nsource = "net.nb"\nformat = "{form}"\n[params.net]\nsource = "@models:m"\n'
    )
    assert project.ran() == ["models:m", "params:net"]
    written = baked(project)
    assert written == encode(load("tinyconv/meta2.nb"), form)
    options = models.Options(source="net.nb", format=form)
    assert sorted(written) == sorted(models.known_files("m", options))
    main = """#include <stdio.h>
        #include "net.h"
        int main(void) { return !fwrite(net_find("conv1.w")->data, 4 * 4 * 27, 1, stdout); }"""
    weights = {w.tensor.name: w.tensor.data() for w in load("tinyconv/meta2.nb").weights}
    assert run(project.compile(main), text=False).stdout == weights["conv1.w"]
    assert project.ran() == []


def test_opts_stray_header_bytes_rewrite_nothing(project):
    data = sample("tinyconv/meta2.nb")
    project.write("net.nb", data)
    project.configure('[models.m]\nsource = "net.nb"\n[blobs.b]\nsource = "@models:m"\n')
    project.doit()
    before = project.mtimes()
    project.write("net.nb", data[:11] + b"\xa5stray!" + data[18:])
    assert project.ran() == ["models:m"]
    assert project.mtimes() == before


def test_one_separate_weight_changing_rebuilds(project):
    shutil.copytree(PADDLE / "fluidconv/pb_separate", project.root / "net")
    project.configure('[models.m]\nsource = "net"\nunoptimised = true\n')
    project.doit()
    project.write("net/fc_0.b_0", sample("fluidconv/pb_separate/fc_0.b_0")[:-4] + b"new!")
    assert project.ran() == ["models:m"]
    assert b"new!" in project.outputs()["m/m.nb"]


def test_a_new_format_prunes_the_old_files(project):
    project.write("net.nb", sample("tinyconv/meta2.nb"))
    for form in ("naive", "protobuf", "nb"):
        project.configure(f'[models.m]\nsource = "net.nb"\nformat = "{form}"\n')
        project.doit()
    assert list(baked(project)) == ["m.nb"]


def test_a_damaged_model_leaves_the_last_good_output(project):
    project.write("net.nb", sample("tinyconv/meta2.nb"))
    project.configure('[models.m]\nsource = "net.nb"\n')
    project.doit()
    before = project.outputs()
    project.write("net.nb", sample("tinyconv/meta2.nb")[:-100])
    assert "net.nb: is cut short" in project.doit(ok=False).stderr
    assert project.outputs() == before


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ('source = "tinyconv/pb"', "paddle_lite_opt --model_file=tinyconv/pb/model.pdmodel"),
        ('source = "tinyconv/pir"', "FLAGS_enable_pir_api=0"),
        ('source = "tinyconv/*.nb"', "matches several models"),
        ('source = "tinyconv/expected.json"', "is not a Paddle or Paddle-Lite model"),
        ('source = "tinyconv/opt_pb"\nformat = "nb0"', "lite_version"),
        ('source = "tinyconv/opt_pb"\nlite_version = "2.12"', "bakein.toml:3"),
    ],
)
def test_a_mistake_names_its_fix(project, keys, cause):
    shutil.copytree(PADDLE / "tinyconv", project.root / "tinyconv")
    project.configure(f"[models.m]\n{keys}\n")
    assert cause in project.doit(ok=False).stderr


def test_sizes_are_those_of_the_weights():
    sizes = models.sizes(models.Options(source="control/opt_pb/*"), Files(str(PADDLE)))
    assert sizes == {"branch.b": 16, "loop.w": 64}


def test_the_manuals_first_examples_work(project):
    project.write("models/ocr.nb", sample("tinyconv/meta2.nb"))
    project.configure(doc_blocks("docs/models.md", "toml")[0])
    assert sorted(project.ran()) == ["blobs:ocr_file", "models:ocr", "params:ocr_weights"]
    for line in doc_blocks("docs/models.md", "sh")[0].splitlines():
        project.bakein(*line.split()[1:])
    assert load(project.root / "old/ocr.nb").lite_version == "v2.13-rc"
    assert load(project.root / "exported").form == "protobuf"


def test_the_manuals_opt_task_runs_first_and_a_rerun_rewrites_nothing(project):
    path = {"PATH": f"{Path(tool('paddle_lite_opt')).parent}{os.pathsep}{os.environ['PATH']}"}
    shutil.copytree(PADDLE / "tinyconv/pb", project.root / "exported")
    project.write("dodo.py", doc_blocks("docs/models.md", "python")[0])
    project.configure(doc_blocks("docs/models.md", "toml")[1])
    assert project.ran("models:ocr", env=path) == ["optimise", "models:ocr"]
    before = project.mtimes()
    (project.root / "optimised.nb").unlink()
    assert "optimise" in project.ran(env=path)
    assert project.mtimes() == before


def test_an_older_runtime_needs_the_key(project):
    project.write("m.nb", sample("tinyconv/meta2.nb"))
    config = '[models.m]\nsource = "m.nb"\nlite_version = "v2.12"\n'
    project.configure(config)
    assert "allow_older_runtime = true" in project.doit(ok=False).stderr
    project.configure(config + "allow_older_runtime = true\n")
    assert project.ran() == ["models:m"]

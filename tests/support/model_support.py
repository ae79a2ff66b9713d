"""What the tests of Paddle models share."""

import json
from functools import cache

from bakein.core.files import Files
from bakein.core.models.convert import convert
from bakein.core.output import write_file
from bakein.core.tensors.formats.paddle.forms import read_model
from bakein.core.tensors.formats.paddle.program import MESSAGES, VALUE_FIELDS
from support import FIXTURES, REPO, run, tool

PADDLE = FIXTURES / "paddle"
LITE_FORMS = ["nb", "nb1", "nb0", "naive"]
FORMS = [*LITE_FORMS, "protobuf", "protobuf-separate"]
RUNTIME = "v2.13-rc"


@cache
def expected(sample):
    """What is recorded of the model that a sample, such as "tinyconv/pb", is a form of."""
    return json.loads((PADDLE / sample.partition("/")[0] / "expected.json").read_bytes())


def facts(sample):
    return expected(sample)["files"][sample.partition("/")[2]]


SAMPLES = [
    f"{folder.name}/{name}"
    for folder in sorted(PADDLE.iterdir())
    for name in expected(folder.name)["files"]
]
PROGRAMS = [sample for sample in SAMPLES if not sample.endswith("/pir")]


def load(path):
    """A sample, or the model at an absolute path."""
    return read_model(Files(), (PADDLE / path).as_posix())


def encode(model, form, lite_version=RUNTIME):
    converted = convert(model, form, "m", True, lite_version, allow_older_runtime=True)
    return {name: b"".join(chunks) for name, chunks in converted.items()}


def save(model, form, folder):
    """Write the model, and return the path that a runtime takes."""
    for name, data in encode(model, form).items():
        write_file(str(folder / name), [data])
    return folder / "m.nb" if form.startswith("nb") else folder


def editable(sample):
    model = load(sample)
    return model._replace(original=None, weights=[w._replace(record=None) for w in model.weights])


def new_attribute(name, kind, value):
    return MESSAGES["Attr"](name=name, type=kind, **{VALUE_FIELDS[kind]: value})


def run_in_lite(paths, inputs):
    """Each model's first output, flat, from the real runtime."""
    job = json.dumps({"models": [str(path) for path in paths], "inputs": inputs})
    script = REPO / "tests" / "core" / "models" / "run_lite.py"
    lines = run(tool("paddle-lite-python"), script, input=job).stdout.splitlines()
    results = [json.loads(line[7:]) for line in lines if line.startswith("result ")]
    assert len(results) == len(paths)
    return results


class Memory(Files):
    """Files that are not on disk."""

    def __init__(self, contents):
        super().__init__()
        self.contents = contents

    def is_file(self, path):
        return path in self.contents

    def is_dir(self, path):
        return path == "."

    def glob(self, pattern):
        return sorted(self.contents)

    def _load(self, path, map_from):
        return self.contents[path]

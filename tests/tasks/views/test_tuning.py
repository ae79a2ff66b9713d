import gzip
import json

import pytest

from bakein.core.files import Files
from bakein.tasks.views import tuning
from tuning_support import SAMPLES, expected, stored_results

FILES = Files(str(SAMPLES))


def test_every_tuning_file_is_recognised_even_if_damaged():
    paths = [*FILES.glob("**/*.bin"), *FILES.glob("merge/**"), *FILES.glob("*.cache")]
    paths += ["clblast_xdot_1_32.json", "kernel_tuner_cache.json", "plain_keys.expected.json"]
    assert [path for path in paths if not tuning.recognises(FILES, path)] == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("weights", b'\x10\0\0\0\0\0\0\0{"__metadata__":{}}'),
        ("params", bytes(16) + b"\4\0\0\0"),
        ("__model__", b"\n\x0e\x08\0\x10\xff"),
        ("empty", b""),
        ("notes.gz", gzip.compress(b"notes", mtime=0)),
        ("tensor.txt", b"4xf32=1"),
    ],
)
def test_other_inputs_are_left_to_their_views(project, name, content):
    project.write(name, content)
    assert not tuning.recognises(Files(str(project.root)), name)


def test_json_gives_each_keys_values_and_parameters():
    lists = [{"key": key, "values": values} for key, values in expected("edge_values").items()]
    assert tuning.as_json(FILES, "edge_values.bin") == {"format": "mace-1.0", "entries": lists}
    (entry,) = tuning.as_json(FILES, "clblast_xdot_1_32.json")["entries"]
    assert entry == {
        "key": "Xdot/32/n=16384",
        "values": [32, 32],
        "parameters": expected("clblast_xdot_1_32")["best"],
        "options": "-DPRECISION=32 -DWGS1=32",
        "device": "pthread-skylake-avx512-AMD EPYC",
    }


def test_inspect_shows_keys_and_values(project):
    project.write("a.toml", '"line\\n" = [4, 8]\nXdot = { W = 2 }')
    assert project.bakein("inspect", "a.toml").stdout.splitlines() == [
        "key     values",
        "Xdot    -DW=2",
        "line\\n  4 8",
        "2 keys, toml",
    ]
    assert json.loads(project.bakein("inspect", "a.toml", "--json").stdout)["format"] == "toml"


def test_inspect_shows_each_device_of_a_gzipped_file(project):
    results = stored_results(("A100", "8", {"W": 1}, 1.0), ("Mali_G52", "8", {"W": 2}, 1.0))
    project.write("results.json.gz", gzip.compress(results.encode()))
    assert project.bakein("inspect", "results.json.gz").stdout.splitlines() == [
        "device    key      values",
        "A100      scale/8  -DW=1",
        "Mali_G52  scale/8  -DW=2",
        "2 keys, kernel-tuner-results",
    ]

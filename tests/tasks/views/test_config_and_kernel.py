import json

from engine_support import CONFIG, fill


def test_inspect_shows_a_kernels_includes_but_not_its_text(project):
    project.write("a.cl", "// long comment\n#include <b.h>\nint   secret;\n")
    assert project.bakein("inspect", "a.cl").stdout.splitlines()[1:] == [
        "   2  <b.h>",
        "45 B; 12 B minified",
    ]


def test_inspect_shows_where_a_configs_bytes_go(project):
    fill(project, CONFIG + 'max_size = 2\n[blobs.later]\nsource = "@tuning:tuned/tuned.c"\n')
    lines = project.bakein("inspect", "bakein.toml").stdout.splitlines()
    assert "2 B over" in next(line for line in lines if line.startswith("blobs:logo"))
    assert any(line.split()[:4] == ["w", "params:net", "12", "B"] for line in lines)
    assert "blobs:later is not counted" in lines[-1]
    report = json.loads(project.bakein("inspect", "bakein.toml", "--json").stdout)
    net = {
        "task": "params:net",
        "max_size": None,
        "bytes": 12,
        "stored_bytes": 134,
        "items": {"w": 12},
    }
    assert report["targets"][2] == net

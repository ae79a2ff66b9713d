"""examples/tuning, with the real Kernel Tuner on PoCL."""

import json
import shutil

from support import REPO, run, tool


def winning_options(path):
    best = min(json.loads(path.read_bytes())["data"], key=lambda entry: entry["time"])
    return " ".join(f"-D{name}={value}" for name, value in best["tunable_parameters"].items())


def test_the_program_runs_as_tuned_and_an_edit_retunes_that_kernel_alone(project, monkeypatch):
    monkeypatch.setenv("TUNER_PYTHON", str(tool("kernel-tuner-python")))
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root / "cache"))
    tool("clang")
    leftovers = shutil.ignore_patterns("build", "results", ".doit.db*")
    shutil.copytree(REPO / "examples/tuning", project.root, ignore=leftovers, dirs_exist_ok=True)

    def expect_output(mean):
        results = project.root / "results"
        lines = [
            f"{name}: {winning_options(results / f'{name}.json')}" for name in ("scale", "clip")
        ]
        assert run(project.root / "build/main").stdout.splitlines() == [*lines, f"mean: {mean}"]

    assert {"tune:scale", "tune:clip"} <= set(project.ran())
    expect_output(2.75)
    assert project.ran() == []

    kernel = project.root / "kernels/scale.cl"
    kernel.write_text(kernel.read_text().replace("*= factor", "+= factor"))
    assert "scale.cl has changed since" in project.bakein("build").stdout
    assert [task for task in project.ran() if task.startswith("tune:")] == ["tune:scale"]
    expect_output(3.5)

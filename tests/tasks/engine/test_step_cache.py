"""The results of steps: kept for a few builds, never wrong, and encrypted with their target."""

from types import SimpleNamespace

import pytest

from bakein.core.files import MAP_FROM
from bakein.tasks.engine.disk import Disk
from bakein.tasks.engine.inputs import Inputs
from bakein.tasks.engine.step_cache import BUILDS_KEPT
from bakein.tasks.project.project import Project, Target
from support import KEY

SECRET = b"the weights themselves"


@pytest.fixture
def start(tmp_path):
    """Start a build of a target that is encrypted with this key, or plain."""

    def start(key=None, memos=None, read_only=False):
        (tmp_path / "key").write_text((key or b"").hex())
        options = SimpleNamespace(encrypted=bool(key), key_file="key", key_env=None)
        disk = Disk(Project(str(tmp_path), "bakein.toml", "out", {}))
        return Inputs(
            Target("blobs", "a", options), disk, {} if memos is None else memos, read_only
        )

    return start


def results(tmp_path):
    return sorted(tmp_path.glob("out/.bakein/a.steps/" + "?" * 32))


@pytest.mark.parametrize("key", [None, KEY])
@pytest.mark.parametrize("size", [0, 5, 5 << 20])
def test_a_result_outlives_a_build_that_never_finished(start, key, size):
    start(key).steps.put("step", [b"x" * size, memoryview(b"")])
    assert start(key).steps.run("step", lambda: 1 / 0) == b"x" * size
    assert start(key).steps.get("another") is None


@pytest.mark.parametrize("key", [None, KEY])
@pytest.mark.parametrize(
    "damage", [lambda d: b"", lambda d: d[:-1], lambda d: d[:14] + d[14:][::-1]]
)
def test_a_damaged_result_is_absent(start, tmp_path, key, damage):
    start(key).steps.put("step", [SECRET])
    (path,) = results(tmp_path)
    path.write_bytes(damage(path.read_bytes()))
    assert start(key).steps.get("step") is None


@pytest.mark.parametrize("key", [None, KEY])
def test_one_result_cannot_pass_for_another(start, tmp_path, key):
    for name in "ab":
        start(key).steps.put(name, [name.encode()])
    first, second = results(tmp_path)
    first.write_bytes(second.read_bytes())
    assert [start(key).steps.get(name) for name in "ab"].count(None) == 1


def test_the_last_few_builds_stay(start, tmp_path):
    for number in [*range(10), 9, 9, 9, 9]:  # a build that repeats the last pushes none out
        build = start()
        build.steps.run(str(number), lambda: b"result")
        build.step_cache.prune()
    kept = [number for number in range(10) if start().steps.get(str(number))]
    assert kept == list(range(10 - BUILDS_KEPT, 10))


def test_a_result_that_a_memo_relies_on_stays(start):
    memos = {}
    for number in range(10):
        build = start(memos=memos)
        build.memo("old", lambda build=build: build.steps.run("old", lambda: b"result"))
        build.steps.put(str(number), [])
        build.step_cache.prune()
    assert start().steps.get("old") == b"result"


def test_encrypting_a_target_leaves_no_plaintext(start, tmp_path):
    for key in (None, KEY):
        build = start(key)
        assert build.steps.get("step") is None
        build.steps.put("step", [SECRET])
        build.step_cache.prune()
    assert [SECRET in path.read_bytes() for path in results(tmp_path)] == [False]
    assert start(KEY[::-1]).steps.get("step") is None


@pytest.mark.parametrize("end", ["settle", "prune", "kill"])
@pytest.mark.parametrize("edited", [False, True])
def test_a_result_counts_only_if_the_mapped_inputs_stayed_as_they_were(
    start, tmp_path, end, edited
):
    (tmp_path / "large").write_bytes(b"A" * MAP_FROM)
    build = start()
    data = build.map("large")
    for letter in [b"B", b"A"] if edited else [None]:
        if letter:
            with open(tmp_path / "large", "r+b") as file:
                file.write(letter)
        build.steps.run("step", lambda: bytes(data[:1]))
    assert build.steps.get("step") == (b"B" if edited else b"A")
    if end != "kill":
        getattr(build.step_cache, end)()
        assert not list(tmp_path.rglob("*.tmp"))
    assert start().steps.get("step") == (None if edited or end == "kill" else b"A")


def test_a_dry_run_keeps_nothing(start, tmp_path):
    assert start(read_only=True).steps.run("step", lambda: b"result") == b"result"
    assert not (tmp_path / "out").exists()

from hypothesis import given
from hypothesis import strategies as st

from bakein.tasks.engine.facts import Content, Key, Matches
from bakein.tasks.engine.record import Record, RecordFile
from bakein.tasks.project.project import Project

FACTS = {Content("é"): "1", Matches("*"): ["é"], Key(None, "KEY"): None}
RECORD = Record.of({"kind": "blobs"}, FACTS, {"a/a.c": "2"}, {}, {"é": ("stamp", "1")})


@given(st.integers(0, 200), st.integers(0, 200), st.binary(max_size=8))
def test_a_damaged_record_is_whole_or_absent(tmp_path, start, length, junk):
    project = Project(str(tmp_path), "bakein.toml", "out", {})
    with RecordFile(project, "a").lock():
        RecordFile(project, "a").save(RECORD)
    path = tmp_path / "out/.bakein/a.json"
    good = path.read_bytes()
    path.write_bytes(damaged := good[:start] + junk + good[start + length :])
    loaded = RecordFile(project, "a").load()
    whole = (FACTS, RECORD.encode())
    assert (loaded and (loaded.facts, loaded.encode())) == (whole if damaged == good else None)

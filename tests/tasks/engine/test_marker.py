"""A marker may be damaged in any way, and still costs the user no file."""

from hypothesis import example, given
from hypothesis import strategies as st

from bakein.tasks.cli import main
from engine_support import BLOB
from support import Project

WORDS = [b"../../../bakein.toml", b"blobs", b"models", b"bakein wrote these files for logo:"]
WORDS += [b"logo.c"]
WORDS += [
    b"../../../logo.bin",
    b"..",
    b"/",
    b".bakein",
    b"\0",
    b"\xff",
    b"\xef\xbb\xbf",
    b"x" * 300,
]
LINES = st.lists(st.sampled_from(WORDS), max_size=2).map(b"".join)
SOUND_START = [WORDS[0], WORDS[1], WORDS[3]]


@example(sound_lines=3, lines=[b"../../../logo.bin", b".."], line_end=b"\r\n", next_config="")
@given(
    sound_lines=st.integers(0, 3),
    lines=st.lists(LINES, max_size=5),
    line_end=st.sampled_from([b"\n", b"\r\n"]),
    next_config=st.sampled_from([BLOB, BLOB + 'encoding = "asm"\n', ""]),
)
def test_any_marker(tmp_path_factory, sound_lines, lines, line_end, next_config):
    project = Project(tmp_path_factory.mktemp("marker"))
    build = ["build", "-c", str(project.root / "bakein.toml")]
    project.configure(BLOB)
    mine = [project.write("logo.bin", "mine")]
    assert main(build) == 0
    mine.append(project.write("build/generated/logo/notes.c", "mine"))
    marker = line_end.join([*SOUND_START[:sound_lines], *lines])
    project.write("build/generated/logo/.bakein", marker)
    project.configure(next_config)
    assert main(build) in (0, 1)
    assert [path.read_text() for path in mine] == ["mine", "mine"]

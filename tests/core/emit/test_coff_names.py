"""Any names give an object file in which LLVM finds the symbols that the header declares."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from arrays_support import bake, noise
from support import Project, run, tool

# A name of more than 8 bytes moves to the table of strings.
NAMES = st.text(min_size=1, max_size=12) | st.text("a._/", min_size=150, max_size=200)
SECTIONS = st.none() | st.from_regex(r"\.w[a-z.]{0,12}", fullmatch=True)


@settings(max_examples=settings().max_examples // 4)
@given(st.sets(NAMES.filter(lambda name: "\0" not in name), min_size=1, max_size=8), SECTIONS)
def test_any_names(tmp_path_factory, names, section):
    project = Project(tmp_path_factory.mktemp("names"))
    tensors = [noise(name, "uint8", 3) for name in sorted(names)]
    folder = bake(project, tensors, encoding="coff", section=section, export=True, shards=1)
    result = run(tool("llvm-readobj-19"), "--symbols", "--coff-directives", *folder.glob("*.obj"))
    declared = set(re.findall(r"\bbakein3_net_\w+", (folder / "net.h").read_text("utf-8")))
    assert len(declared) == len(names) and not result.stderr
    assert set(re.findall(r"Name: (\S+)", result.stdout)) == {
        *declared,
        "@feat.00",
        ".drectve",
        section or ".rdata",
    }
    assert set(re.findall(r"-export:(\w+)", result.stdout)) == declared

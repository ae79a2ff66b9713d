import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.verify.archives import find_entries
from bakein.core.verify.images import read_image
from bakein.core.verify.packages import Member, Unpacker
from bakein.core.verify.search import (
    PROBE_BYTES,
    SHORT_PROBE_BYTES,
    Index,
    ShortIndex,
    holds,
    occurrences,
)
from support import run, tool
from verify_support import noise, zipped


@pytest.mark.parametrize(
    ("index", "length"), [(Index, PROBE_BYTES), (ShortIndex, SHORT_PROBE_BYTES)]
)
@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(32, 600_000), st.data())
def test_the_index_finds_what_a_plain_search_does(index, length, size, choices):
    data, last = noise(size, size), size - length
    seam = min(last, (1 << 18) - choices.draw(st.integers(0, 40)))
    starts = [0, last, seam, choices.draw(st.integers(0, last))]
    probes = [data[at : at + length] for at in starts] + [noise("absent", length)]
    hits = index(probes).scan(view := memoryview(data))
    for probe in probes:
        found = sorted(at for at in hits.offsets(probe) if holds(view, at, probe))
        assert found == list(occurrences(data, probe))


@pytest.mark.parametrize("target", ["x86_64-linux", "powerpc-linux", "arm64-macos", "i686-windows"])
def test_damaged_files_give_a_result_or_a_message(project, target):
    project.write("set/a.txt", "text")
    project.configure('[blobs.s]\nsources = "set"\n')
    project.bakein("build")
    source, cwd = project.output / "s/s_shard0.c", project.root
    run(tool("clang-19"), f"--target={target}", "-ffreestanding", "-c", source, "-oa.o", cwd=cwd)
    run(tool("llvm-ar-19"), "rc", "a.a", "a.o", cwd=cwd)
    code, library = (cwd / "a.o").read_bytes(), (cwd / "a.a").read_bytes()
    assert read_image(memoryview(library)).machine and b"a.txt" in find_entries(memoryview(code))
    fat = b"\xca\xfe\xba\xbe" + b"".join(n.to_bytes(4) for n in (1, 7, 3, 28, len(code), 0)) + code
    chance = random.Random(0)
    for _ in range(2000):
        data = bytearray(chance.choice([code, library, fat, zipped({"a": code})]))
        for _ in range(chance.randint(1, 6)):
            data[chance.randrange(len(data))] = chance.choice([0, 1, 255, chance.randrange(256)])
        data = data[: chance.choice([None, None, chance.randrange(len(data))])]
        try:
            for member in Unpacker().members(Member("file", "file", memoryview(data))):
                read_image(member.data)
                find_entries(member.data)
        except UserError as error:
            assert error.path

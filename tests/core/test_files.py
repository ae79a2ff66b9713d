import mmap
import os
import sys

import pytest

from bakein.core.errors import UserError
from bakein.core.files import MAX_LOADED, Files
from bakein.core.globs import fits
from bakein.core.output import write_file
from support import KEY, run


@pytest.fixture
def files(project):
    for path in ["a.cl", "B.cl", ".#a.cl", "x[1].cl", "s/c.cl", "s/t/d.cl", ".git/e.cl", "f.cl/g"]:
        project.write(f"k/{path}", "")
    (project.root / "k/s/t/up").symlink_to("../..")
    return Files(str(project.root))


@pytest.mark.parametrize(
    ("pattern", "matches"),
    [
        ("k/*.cl", "k/B.cl k/a.cl k/x[1].cl"),
        ("./k/**/?.cl", "k/B.cl k/a.cl k/s/c.cl k/s/t/d.cl"),
        ("*/s/**", "k/s/c.cl k/s/t/d.cl"),
        ("k/x[1].cl", "k/x[1].cl"),
        ("k/s/", "k/s"),
        ("k/.#*", "k/.#a.cl"),
        ("nowhere/*", ""),
    ],
)
def test_globs_are_sorted_skip_hidden_names_and_survive_link_loops(files, pattern, matches):
    assert files.glob(pattern) == matches.split()
    assert all(fits(path, pattern) for path in matches.split())
    assert not fits("k/s.h", pattern)


def test_what_is_no_file_is_named(files, project):
    os.mkfifo(project.root / "pipe")
    project.write("lfs", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    for path, cause in [
        ("k", "folder"),
        ("pipe", "not a file"),
        ("no", "No such"),
        ("lfs", "pull"),
    ]:
        with pytest.raises(UserError, match=f"^{path}: .*{cause}"):
            files.map(path)


def test_a_huge_file_is_refused_without_being_loaded(files, project):
    os.truncate(project.write("huge", ""), MAX_LOADED + 1)
    with pytest.raises(UserError, match="over 1 GiB"):
        files.text("huge")


def test_many_middling_files_are_mapped_rather_than_held(files, project):
    project.write("w", bytes(1 << 20))
    assert isinstance([files.map("w") for _ in range(40)][-1].obj, mmap.mmap)


@pytest.mark.not_on_windows("the limit is POSIX's")
def test_more_files_can_be_mapped_than_a_shell_allows_to_be_open(project):
    project.write("w", bytes(4 << 20))
    code = "from bakein.core.files import Files; print(len([Files().map('w') for _ in range(99)]))"
    limited = ["sh", "-c", 'ulimit -Sn 32; exec "$@"', "-", sys.executable, "-c", code]
    assert run(*limited, cwd=project.root).stdout == "99\n"


@pytest.mark.parametrize("form", ["{}", "\ufeff{}\r\n", "# ours\n\n  {}  # yes\n", "#\r{}"])
def test_a_key_file_as_people_save_it(files, project, form):
    project.write("key", form.format(KEY.hex().upper()))
    assert files.key("key", "UNSET_VARIABLE") == KEY


@pytest.mark.parametrize("text", [KEY.hex()[1:], KEY.hex() + "00", KEY.hex().encode("utf-16"), KEY])
def test_a_bad_key_is_refused_without_being_quoted(files, project, text):
    project.write("key", text)
    with pytest.raises(UserError, match=r"^key: is not a key") as caught:
        files.key("key", None)
    assert KEY.hex()[8:16] not in str(caught.value)


def test_a_key_pasted_in_place_of_its_variable_is_not_quoted(files):
    with pytest.raises(UserError, match="must not be the key itself") as caught:
        files.key(None, KEY.hex())
    assert KEY.hex() not in str(caught.value)


def test_a_file_is_replaced_only_whole_and_only_if_it_differs(tmp_path):
    def failing():
        yield b"half"
        raise UserError("no")

    path = str(tmp_path / "new" / "file")
    assert [write_file(path, [b"a", b"b"]), write_file(path, [b"ab"])] == [True, False]
    with pytest.raises(UserError):
        write_file(path, failing())
    assert [(each.name, each.read_text()) for each in (tmp_path / "new").iterdir()] == [
        ("file", "ab")
    ]

"""Which files are ours to replace and remove."""

import shutil

import pytest

from engine_support import BLOB, fill
from support import Project

STRANGERS = ["notes.txt", "logo_helpers.c", "logo.o", "logo_1.c", "other.h", "sub/logo.c"]
STRANGERS += ["logo.cc", "model.pdmodel"]  # these are ours in other kinds' folders


@pytest.fixture
def built(project):
    fill(project, BLOB + 'encoding = "asm"\n').doit()
    return project


def names(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


def test_the_marker_names_the_config(built):
    assert (built.output / "logo/.bakein").read_text() == (
        "../../../bakein.toml\nblobs\nbakein wrote these files for logo:\nlogo.h\nlogo_shard0.S\n"
    )


@pytest.mark.parametrize("state", ["kept", "lost"])
def test_files_no_longer_produced_go_and_others_stay(built, state):
    for name in STRANGERS:
        built.write(f"build/generated/logo/{name}", "mine")
    if state == "lost":
        shutil.rmtree(built.output / ".bakein")
    built.configure(BLOB)
    built.doit()
    assert names(built.output / "logo") == {".bakein", "logo.h", "logo.c", *STRANGERS}
    built.configure("")
    built.doit()
    assert names(built.output / "logo") == {".bakein", *STRANGERS}
    assert "removed" not in built.doit().stdout
    built.configure(BLOB)
    assert built.ran() == ["blobs:logo"]


@pytest.mark.parametrize("output", [".", "src"])
def test_a_folder_without_the_marker_is_refused_and_never_cleaned(project, output):
    fill(project, f'output = "{output}"\n{BLOB}')
    mine = project.write(f"{output}/logo/logo.c", "mine")
    assert "logo: holds files that bakein did not write" in project.doit(ok=False).stderr
    project.doit("clean")
    project.configure(f'output = "{output}"')
    project.doit()
    assert names(mine.parent) == {"logo.c"}
    assert mine.read_text() == "mine"


def test_two_configs_share_an_output_but_not_a_target(built):
    built.write("other.toml", BLOB.replace("blobs.logo", "blobs.icon"))
    built.bakein("build", "-c", "other.toml")
    assert built.ran() == []
    assert (built.output / "icon/icon.h").exists()
    built.write("other.toml", BLOB)
    assert "belongs to" in built.bakein("build", "-c", "other.toml", ok=False).stderr


def test_a_renamed_config_takes_its_folders_along(built):
    (built.root / "bakein.toml").rename(built.root / "assets.toml")
    built.bakein("build", "-c", "assets.toml")
    assert "assets.toml" in (built.output / "logo/.bakein").read_text()


def test_a_damaged_marker_is_mended(built):
    before = built.outputs()
    built.write("build/generated/logo/.bakein", b"\xff\0")
    built.doit()
    assert built.outputs() == before


def test_a_link_in_place_of_an_output_is_not_written_through(built):
    mine = built.write("mine.h", "mine")
    (built.output / "logo/logo.h").unlink()
    (built.output / "logo/logo.h").symlink_to(mine)
    built.doit()
    assert mine.read_text() == "mine"


@pytest.mark.parametrize("output", ["build/generated", "."])
def test_globs_never_look_into_the_output(project, output):
    project.configure(f'output = "{output}"\n[blobs.header]\nsource = "**/*.h"\n')
    project.write("include/only.h", "x")
    assert [project.ran(), project.ran()] == [["blobs:header"], []]


@pytest.mark.parametrize("name", ["*.h", "logo.h"])
def test_a_path_into_the_output_says_so(built, name):
    built.configure(f'[blobs.copy]\nsource = "build/generated/logo/{name}"\n{BLOB}')
    assert "inside `output`; read a target as @kind:name" in built.doit(ok=False).stderr


def test_a_target_that_changes_kind_leaves_nothing_behind(built):
    shutil.rmtree(built.output / ".bakein")
    built.configure('[tuning.logo]\nsources = "tuning/base.toml"\n')
    built.doit()
    assert names(built.output / "logo") == {".bakein", "logo.h", "logo.c"}


@pytest.mark.parametrize("name", ["logo_shard1.S", "logo.c", f"logo_{'0' * 32}.bin"])
def test_a_name_that_fits_our_pattern_does_not_make_a_file_ours(built, name):
    mine = built.write(f"build/generated/logo/{name}", "mine")
    built.write("logo.bin", "BBBB")
    built.doit()
    built.doit("clean")
    assert mine.read_text() == "mine"


def test_a_file_of_the_user_s_where_an_output_must_go_stops_the_build(built):
    before = built.outputs()
    built.write("build/generated/logo/logo.c", "mine")
    built.configure(BLOB)
    assert "logo/logo.c: was not written by bakein" in built.doit(ok=False).stderr
    assert built.outputs() == before | {"logo/logo.c": b"mine"}


def test_a_copy_of_our_file_is_the_user_s(built):
    copy = built.write("build/generated/logo/old.h", built.outputs()["logo/logo.h"])
    built.doit("clean")
    assert copy.exists()


def test_a_lost_marker_is_written_again(built):
    before = built.outputs()
    (built.output / "logo/.bakein").unlink()
    built.doit()
    assert built.outputs() == before


def test_a_config_and_its_target_renamed_together_leave_nothing_behind(built):
    (built.root / "bakein.toml").unlink()
    built.write("assets.toml", BLOB.replace("blobs.logo", "blobs.icon"))
    built.bakein("build", "-c", "assets.toml")
    assert not (built.output / "logo").exists()


def test_two_projects_whose_outputs_link_to_one_folder_leave_each_other_alone(tmp_path):
    (tmp_path / "common").mkdir()
    for name in "ab":
        project = fill(Project(tmp_path / name), BLOB.replace("blobs.logo", f"blobs.{name}"))
        (project.root / "build").symlink_to(tmp_path / "common", target_is_directory=True)
        project.doit()
    assert {"a/a.h", "b/b.h"} <= project.outputs().keys()
    project.configure(BLOB.replace("blobs.logo", "blobs.a"))
    assert "belongs to" in project.doit(ok=False).stderr


def test_a_copy_of_a_whole_folder_is_the_user_s(built):
    copy = shutil.copytree(built.output / "logo", built.output / "logo_before")
    built.doit()
    assert names(copy) == names(built.output / "logo")


@pytest.mark.parametrize("state", ["kept", "lost"])
def test_a_file_written_by_hand_to_replace_a_target_stays(built, state):
    if state == "lost":
        shutil.rmtree(built.output / ".bakein")
    built.configure("")
    mine = built.write("build/generated/logo/logo.h", "mine")
    built.doit()
    assert names(mine.parent) == {".bakein", "logo.h"}
    assert "removed" not in built.doit().stdout

"""`[blobs.NAME]` as users meet it."""

import pytest

from arrays_support import ENCODINGS
from support import run

DATA = bytes(range(256)) * 40 + b"??/"
WRITE = """
#include <stdio.h>
#include "3d-model.h"
int main(void) {
  for (size_t i = 0; i < n3d_model_size; i++) putchar(n3d_model_data[i]);
  return 0;
}
"""


@pytest.mark.parametrize("encoding", ENCODINGS)
@pytest.mark.parametrize("data", [b"", DATA], ids=["empty", "full"])
def test_a_file_comes_back_whole(project, encoding, data):
    project.write("model.bin", data)
    project.configure(f'[blobs.3d-model]\nsource = "model.bin"\nencoding = "{encoding}"\n')
    project.bakein("build")
    assert run(project.compile(WRITE, compiler=ENCODINGS[encoding]), text=False).stdout == data


@pytest.mark.parametrize("encoding", ["asm", "embed"])
def test_a_target_s_name_need_not_be_ascii(project, encoding):
    project.write("model.bin", b"\7")
    project.configure(f'[blobs."é"]\nsource = "model.bin"\nencoding = "{encoding}"\n')
    project.bakein("build")
    main = '#include "é.h"\nint main(void) { return u00e9_data[0] != 7; }\n'
    run(project.compile(main, compiler=ENCODINGS[encoding]))


def test_a_blob_over_max_size_names_the_target_and_the_excess(project):
    project.configure('[blobs.model]\nsource = "model.bin"\nmax_size = "1KiB"\n')
    project.write("model.bin", bytes(1024))
    project.bakein("build")
    project.write("model.bin", bytes(1025))
    error = project.bakein("build", ok=False).stderr
    assert "blobs:model takes 1025 bytes, which is 1 byte over its max_size" in error


def test_a_glob_of_several_files_is_refused(project):
    project.write("a.bin", b"a")
    project.write("b.bin", b"b")
    project.configure('[blobs.model]\nsource = "*.bin"\n')
    assert (
        "matches a.bin, b.bin, but a blob is one file" in project.bakein("build", ok=False).stderr
    )


def test_a_git_lfs_pointer_is_refused(project):
    project.write("model.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n")
    project.configure('[blobs.model]\nsource = "model.bin"\n')
    assert "git lfs pull" in project.bakein("build", ok=False).stderr

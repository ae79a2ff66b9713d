"""`[blobs.NAME]` as users meet it."""

import os
from hashlib import sha256

import pytest

from arrays_support import ENCODINGS
from kernel_support import write_all
from support import STRICT, run, tool

pytestmark = pytest.mark.one_case_on_windows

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


@pytest.mark.parametrize("encoding", ["auto", "asm"])
def test_a_nul_follows_the_data_and_is_not_counted(project, encoding):
    project.write("a.txt", "0123456789abcdef")
    keys = f'nul = true\nencoding = "{encoding}"\n'
    project.configure(
        f'[blobs.plain]\nsource = "a.txt"\n{keys}[blobs.set]\nsources = "*.txt"\n{keys}'
        f'[blobs.data]\nsource = "a.txt"\ncompress = true\n{keys}'
    )
    project.bakein("build")
    main = """#include <string.h>
    #include "plain.h"
    #include "set.h"
    #include "data.h"
    int main(void) {
      char out[18] = "xxxxxxxxxxxxxxxxx";
      if (data_decrypt(NULL, out, data_size) || out[16] != 'x') return 1;
      if (data_decrypt(NULL, out, sizeof out) || strcmp(out, "0123456789abcdef")) return 2;
      if (sizeof plain_data != 17 || strcmp((const char *)plain_data, out)) return 3;
      return strcmp(set_data("a.txt"), out) || plain_size + data_size + set_size("a.txt") != 48;
    }\n"""
    run(project.compile(main, "-fsanitize=address"))


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_code_written_for_xxd_links_unchanged_with_symbol(project, encoding):
    project.write("model.bin", DATA)
    keys = f'source = "model.bin"\nsymbol = "g_model_data"\nencoding = "{encoding}"\n'
    project.configure(f"[blobs.legacy]\n{keys}")
    project.bakein("build")
    main = """#include <stdio.h>
    extern const unsigned char g_model_data[];
    extern const unsigned int g_model_data_len, g_model_data_size;
    int main(void) {
      return fwrite(g_model_data, 1, g_model_data_len, stdout) != g_model_data_size;
    }\n"""
    flags = ["-O2", "-flto", *["-fuse-ld=lld"] * (encoding == "embed")]
    program = project.compile(main, *flags, compiler=ENCODINGS[encoding])
    assert run(program, text=False).stdout == DATA


@pytest.mark.parametrize("symbol", ["model", "model_data", "other"])
@pytest.mark.parametrize("language", ["c", "c++"])
def test_a_symbol_may_be_one_of_the_blob_s_own_names(project, symbol, language):
    project.write("model.bin", b"\7\1")
    project.configure(f'[blobs.model]\nsource = "model.bin"\nsymbol = "{symbol}"\n')
    project.bakein("build")
    test = f"model_data[0] != 7 || model_size != 2 || {symbol}[1] != 1 || {symbol}_len != 2"
    main = project.write("main.txt", f'#include "model.h"\nint main(void) {{ return {test}; }}\n')
    folder, program = project.output / "model", project.root / "program"
    run(
        tool("gcc"),
        *STRICT,
        f"-I{folder}",
        *folder.glob("*.c"),
        "-x",
        language,
        main,
        "-o",
        program,
    )
    run(program)


SITE = {"index.html": b"<p>\0</p>", "a/b/é.css": DATA, "a/empty": b"", "odd ??) name": b"1"}
LIST = """
#include <stdio.h>
#include <string.h>
#include "site.h"
int main(void) {
  static char copy[1 << 14];
  for (size_t i = 0; i < site_count; i++) {
    const char *name = site_name(i);
    const void *data = site_data(name);
    size_t size = site_size(name);
    if ((uintptr_t)data % 32 || site_decrypt(name, NULL, copy, size) || memcmp(copy, data, size))
      return 1;
    printf("%s %s ", name, site_hash(name));
    fwrite(data, 1, size, stdout);
  }
  return site_data("absent") || site_data(NULL) || site_decrypt("a/empty", NULL, NULL, 0);
}
"""


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_set_is_found_by_path_aligned_and_with_no_copy(project, encoding):
    site = {
        name.replace("?", "!") if os.name == "nt" else name: data for name, data in SITE.items()
    }
    others = {"www/.hidden": "", "www/old/a.html": "", "www/a/b/x.map": ""}
    write_all(project.root, {f"www/{name}": data for name, data in site.items()} | others)
    keys = f'exclude = ["www/old", "**/*.map"]\nalign = 32\nshards = 3\nencoding = "{encoding}"'
    project.configure(f'[blobs.site]\nsources = "www/**/*"\n{keys}\n')
    project.bakein("build")
    assert run(project.compile(LIST, compiler=ENCODINGS[encoding]), text=False).stdout == b"".join(
        f"{name} {sha256(data).hexdigest()[:32]} ".encode() + data
        for name, data in sorted(site.items())
    )


def test_an_edit_to_a_set_rewrites_one_shard_and_the_log_names_the_file(project):
    write_all(project.root, {f"www/{index}.txt": str(index) for index in range(40)})
    project.configure('[blobs.site]\nsources = "www"\nshards = 8\n')
    project.bakein("build")
    before = project.mtimes()
    project.write("www/7.txt", "longer")
    assert "changed '7.txt'" in project.bakein("build").stdout
    (touched,) = [name for name, time in project.mtimes().items() if time != before[name]]
    assert "site_shard" in touched
    (project.root / "www/8.txt").rename(project.root / "www/eight.txt")
    assert "added 'eight.txt'; dropped '8.txt'" in project.bakein("build").stdout
    main = 'int main(void) { return site_size("eight.txt") != 1 || site_data("8.txt"); }'
    run(project.compile(f'#include "site.h"\n{main}\n'))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("", "source: this key is required"),
        ('source = "a/x"\nsources = "a/*"', "drop either"),
        ('source = "a/x"\nexclude = "b"', "exclude: needs `sources`"),
        ('source = "a/x"\nsymbol = "a b"', "symbol: must be a C name"),
        ('source = "a/x"\nsymbol = "a"\ncompress = true', "symbol: needs one `source`"),
        ('sources = ["a/*", "b/*"]', "b/x: is named 'x', and so is a/x"),
        ('sources = "a/*"\nexclude = "a"', "`exclude` leaves no files"),
        ('sources = "lfs/*"', "git lfs pull"),
    ],
)
def test_mistakes_name_their_cause(project, keys, message):
    pointer = "version https://git-lfs.github.com/spec/v1\n"
    write_all(project.root, {"a/x": "", "b/x": "", "lfs/x": pointer})
    project.configure(f"[blobs.site]\n{keys}\n")
    assert message in project.bakein("build", ok=False).stderr


@pytest.mark.parametrize("key", ["source", "sources"])
def test_the_log_says_when_a_model_is_cut_short(project, key):
    project.write("m.TFLITE", b"\x18\0\0\0TFL3\0\0")
    project.configure(f'[blobs.model]\n{key} = "m.TFLITE"\n')
    assert "m.TFLITE is a TFLite model that is truncated" in project.bakein("build").stdout


def test_a_set_of_another_target_s_files_names_them_without_the_output_folder(project):
    project.write("a.bin", b"a")
    project.configure('[blobs.a]\nsource = "a.bin"\n[blobs.site]\nsources = "@blobs:a/*.h"\n')
    project.bakein("build")
    run(project.compile('#include "site.h"\nint main(void) { return !site_data("a.h"); }\n'))

"""[kernels.NAME], through doit and a C compiler."""

import hmac
import os
import shutil
import struct

import pytest
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from bakein.core.files import Files
from bakein.core.pack.packer import Packer
from bakein.tasks.kinds import kernels
from bakein.tasks.kinds.options import OptionError, parse_options
from kernel_support import KERNELS, decrypted, mace_map, write_all
from support import KEY, STRICT, Project, doc_blocks, run, tool

pytestmark = pytest.mark.one_case_on_windows

CONFIG = '[kernels.gpu]\nsources = "cl/**/*.cl"\ninclude_dirs = ["first", "inc"]\n'
SOURCES = {
    "cl/a.cl": "int before;\n#include <b.h>\nint between;\n#include <d.h>\nint after;\n",
    "cl/image/conv.cl": "#include <d.h>\nint secret_conv;\n",
    "cl/empty.cl": "",
    "inc/b.h": '#include "c.h"\nint b;\n',
    "inc/c.h": "int c;\n",
    "inc/d.h": "int secret_d;\n",
    "first/.keep": "",
}
TEXTS = {
    "a": b"int before;\nint c;\nint b;\nint between;\nint secret_d;\nint after;\n",
    "empty": b"",
    "image/conv": b"int secret_d;\nint secret_conv;\n",
}
NOT_FOUND, REJECTED = 1, 3


def build(project, options='key_file = "k.key"', sources=SOURCES, **how):
    write_all(project.root, {**sources, "k.key": KEY.hex()})
    project.configure(CONFIG + options)
    return project.doit(**how)


def texts(project, *flags, **how):
    return {name: text for name, (_, _, text) in decrypted(project, *flags, **how).items()}


def changed_by(project, edits):
    before = project.mtimes()
    write_all(project.root, edits)
    project.doit()
    return {name for name, mtime in project.mtimes().items() if before.get(name) != mtime}


@pytest.mark.parametrize("options", ['key_file = "k.key"\nshards = 7', 'cipher = "none"'])
def test_kernels_come_back_with_their_includes(project, options):
    build(project, options)
    assert texts(project, "-fsanitize=address,undefined", "-fno-sanitize-recover=all") == TEXTS


@pytest.mark.parametrize("compiler", ["gcc", "clang", "gcc-latest", "aarch64-linux-gnu-gcc"])
def test_optimising_compilers_have_nothing_to_say(project, compiler):
    build(project)
    sources = sorted(project.output.glob("gpu/*.c"))
    run(
        tool(compiler),
        "-std=c99",
        *STRICT,
        "-Wconversion",
        "-O2",
        "-D_FORTIFY_SOURCE=2",
        "-c",
        *sources,
        cwd=project.root,
    )


def test_a_big_endian_machine_decrypts_them(project):
    build(project)
    machine = {"compiler": "powerpc-linux-gnu-gcc", "runner": [tool("qemu-ppc")]}
    assert texts(project, "-static", **machine) == TEXTS


def test_cortex_m4_needs_no_ram_and_no_heap(project):
    build(project)
    flags = ["-mcpu=cortex-m4", "-mthumb", "-Os", "-std=c99", *STRICT, "-r", "-nostdlib"]
    linked = project.root / "all.o"
    run(tool("arm-none-eabi-gcc"), *flags, *project.output.glob("gpu/*.c"), "-o", linked)
    assert run(tool("arm-none-eabi-size"), linked).stdout.split()[7:9] == ["0", "0"]
    needed = set(run(tool("arm-none-eabi-nm"), "-uj", linked).stdout.split())
    assert needed <= {"memcpy", "memmove", "memset", "strcmp", "strlen"}


def test_two_targets_serve_one_cpp_file(project):
    build(project, 'key_file = "k.key"\n[kernels.3d]\nsources = "cl/empty.cl"\ncipher = "none"')
    main = '#include "gpu/gpu.h"\n#include "3d/3d.h"\nint main() { return n3d_size("empty") - 1; }'
    run(tool("gcc"), "-c", *project.output.glob("*/*.c"), cwd=project.root)
    inputs = [project.write("main.cc", main), *project.root.glob("*.o")]
    run(tool("g++"), "-std=c++11", *STRICT, f"-I{project.output}", *inputs, cwd=project.root)
    run(project.root / "a.out")


@pytest.mark.not_on_windows("no file can have these names there")
def test_odd_names_and_long_kernels_stay_legal_c(project):
    names = ["a.b", "a_b", "é", 'q"\n??', "x*/y", "Z"]
    text = b"x" * 70_000 + b"\n"
    build(project, sources={f"cl/{name}.cl": text for name in names})
    assert texts(project) == dict.fromkeys(names, text)


def test_a_wrong_key_gives_an_error_and_no_text(project):
    build(project)
    assert {status for status, _, _ in decrypted(project, key=bytes(32)).values()} == {REJECTED}


LONG_HEADERS = {
    "cl/a.cl": SOURCES["cl/a.cl"],
    "cl/image/conv.cl": SOURCES["cl/image/conv.cl"],
    "inc/b.h": "int b;\n" * 30,
    "inc/d.h": "int d;\n" * 30,
}


def test_damage_to_any_stored_bit_gives_an_error_and_no_text(project):
    build(project, 'key_file = "k.key"\nencoding = "asm"', LONG_HEADERS)
    (payload,) = project.output.glob("gpu/*.bin")
    (project.output / "gpu/gpu_shard0.S").unlink()
    main = (KERNELS / "damage.c").read_text().replace("THE_KEY", ", ".join(map(str, KEY)))
    archive = payload.read_bytes()[:-16]  # without the tag, which only names the payload
    main = main.replace("THE_ARCHIVE", ",\n".join(map(str, archive)))
    program = project.compile(main, "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
    # Only the archive's first two numbers, which are mere bounds, can grow without harm.
    assert set(map(int, run(program).stdout.split())) <= set(range(8))


def test_an_index_that_is_out_of_order_never_gives_another_kernel(project):
    build(project)
    path = project.output / "gpu/gpu.c"
    path.write_text(path.read_text().replace("  0, 1, 2,", "  2, 1, 0,"))
    main = f"""#include "gpu.h"
    int main(void) {{
      const uint8_t key[32] = {{{", ".join(map(str, KEY))}}};
      char out[99];
      return gpu_decrypt("a", key, out, sizeof out);
    }}\n"""
    assert run(project.compile(main), ok=False).returncode == NOT_FOUND


def test_the_stored_bytes_follow_the_documented_derivations(project):
    text = b"int x;\n"
    build(project, 'key_file = "k.key"\nencoding = "asm"', {"cl/a.cl": text})
    hash_key = HKDF(SHA256(), 32, None, b"bakein kernel hash").derive(KEY)
    text_hash = hmac.digest(hash_key, text, "sha256")[:16].hex().encode()
    head = struct.pack("<III", len(text), len(text), 0) + text_hash + b"\0a\0"
    data = b"".join(Packer(KEY, True).pack(head, len(text), lambda: [text]).chunks())
    data_at = 24 + len(head)
    directory = struct.pack("<6I", data_at + len(data), 1, 24, len(head), data_at, len(data))
    assert directory + head + data in [output[:-16] for output in project.outputs().values()]
    assert decrypted(project)["a"][1] == text_hash


@pytest.mark.parametrize("shards", [1, 5])
def test_shared_pieces_are_found_in_any_shard(project, shards):
    build(project, f'key_file = "k.key"\nshards = {shards}', LONG_HEADERS)
    b, d = (LONG_HEADERS[f"inc/{name}.h"].encode() for name in "bd")
    assert texts(project) == {
        "a": b"int before;\n" + b + b"int between;\n" + d + b"int after;\n",
        "image/conv": d + b"int secret_conv;\n",
    }


def test_neither_key_nor_text_reaches_a_file_even_when_optimised(project):
    build(project)
    decrypted(project, "-O3", "-flto")
    assert b"secret" not in (project.root / "program").read_bytes()
    for path in filter(os.path.isfile, project.output.rglob("*")):
        assert not any(each in path.read_bytes() for each in (b"secret_", KEY, KEY.hex().encode()))


def test_the_variable_overrides_the_key_file(project):
    build(project, 'key_file = "k.key"\nkey_env = "GPU_KEY"', env={"GPU_KEY": "ab" * 32})
    assert texts(project, key=b"\xab" * 32) == TEXTS
    project.doit()
    assert texts(project) == TEXTS


def test_a_missing_key_says_how_to_make_one(project):
    assert "bakein key new gone.key" in build(project, 'key_file = "gone.key"', ok=False).stderr


def test_a_nested_header_changes_only_its_kernels_hash(project):
    build(project)
    before = decrypted(project)
    assert changed_by(project, {"inc/c.h": "long c;\n"}) == {"gpu/gpu_shard0.c"}
    assert [name for name, row in decrypted(project).items() if row[1] != before[name][1]] == ["a"]


def test_new_kernels_and_shadowing_headers_are_picked_up(project):
    build(project)
    changed_by(project, {"cl/new.cl": "#include <d.h>\n"})
    changed_by(project, {"first/d.h": "int shadow;\n"})
    assert texts(project)["new"] == b"int shadow;\n"
    project.write("cl/new.cl", "\n#include <gone.h>\n")
    assert "cl/new.cl:2: <gone.h> is not found" in project.doit(ok=False).stderr


def test_a_folder_that_becomes_a_link_changes_where_dots_lead(project):
    sources = {"cl/a.cl": '#include "sub/../b.h"', "cl/b.h": "near", "far/b.h": "far"}
    build(project, sources={**sources, "far/sub/.keep": ""})
    (folder := project.root / "cl/sub").mkdir()
    project.doit()
    folder.rmdir()
    folder.symlink_to("../far/sub")
    project.doit()
    assert texts(project) == {"a": b"far\n"}


def test_a_link_that_becomes_a_copy_is_another_file_to_pragma_once(project):
    header = "#pragma once\nonce\n"
    (link := project.write("cl/b.h", "")).unlink()
    link.symlink_to("a.h")
    build(project, sources={"cl/a.cl": '#include "a.h"\n#include "b.h"\n', "cl/a.h": header})
    assert texts(project)["a"].count(b"once") == 1
    link.unlink()
    link.write_text(header)
    project.doit()
    assert texts(project)["a"].count(b"once") == 2


def test_a_folder_in_place_of_a_glob_is_shown_the_glob(project):
    project.write("cl/a.cl", "")
    project.configure('[kernels.gpu]\nsources = "cl"\ncipher = "none"')
    assert 'sources = "cl/**/*.cl"' in project.doit(ok=False).stderr


def test_comments_and_touches_change_no_output(project):
    build(project)
    commented = {name: f"/* new\n */\n{text}  // too" for name, text in SOURCES.items()}
    assert changed_by(project, SOURCES) == changed_by(project, commented) == set()


def test_one_edit_rewrites_one_shard_even_if_a_header_becomes_shared(project):
    build(project, 'key_file = "k.key"\nshards = 16')
    assert len(changed_by(project, {"cl/empty.cl": "#include <b.h>\nint x;\n"})) == 1


def test_a_shared_header_is_stored_once_and_shards_follow_the_size(project):
    many = {f"cl/k{i}.cl": f"#include <big.h>\nint k{i};\n" for i in range(20)}
    options = 'key_file = "k.key"\ncompress = false'
    build(project, options, {**many, "inc/big.h": "int big;\n" * 40_000})
    shards = [data for name, data in project.outputs().items() if "shard" in name]
    assert len(shards) == 2 and sum(map(len, shards)) < 1.1 * 4 * 360_000
    assert texts(project)["k7"] == b"int big;\n" * 40_000 + b"int k7;\n"


def test_two_checkouts_give_the_same_bytes(project, tmp_path):
    other, options = Project(tmp_path / "other"), 'key_file = "k.key"\nminify = false\nshards = 3'
    build(project, options, env={"PYTHONHASHSEED": "1"})
    build(other, options, dict(reversed(SOURCES.items())), env={"PYTHONHASHSEED": "2"})
    assert project.outputs() == other.outputs()


def test_two_kernels_with_one_name_are_refused(project):
    write_all(project.root, {"x/a.cl": "", "y/a.cl": ""})
    project.configure('[kernels.gpu]\nsources = ["x/*.cl", "y/*.cl"]\ncipher = "none"')
    assert "y/a.cl: is named 'a', and so is x/a.cl" in project.doit(ok=False).stderr


CHECKED = {
    "cl/a.cl": "#include <t.h>\nkernel void a(global T *x) { x[get_global_id(0)] = 1; }\n",
    "inc/t.h": "// a comment\n\ntypedef TYPE T;\n",
}


@pytest.mark.parametrize("layout", ['cipher = "none"', 'layout = "mace-1.1"'])
def test_check_reports_the_original_file_and_line(project, layout):
    tool("clang")
    report = build(project, f"{layout}\ncheck = true", CHECKED, ok=False).stderr
    assert "inc/t.h:3:9: unknown type name 'TYPE' (while checking cl/a.cl)" in report
    build(project, f'{layout}\ncheck = true\ndefines = ["TYPE=float"]', CHECKED)
    good = project.outputs()
    project.write("cl/a.cl", CHECKED["cl/a.cl"].replace("= 1", "= y"))
    assert "cl/a.cl:2:52: use of undeclared identifier 'y'" in project.doit(ok=False).stderr
    assert project.outputs() == good


def test_check_reports_an_error_once_and_can_turn_off_an_extension(project):
    tool("clang")
    twice = "#define TWICE(a) (a); (a)\n#ifdef cl_intel_subgroups\n  TWICE(lost);\n#endif\n"
    files = {**CHECKED, "cl/a.cl": f"kernel void a() {{\n{twice}}}\n"}
    report = build(project, 'cipher = "none"\ncheck = true', files, ok=False).stderr
    assert report.count("'lost'") == 1
    build(project, 'cipher = "none"\ncheck = true\nflags = ["-Ucl_intel_subgroups"]', files)


@pytest.mark.not_on_windows("the stand-in for clang is a shell script")
def test_check_asks_clang_only_about_the_kernels_that_changed(project, monkeypatch):
    log = project.root / "log"
    spy = project.write("spy", f'#!/bin/sh\nhead -1 >> "{log}"\n')
    spy.chmod(0o755)
    monkeypatch.setenv("CLANG", str(spy))
    build(project, 'cipher = "none"\ncheck = true', {"cl/a.cl": "a", "cl/c.cl": "c"})
    log.unlink()
    changed_by(project, {"cl/a.cl": "edited"})
    assert log.read_text() == '#line 1 "cl/a.cl"\n'


def test_check_without_clang_says_so(project):
    result = build(project, 'cipher = "none"\ncheck = true', env={"CLANG": "gone"}, ok=False)
    assert "cannot run gone" in result.stderr


@pytest.mark.parametrize("layout", ["c", "mace-0.11", "mace-1.0"])
def test_known_files_and_sizes_match_the_build(layout):
    keys = {"cipher": "none", "include_dirs": "."} if layout == "c" else {}
    options = parse_options(
        kernels.Options, {"sources": "*.cl", "layout": layout, "shards": 3} | keys
    )
    files = Files(str(KERNELS / "basic"))
    assert [each.name for each in kernels.bake("k", options, files)] == kernels.known_files(
        "k", options
    )
    sizes = kernels.sizes(options, files)
    assert sizes["empty"] == 0 and sizes["scale"] > sizes["plain"] + 50


def test_a_mace_layout_follows_its_headers(project):
    shutil.copytree(KERNELS / "nested", project.root / "cl")
    build(project, 'layout = "mace-1.1"', {})
    before = mace_map(project.output / "gpu" / "gpu.cc", "mace-1.1")["scale"]
    assert changed_by(project, {"cl/gain.h": "#define GAIN 7\n"}) == {"gpu/gpu.cc"}
    after = mace_map(project.output / "gpu" / "gpu.cc", "mace-1.1")["scale"]
    assert "GAIN 7" in after["source"] and after["hash"] != before["hash"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "key_file: .*bakein key new"),
        ({"sources": [], "cipher": "none"}, "sources: must name"),
        ({"layout": "mace-1.0", "key_file": "k"}, 'key_file: needs layout = "c"'),
        ({"layout": "mace-1.0", "section": "s"}, 'section: needs layout = "c"'),
        ({"layout": "mace-1.0", "xor_key": ""}, "xor_key: must not be empty"),
        ({"key_file": "k", "xor_key": "x"}, "xor_key: is for MACE"),
        ({"key_file": "k", "defines": "-DX"}, "defines: '-DX' must be"),
    ],
)
def test_options_that_make_no_sense_are_refused(table, message):
    with pytest.raises(OptionError, match=message):
        parse_options(kernels.Options, {"sources": "*.cl"} | table)


def test_the_example_in_the_docs_runs(project):
    tool("clang")
    kernel = {"kernels/image/conv.cl": "kernel void conv(global DATA_TYPE *x) {}\n"}
    write_all(project.root, {**kernel, "kernels/include/.keep": "", "kernels.key": KEY.hex()})
    project.configure("".join(doc_blocks("docs/kernels.md", "toml")))
    project.doit()
    key = project.bakein("key", "show", "kernels.key").stdout
    main = f'int main(void) {{ uint8_t key[32] = {key}; return !load_kernel("image/conv", key); }}'
    run(project.compile(doc_blocks("docs/kernels.md", "c")[0] + main))

import gzip
import shutil
import zipfile

import numpy as np
import pytest

from support import FIXTURES, run, tool
from verify_support import (
    SECRET_KEY,
    link_freestanding,
    noise,
    npz,
    verify,
    weights,
    with_status,
    zipped,
)

EVERY_FORM = """\
[kernels.gpu]
sources = "kernels/*.cl"
key_file = "app.key"
[shaders.vk]
sources = "*.comp"
[params.net]
source = "net.npz"
[params.hidden]
source = "hidden.npz"
key_file = "app.key"
dtype = "float16"
[blobs.model]
source = "model.bin"
align = 64
[blobs.secret]
source = "secret.bin"
key_file = "app.key"
[blobs.site]
sources = "www"
nul = true
[models.ocr]
source = "ocr"
[blobs.lite]
source = "@models:ocr"
"""
HEADER = "".join(f"#define LIMIT_{n} (GAIN * {n * 7919} + {n})\n" for n in range(20))
LINES = [f"    out[ {n} ] = in[ {n * 37} ] * LIMIT_{n} ;   // step {n}\n" for n in range(20)]
LICENCE = "/* You may use this file under the terms of our licence, which is long and is the same in all files. */\n"  # noqa: E501
KERNEL = f'{LICENCE}#include "common.h"\nkernel void k(global int *out, global int *in) {{\n'
KERNEL += "".join(LINES) + "}\n"
SHADER = "#version 450\nlayout(binding = 0) buffer B { int x; };\nvoid main() { x = 1; }\n"
EMPTY_MAIN = "int main(void) { return 0; }\n"
PLAIN = '[blobs.model]\nsource = "model.bin"\nalign = 64\n[params.net]\nsource = "net.npz"\n'
USES_ALL = """\
#include "model.h"
#include "net.h"
const void *start(int i) { return i ? (const void *)model_data : (const void *)net_tensors; }
"""
MACHO = ["-dynamiclib", "-Wl,-exported_symbol,_start", "-Wl,-dead_strip"]
PE = ["-Wl,/entry:start,/subsystem:console,/opt:ref"]


def fill(project, config):
    project.configure(config)
    project.write("app.key", SECRET_KEY.hex())
    project.write("kernels/common.h", HEADER)
    project.write("kernels/a.cl", KERNEL)
    project.write("kernels/b.cl", '#include "common.h"\nkernel void b() {}\n')
    project.write("one.comp", SHADER)
    project.write("net.npz", npz(a=weights(1), b=weights(2), c=weights(3, 6)))
    project.write("hidden.npz", npz(w=weights(4), v=weights(5)))
    project.write("model.bin", noise("model"))
    project.write("secret.bin", noise("secret"))
    project.write("www/index.html", "<p>Hello</p>")
    project.write("www/empty.txt", "")
    return project


def build(project, *flags, main=EMPTY_MAIN):
    project.bakein("build")
    return project.compile(main, *flags)


@pytest.fixture
def everything(project, monkeypatch):
    monkeypatch.setenv("GLSLC", tool("glslc"))
    shutil.copytree(FIXTURES / "paddle/tinyconv/opt_pb", project.root / "ocr")
    return fill(project, EVERY_FORM)


@pytest.fixture
def plain(project):
    return fill(project, PLAIN)


@pytest.mark.parametrize("flags", [[], ["--asm", "--shards", "5"]])
def test_it_needs_no_build_folder_and_writes_nothing(everything, flags):
    everything.bakein("build", *flags)
    program = everything.compile(EMPTY_MAIN, "-O1", "-s")
    shutil.rmtree(everything.root / "build")
    before = sorted(everything.root.rglob("*"))
    report = verify(everything, program)
    assert report["ok"] and not report["plaintext"] and not report["keys"]
    assert {(a["status"], a["aligned"]) for a in report["assets"]} == {("present", True)}
    assert len({asset["task"] for asset in report["assets"]}) == 8
    assert sorted(everything.root.rglob("*")) == before


def test_it_names_just_the_assets_that_changed(everything):
    program = build(everything)
    everything.write("kernels/b.cl", '#include "common.h"\nkernel void c() {}\n')
    everything.write("one.comp", SHADER.replace("= 1", "= 2"))
    everything.write("net.npz", npz(a=weights(1), b=weights(9), c=weights(3, 6)))
    everything.write("hidden.npz", npz(w=weights(4), v=weights(6)))
    everything.write("model.bin", noise("model")[:-1] + b"?")
    everything.write("secret.bin", noise("secret")[:-1])
    everything.write("www/index.html", "<p>Hello</p")
    everything.configure(EVERY_FORM.replace('"ocr"', '"ocr"\nformat = "nb1"'))  # not yet built
    changed = ["blobs:lite build/generated/ocr/ocr.nb", "blobs:model model.bin"]
    changed += ["blobs:secret secret", "blobs:site index.html", "kernels:gpu b"]
    changed += ["params:hidden v", "params:net b", "shaders:vk one.comp"]
    assert with_status(verify(everything, program), "missing") == changed
    assert with_status(verify(everything, program, "--allow-unused"), "missing") == changed
    said = everything.bakein("verify", program, "params:net", ok=False).stdout
    assert "params:net: 2 present, 1 missing\n    missing: 'b'" in said and "blobs" not in said


def test_a_shared_header_is_not_counted_and_must_be_intact(project):
    fill(project, '[kernels.gpu]\nsources = "kernels/*.cl"\ncipher = "none"\nshards = 1\n')
    program = build(project)
    report = verify(project, program)
    assert with_status(report, "present") == ["kernels:gpu a", "kernels:gpu b"]
    data, last = bytearray(program.read_bytes()), max(a["offset"] for a in report["assets"])
    data[last + 60] ^= 1  # the header follows the kernels, and `b` is shorter than this
    report = verify(project, project.write("altered", data))
    assert with_status(report, "missing") == ["kernels:gpu a part of a shared header"]


def test_one_changed_bit_in_any_asset_fails(everything):
    program = build(everything)
    data = bytearray(program.read_bytes())
    assets = [a for a in verify(everything, program)["assets"] if a["name"] != "empty.txt"]
    for asset in assets:
        data[asset["offset"] + 9] ^= 1
    report = verify(everything, everything.write("altered", data))
    assert with_status(report, "present") == ["blobs:site empty.txt"]


def test_another_key_fails(project):
    program = build(fill(project, '[blobs.secret]\nsource = "secret.bin"\nkey_file = "app.key"\n'))
    project.write("app.key", noise("other", 32).hex())
    assert with_status(verify(project, program), "missing") == ["blobs:secret secret"]


def test_it_finds_plaintext_and_keys_and_prints_neither(everything):
    program = build(everything).read_bytes()
    key = SECRET_KEY.hex()
    shown = everything.bakein("key", "show", "app.key").stdout
    members = {
        "lib/x86_64/libapp.so": program,
        "NOTICE": LICENCE,
        "part": b"?" + noise("secret")[1001:1300],
        "as_written": "".join(LINES[5:9]),
        "header": HEADER,
        "before_the_cast": weights(4).tobytes(),
        "inner.zip": zipped({"cast": weights(5).astype("<f2").tobytes()}),
        "raw_key": b"abc" + SECRET_KEY,
        "hex_key": key,
        "wide_key": key.upper().encode("utf-16"),
        "c_key": shown,
    }
    everything.write("app.apk", zipped(members, zipfile.ZIP_STORED))
    report = verify(everything, "app.apk")
    found = {(leak["file"].partition("!")[2], leak["name"]) for leak in report["plaintext"]}
    assert not report["ok"] and not with_status(report, "missing")
    assert {file for file, _ in found} == {
        "part",
        "as_written",
        "header",
        "before_the_cast",
        "inner.zip!cast",
    }
    assert {("part", "secret"), ("as_written", "kernels/a.cl"), ("before_the_cast", "w")} <= found
    assert {leak["file"] for leak in report["keys"]} == {
        f"app.apk!{name}" for name in members if name.endswith("_key")
    }
    said = everything.bakein("verify", "app.apk", ok=False).stdout + str(report)
    assert "the key is in" in said and key[:8] not in said and "LIMIT" not in said


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_key_on_the_stack_is_reported_and_fails_only_on_request(project, level):
    fill(project, '[blobs.secret]\nsource = "secret.bin"\nkey_file = "app.key"\n')
    key = project.bakein("key", "show", "app.key").stdout
    call = "char out[secret_size]; return secret_decrypt(key, out, sizeof out);"
    main = f'#include "secret.h"\nint main(void) {{ const uint8_t key[] = {key}; {call} }}\n'
    report = verify(project, program := build(project, level, main=main))
    assert report["ok"] and [leak["task"] for leak in report["keys"]] == ["blobs:secret"]
    assert not verify(project, program, "--forbid-key")["ok"]


@pytest.mark.parametrize(
    ("target", "flags", "baking"),
    [
        ("x86_64-linux-gnu", ["-shared", "-fPIC", "-flto", "-Wl,--gc-sections", "-s"], []),
        ("armv7a-linux-androideabi", ["-shared", "-fPIC", "-s"], ["--asm"]),
        ("arm64-apple-macos11", MACHO, ["--asm"]),
        ("x86_64-apple-macos11", [*MACHO, "-flto"], []),
        ("x86_64-windows-msvc", PE, []),
        ("i686-windows-msvc", PE, ["--asm"]),
    ],
)
def test_programs_of_each_system(plain, target, flags, baking):
    plain.bakein("build", *baking)
    program = link_freestanding(plain, USES_ALL, "app.exe", target, *flags)
    report = verify(plain, program)
    assert report["ok"] and [asset["aligned"] for asset in report["assets"]] == [True] * 4
    plain.configure(PLAIN + "align = 4096\n")
    assets = verify(plain, program)["assets"][1:]
    assert sum(asset["status"] == "misaligned" for asset in assets) >= 2  # one may be, by luck


@pytest.mark.parametrize(
    ("target", "style"),
    [
        ("x86_64-linux-gnu", "gnu"),
        ("powerpc-linux-gnu", "gnu"),
        ("arm64-apple-macos11", "darwin"),
        ("x86_64-windows-msvc", "coff"),
    ],
)
def test_a_static_library_is_judged_by_its_sections(project, target, style):
    fill(project, config := '[blobs.model]\nsource = "model.bin"\nalign = 256\n').bakein("build")
    source, cwd = project.output / "model/model.c", project.root
    run(tool("clang-19"), f"--target={target}", "-ffreestanding", "-c", source, cwd=cwd)
    run(tool("llvm-ar-19"), f"--format={style}", "rc", "lib.a", "model.o", cwd=cwd)
    (asset,) = verify(project, "lib.a")["assets"]
    assert asset["aligned"] and asset["offset"] % 256
    project.configure(config.replace("256", "512"))
    assert with_status(verify(project, "lib.a"), "misaligned")


def test_raw_firmware_has_no_addresses(plain):
    plain.bakein("build", "--asm")
    sources = [plain.write("main.c", USES_ALL), *plain.output.glob("[!.]*/*.[cS]")]
    flags = ["-mcpu=cortex-m4", "-Os", "-nostdlib", "-Wl,-e,start,--gc-sections"]
    includes = [f"-I{folder}" for folder in plain.output.glob("[!.]*/")]
    run(tool("arm-none-eabi-gcc"), *flags, *includes, *sources, "-o", "fw.elf", cwd=plain.root)
    run(tool("arm-none-eabi-objcopy"), "-O", "binary", "fw.elf", "fw.bin", cwd=plain.root)
    assert {asset["aligned"] for asset in verify(plain, "fw.elf")["assets"]} == {True}
    assert "not judged: the alignment of 3 assets" in plain.bakein("verify", "fw.bin").stdout
    members = {"fw.elf": (plain.root / "fw.elf").read_bytes(), "fw.bin": noise("an old image")}
    assert not verify(plain, plain.write("release.zip", zipped(members)))["ok"]


def test_each_slice_of_a_fat_file_is_judged(plain):
    def slice_for(cpu):
        plain.bakein("build")
        return link_freestanding(plain, USES_ALL, cpu, f"{cpu}-apple-macos11", *MACHO)

    old = slice_for("x86_64")
    plain.write("model.bin", noise("new"))
    run(tool("llvm-lipo-19"), "-create", old, slice_for("arm64"), "-output", plain.root / "fat")
    plain.write("app.ipa", zipped({"Payload/A.app/A": (plain.root / "fat").read_bytes()}))
    failures = [a for a in verify(plain, "app.ipa")["assets"] if a["status"] != "present"]
    assert [each["file"] for each in failures] == ["app.ipa!Payload/A.app/A!x86_64"]


def test_each_abi_must_hold_the_assets_itself(plain):
    old = build(plain).read_bytes()
    plain.write("model.bin", noise("new"))
    new = build(plain).read_bytes()
    run(tool("cc"), plain.write("other.c", EMPTY_MAIN), "-o", other := plain.root / "other")
    good = {"lib/x86/libapp.so": new, "lib/x86/libc++.so": other.read_bytes()}
    good |= {"assets/model.bin": noise("new")}

    def failing(members):
        plain.write("app.aab", zipped({"base.apk": zipped(members)}))
        assets = verify(plain, "app.aab")["assets"]
        return {a["file"].split("!")[-1] for a in assets if a["status"] != "present"}

    assert failing(good | {"lib/x86_64/libapp.so": new}) == set()
    assert failing(good | {"lib/x86_64/libapp.so": old}) == {"lib/x86_64/libapp.so"}
    assert failing(good | {"lib/x86_64/libz.so": other.read_bytes()}) == {"lib/x86_64/libz.so"}


def test_allow_unused_excuses_what_is_dropped_but_not_what_is_altered(plain):
    main = '#include "net.h"\nint main(int n, char **v) { return !v + (int)net_a[n]; }\n'
    program = build(plain, "-O2", "-flto", "-Wl,--gc-sections", "-s", main=main)
    dropped = ["blobs:model model.bin", "params:net b", "params:net c"]
    assert with_status(verify(plain, program), "missing") == dropped
    report = verify(plain, program, "--allow-unused")
    assert report["ok"] and with_status(report, "unjudged") == dropped
    assert not verify(plain, program, "blobs", "--allow-unused")["ok"]
    program = build(plain, "-s")
    plain.write("model.bin", b"?" + noise("model")[1:])
    assert not verify(plain, program, "--allow-unused")["ok"]


def test_bytes_that_are_not_loaded_do_not_count(plain):
    old = build(plain).read_bytes()
    plain.write("model.bin", noise("new"))
    report = verify(plain, plain.write("padded", old + bytes(-len(old) % 64) + noise("new")))
    assert with_status(report, "missing") == ["blobs:model model.bin"]


def test_equal_even_sparse_and_tiny_tensors(project):
    sparse = np.zeros(100_000, "f4")
    sparse[777:781] = weights(1, 4)
    arrays = {"twin": weights(1), "other": weights(2), "sparse": sparse, "none": np.zeros(0)}
    arrays |= {"ones": np.ones(512, "f4"), "scale": np.float32(0.123)}
    arrays |= {"mask": weights(3, 4000) > 0}
    project.configure('[params.net]\nsource = "net.npz"\n')
    project.write("net.npz", npz(**arrays))
    report = verify(project, program := build(project, "-s"))
    assert report["ok"] and with_status(report, "unjudged") == [
        "params:net ones",
        "params:net scale",
    ]
    project.write("net.npz", npz(**arrays | {"other": weights(1), "scale": np.float32(0.124)}))
    assert len(with_status(verify(project, program), "missing")) == 2


@pytest.mark.parametrize("flags", [[], ["--asm"]])
@pytest.mark.not_on_windows("only ELF's symbols have sizes")
def test_symbols_show_a_swap_and_a_shortened_file(plain, flags):
    plain.bakein("build", *flags)
    program = plain.compile(EMPTY_MAIN)
    assert verify(plain, program)["ok"]
    plain.write("net.npz", npz(a=weights(2), b=weights(1), c=weights(3, 6)))
    plain.write("model.bin", noise("model")[:-100])
    missing = with_status(verify(plain, program), "missing")
    assert missing == ["blobs:model model.bin", "params:net a", "params:net b"]


def test_a_table_shows_that_no_tensor_was_dropped(project):
    project.configure('[params.net]\nsource = "net.npz"\n')
    project.write("net.npz", npz(conv_weight=weights(1), dense_weight=weights(2)))
    program = build(project, "-s")
    project.write("net.npz", npz(conv_weight=weights(1), dense_weight=weights(3)))
    assert not verify(project, program, "--allow-unused")["ok"]


@pytest.mark.parametrize("layout", ["mace-0.11", "mace-1.1"])
def test_maces_kernel_map(project, layout):
    fill(project, f'[kernels.gpu]\nsources = "kernels/*.cl"\nlayout = "{layout}"\n')
    project.write("kernels/long.cl", long := "".join(f"int v{n};\n" for n in range(1500)))
    project.bakein("build")
    library = project.root / "libmace.so"
    run(tool("g++"), "-O1", "-shared", "-fPIC", "-s", project.output / "gpu/gpu.cc", "-o", library)
    assert verify(project, library)["ok"]
    project.write("kernels/long.cl", long.replace("v1400", "w1400"))
    assert with_status(verify(project, library), "missing") == ["kernels:gpu long"]


@pytest.mark.parametrize("size", [12, 31, 32, 63, 200, 3 << 20])
def test_plaintext_of_any_size_is_found_beside_its_ciphertext(project, size):
    fill(project, '[blobs.secret]\nsource = "secret.bin"\nkey_file = "app.key"\nencoding = "asm"\n')
    project.write("secret.bin", secret := noise("secret", size))
    program = build(project).read_bytes()
    (leak,) = verify(project, project.write("leaky", program + b"?" + secret))["plaintext"]
    assert leak["offset"] == len(program) + 1


def test_a_tuning_table(project):
    project.configure('[tuning.tuned]\nsources = "tuning.toml"\n')
    project.write("tuning.toml", "conv = [4, 8, 2]\n")
    program = build(project, "-O2", "-s")
    assert verify(project, program)["ok"]
    project.write("tuning.toml", "conv = [4, 8, 1]\n")
    assert not verify(project, program)["ok"]


@pytest.mark.parametrize("layout", ["c", "mace-map", "mace-1.0"])
def test_allow_unused_excuses_a_dropped_tuning_table_but_not_an_old_one(project, layout):
    blob = '[blobs.model]\nsource = "model.bin"\n'
    table = f'[tuning.tuned]\nsources = "tuning.toml"\nlayout = "{layout}"\n'
    project.configure(blob + table)
    project.write("model.bin", noise(1))
    project.write("tuning.toml", "conv = [4, 8, 2]\n")
    project.bakein("build")
    (source,) = project.output.glob("tuned/*.c*")
    run(tool("gcc"), "-O2", "-c", source, "-o", old := project.root / "old.o")
    project.write("tuning.toml", "conv = [4, 8, 1]\n")
    for data, ok in ((b"", True), (old.read_bytes(), False)):
        image = project.write("firmware.bin", noise(1) + data)
        assert verify(project, image, "--allow-unused")["ok"] == ok


def test_bad_input_gets_a_message(plain):
    nested = zipped({"a": "b"})
    for _ in range(4):
        nested = zipped({"inner.zip": nested})
    cases = {
        "nested more than 4 deep": nested,
        "cut short": nested[:100],
        "thin archive": b"!<thin>\n",
        "objcopy -I ihex": b":0400000001020304F2\r\n:00000001FF\r\n",
        "objcopy -I srec": b"S00600004844521B\n",
        "is UF2": b"UF2\nWQ]\x9e" + bytes(504),
        "unpack it": gzip.compress(b"program"),
        "fat Mach-O": b"\xca\xfe\xba\xbe\0\0\0\2",
    }
    for message, data in cases.items():
        assert message in plain.bakein("verify", plain.write("file", data), ok=False).stderr
    assert "absent: No such file" in plain.bakein("verify", "absent", ok=False).stderr
    assert not verify(plain, plain.write("empty", ""))["ok"]
    assert not verify(plain, plain.write("a.zip", zipped({"readme": "hi"})))["ok"]


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("x86_64-linux-gnu", ["-static", "-Wl,-e,start", "-s"]),
        ("armv7a-linux-androideabi", ["-shared", "-fPIC", "-s"]),
        ("arm64-apple-macos11", MACHO),
        ("x86_64-windows-msvc", PE),
    ],
)
def test_the_table_shows_a_swap_and_a_shortened_tensor_in_a_stripped_file(plain, target, flags):
    plain.bakein("build")
    program = link_freestanding(plain, USES_ALL, "app.exe", target, *flags)
    assert verify(plain, program)["ok"]
    plain.write("net.npz", npz(a=weights(2), b=weights(1)[:500], c=weights(3, 6)))
    assert with_status(verify(plain, program), "missing") == ["params:net a", "params:net b"]

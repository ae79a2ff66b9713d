"""The object files of the `coff` encoding, as LLVM and mingw read and link them."""

import re
import shutil
import struct

import numpy as np
import pytest

from arrays_support import bake, edge_tensors, noise, tensor, texts
from bakein.core.errors import UserError
from bakein.core.tensors.dtypes import DTYPES
from bakein.core.tensors.tensor import Tensor
from support import STRICT, run, tool

CPUS = {"x86": "i686", "x64": "x86_64", "arm64": "aarch64"}
LINKERS = [*((machine, "lld-link") for machine in CPUS), ("x64", "mingw"), ("x86", "mingw")]


def compile_c(folder, machine, *sources):
    flags = [f"--target={CPUS[machine]}-pc-windows-msvc", "-ffreestanding", "-O1", "-I.", *STRICT]
    run(tool("clang-19"), *flags, "-c", *sources, cwd=folder)
    return [f"{source.removesuffix('.c')}.o" for source in sources]


def link(folder, names, machine="x64", linker="lld-link"):
    """Link a program whose entry point is a list of these arrays' addresses, and return it."""
    pointers = ", ".join(f"net_{name}" for name in names)
    main = f'#include "net.h"\nconst void *const start[] = {{{pointers}}};\n'
    (folder / "main.c").write_text(main)
    inputs = [*compile_c(folder, machine, "main.c"), *folder.glob("*.obj")]
    if linker == "mingw":
        options = ["-e", "_start" if machine == "x86" else "start", "--gc-sections"]
        run(tool(f"{CPUS[machine]}-w64-mingw32-ld"), *options, *inputs, "-oprogram.exe", cwd=folder)
    else:
        options = ["-entry:start", "-subsystem:console", "-opt:ref", "-WX", "-out:program.exe"]
        options += ["-safeseh"] * (machine == "x86")
        run(tool("lld-link-19"), *options, *inputs, cwd=folder)
    return folder / "program.exe"


def describe(path, *flags):
    result = run(tool("llvm-readobj-19"), *flags, path)
    assert not result.stderr
    return result.stdout


def numbers(text, field):
    return [int(number, 0) for number in re.findall(rf"\b{field}: (\w+)", text)]


def arrays_in(program, sizes):
    """Return the address and the bytes of each array that the program lists."""
    text, file = describe(program, "--file-headers", "--sections"), program.read_bytes()
    fields = "VirtualAddress", "PointerToRawData", "RawDataSize"
    image = bytearray(*numbers(text, "SizeOfImage"))
    for address, offset, size in zip(*(numbers(text, field) for field in fields), strict=True):
        image[address : address + size] = file[offset : offset + size]
    [base], [entry] = numbers(text, "ImageBase"), numbers(text, "AddressOfEntryPoint")
    pointer = "I" if "AddressSize: 32bit" in text else "Q"
    addresses = struct.unpack_from(f"<{len(sizes)}{pointer}", image, entry)
    return [(at, image[at - base :][:size]) for at, size in zip(addresses, sizes, strict=True)]


def assert_links(folder, tensors, *how, align=16):
    program = link(folder, [each.name.replace(".", "_") for each in tensors], *how)
    found = arrays_in(program, [each.nbytes for each in tensors])
    assert [data for _, data in found] == [bytes(each.data()) for each in tensors]
    assert {address % align for address, _ in found} == {0}
    return program


@pytest.mark.parametrize("machine, linker", LINKERS)
@pytest.mark.parametrize("section", [None, ".weights.in.a.long.name"])
def test_every_bit_reaches_the_program_aligned(project, machine, linker, section):
    tensors = edge_tensors()
    folder = bake(project, tensors, "coff", machine=machine, section=section, align=256, shards=2)
    program = assert_links(folder, tensors, machine, linker, align=256)
    assert ("Name: .weights" in describe(program, "--sections")) == bool(section)


@pytest.mark.parametrize("machine, linker", LINKERS)
def test_an_unused_array_is_dropped(project, machine, linker):
    used, unused = noise("used", "uint8", 100), noise("unused", "uint8", 200)
    folder = bake(project, [used, unused], "coff", machine=machine)
    assert unused.data() not in assert_links(folder, [used], machine, linker).read_bytes()


def test_more_arrays_than_an_object_has_sections_still_link(project):
    tensors = [Tensor.of(f"t{n}", DTYPES["int32"], [1], n.to_bytes(4)) for n in range(66_000)]
    folder = bake(project, tensors, "coff", shards=1, table=False)
    assert_links(folder, [tensors[n] for n in (0, 1, 2, 9999, 40_000, 65_999)])


def test_a_shard_with_no_arrays_links(project):
    tensors = [tensor("only", [1.5])]
    folder = bake(project, tensors, "coff", shards=3, export=True)
    assert len(list(folder.glob("*.obj"))) == 3
    for linker in "lld-link", "mingw":
        assert_links(folder, tensors, "x64", linker)


@pytest.mark.parametrize("machine, linker", LINKERS[:4])
@pytest.mark.parametrize("export", [False, True])
def test_only_export_exports(project, machine, linker, export):
    folder = bake(project, [tensor("w", [1.5])], "coff", machine=machine, export=export)
    exports = describe(link(folder, ["w"], machine, linker), "--coff-exports")
    assert re.findall(r"Name: (\w+)", exports) == ["bakein3_net_w"] * export


def test_the_headers_say_what_a_compiler_would(project):
    folder = bake(project, [tensor("w", [1, 2, 3], "uint8")], "coff", align=8192)
    declaration = "__declspec(align(8192)) const unsigned char w[] = {1, 2, 3};\n"
    (folder / "peer.c").write_text(declaration)
    flags = "--target=x86_64-pc-windows-msvc", "-fdata-sections"
    run(tool("clang-19"), *flags, "-c", "peer.c", cwd=folder)
    ours, theirs = (
        describe(folder / name, "--file-headers", "--sections", "--symbols")
        for name in ("net_shard0.obj", "peer.o")
    )
    facts = re.findall(r"IMAGE_SCN_\w+|Checksum: \w+|Selection: .*", ours)
    assert "IMAGE_SCN_ALIGN_8192BYTES" in facts
    assert [fact for fact in facts if fact not in theirs] == []
    assert "TimeDateStamp: 1970-01-01 00:00:00" in ours


@pytest.mark.parametrize(
    "options, cause",
    [({"align": 16384}, "at most 8192"), ({"endian": "big"}, "little-endian")],
)
def test_what_windows_cannot_hold_is_refused(options, cause):
    with pytest.raises(UserError, match=cause):
        texts([noise("w", "float32", 4)], "coff", **options)


def test_an_object_is_known_as_ours_by_its_banner(project):
    config = '[params.net]\nsource = "w.npz"\nencoding = "coff"\nshards = {}\n'
    np.savez(project.root / "w.npz", *np.ones((100, 1)))
    project.configure(config.format(2))
    project.bakein("build")
    built = project.outputs()
    shutil.rmtree(project.output)
    for name, content in built.items():  # as if copied with no record of the build
        project.write(f"build/generated/{name}", content)
    project.configure(config.format(1))
    project.bakein("build")
    assert [name for name in project.outputs() if name.endswith(".obj")] == ["net/net_shard0.obj"]

"""The arrays on other compilers, machines and linkers."""

import re

import numpy as np
import pytest

from arrays_support import (
    DUMP,
    ENCODINGS,
    assert_comes_back,
    bake,
    contents,
    dumped,
    edge_tensors,
    noise,
    sources,
    tensor,
)
from bakein.core.emit.assets import Asset
from bakein.core.emit.blobs import plan_blob
from bakein.core.emit.storage import Storage
from bakein.core.files import Files
from bakein.core.output import write_file
from support import STRICT, run, tool

FORMS = ["literal", "string", "asm", "embed"]
PORTABLE = FORMS[:3]
CORTEX_M4 = ["-mcpu=cortex-m4", "-mthumb", "-Os"]
# Reads at constant indices, which an optimiser may fold through the union.
FOLDED = """
#include "net.h"
int main(void) {
  return !(net_scalar[0] == 1 && net_long[0] == -1 && net_long[1000] == 1
           && net_int16_least[0] == -32767 - 1 && net_nans[2] != net_nans[2]);
}
"""


def bake_blob(project, name, data, encoding="auto"):
    for output in plan_blob(name, Asset.of(name, data), Storage(encoding), Files()).outputs:
        write_file(str(project.output / name / output.name), output.chunks())
    return project.output / name


def objects(compiler, folder, *flags):
    """Compile each source strictly; even a warning of the assembler's fails."""
    command = [tool(compiler), "-std=c99", *STRICT, *flags, f"-I{folder}", "-c", *sources(folder)]
    assert run(*command, cwd=folder.parent).stderr == ""
    return [folder.parent / f"{source.stem}.o" for source in sources(folder)]


@pytest.mark.parametrize(
    ("compiler", "encoding"),
    [("gcc", encoding) for encoding in PORTABLE] + [("clang-19", encoding) for encoding in FORMS],
)
def test_arrays_are_clean_under_lto_and_the_sanitizers(project, compiler, encoding):
    bake(project, edge_tensors(), encoding)
    flags = ["-O2", "-flto", *["-fuse-ld=lld"] * (compiler != "gcc")]
    run(project.compile(FOLDED, *flags, compiler=compiler))
    flags += ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    assert_comes_back(project, edge_tensors(), *flags, compiler=compiler)


@pytest.mark.parametrize("encoding", FORMS)
def test_the_newest_gcc_accepts_full_rows_and_embed(project, encoding):
    built = objects("gcc-latest", bake(project, edge_tensors(), encoding), "-O2", "-Wconversion")
    main = project.write("main.c", DUMP)
    run(tool("gcc"), f"-I{project.output / 'net'}", main, *built, "-o", project.root / "program")
    assert dumped(run(project.root / "program")) == contents(edge_tensors())


@pytest.mark.parametrize("standard", ["c11", "gnu11"])
def test_trigraphs_and_digits_after_escapes_stay_data(project, standard):
    bake(project, edge_tensors(), "string")
    assert_comes_back(project, edge_tensors(), f"-std={standard}")


def test_an_older_compiler_says_what_embed_needs(project):
    folder = bake(project, [tensor("w", [1])], "embed")
    result = run(tool("gcc-12"), "-fsyntax-only", folder / "net_shard0.c", ok=False)
    assert "needs gcc 15 or clang 19" in result.stderr


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_many_headers_serve_one_cpp11_file(project, compiler):
    folders = [
        bake(project, edge_tensors(), "string"),
        bake(project, [tensor("w", [7])], target="other"),
        bake_blob(project, "model", b"\x96\xff"),
        bake_blob(project, "unused", b""),
    ]
    built = [path for folder in folders for path in objects("gcc", folder)]
    includes = "".join(f'#include "build/generated/{f.name}/{f.name}.h"\n' for f in folders * 2)
    main = f"""{includes}
    int load(const void *model_data, size_t model_size) {{ return model_data && model_size; }}
    static_assert(sizeof model_data == 2 && model_size == 2 && net_long_DIM0 == 1001, "");
    int main() {{
      return !(load(model_data, model_size) && model_data[0] == 150 && other_w[0] == 7
               && net_int64_least[0] == INT64_MIN && net_find("scalar")->data == net_scalar);
    }}
    """
    program = project.root / "program"
    command = [tool(compiler), "-std=c++11", *STRICT, project.write("main.cc", main), *built]
    run(*command, "-o", program)
    run(program)


@pytest.mark.parametrize("encoding", PORTABLE)
def test_arrays_are_right_on_aarch64(project, encoding):
    bake(project, edge_tensors(), encoding)
    program = project.compile(DUMP, "-static", compiler="aarch64-linux-gnu-gcc")
    assert dumped(run(tool("qemu-aarch64"), program)) == contents(edge_tensors())


@pytest.mark.parametrize(
    ("encoding", "endian"), [("literal", "little"), ("string", "big"), ("asm", "big")]
)
def test_values_are_right_and_blobs_unswapped_on_big_endian_powerpc(project, encoding, endian):
    tensors = [*edge_tensors(), noise("pairs", "complex64", 5), noise("half", "float16", 5)]
    bake(project, tensors, encoding, endian=endian)
    bake_blob(project, "raw", b"\1\2\3\4", encoding)
    check = "if (raw_data[0] != 1 || raw_data[3] != 4 || net_scalar[0] != 1) return 1;\n  for (i"
    main = '#include "raw.h"\n' + DUMP.replace("for (i", check)
    program = project.compile(main, "-static", compiler="powerpc-linux-gnu-gcc")
    assert dumped(run(tool("qemu-ppc"), program)) == {
        item.name: np.frombuffer(item.data(), item.dtype.storage).byteswap().tobytes()
        for item in tensors
    }


@pytest.mark.parametrize("encoding", FORMS[1:])
@pytest.mark.parametrize(("endian", "machine"), [("little", "powerpc"), ("big", "x86_64")])
def test_the_wrong_byte_order_is_a_compile_error(project, encoding, endian, machine):
    folder = bake(project, [tensor("w", [1.0])], encoding, endian=endian)
    command = [tool("clang-19"), f"--target={machine}-linux-gnu", "-ffreestanding", "-I.", "-c"]
    assert "set endian" in run(*command, *sources(folder), cwd=folder, ok=False).stderr


@pytest.mark.parametrize(
    "target",
    [
        "aarch64-linux-android24",
        "armv7a-linux-androideabi24",
        "arm64-apple-ios14",
        "x86_64-pc-windows-msvc",
        "i686-pc-windows-msvc",
        "x86_64-w64-windows-gnu",
        "wasm32-unknown-unknown",
        "riscv32-unknown-elf",
    ],
)
@pytest.mark.parametrize("encoding", FORMS)
def test_every_symbol_that_the_table_wants_is_defined_on_other_systems(project, target, encoding):
    for section in (None, ".weights.in.external.flash"):
        folder = bake(project, edge_tensors(), encoding, section=section)
        table, shard = objects("clang-19", folder, f"--target={target}", "-ffreestanding")
        wanted = run(tool("llvm-nm-19"), "-j", "--undefined-only", table).stdout
        defined = run(tool("llvm-nm-19"), "-j", "--defined-only", "--extern-only", shard).stdout
        assert re.findall(r"\S*bakein\S*", wanted) == re.findall(r"\S*bakein\S*", defined) != []
        assert tensor("", np.linspace(-1, 1, 1001)).data() in shard.read_bytes()
        assert (b".weights.in" in shard.read_bytes()) == bool(section)


def test_literals_keep_their_sign_where_int_has_16_bits(project):
    values = tensor("w", [-0xFFFF, -0x8000], "int32")
    _, shard = objects("clang-19", bake(project, [values]), "--target=msp430", "-ffreestanding")
    assert values.data() in shard.read_bytes()


@pytest.mark.parametrize("encoding", PORTABLE)
def test_on_cortex_m4_all_is_aligned_and_in_flash(project, encoding):
    for size in (1, 3, 5, 5000):
        bake_blob(project, f"blob{size}", bytes(size), encoding)
    bake(project, [tensor(name, [1], "int8") for name in "abc"], encoding)
    flags = [*CORTEX_M4, "-nostdlib", "-Wl,-e,main"]
    program = project.compile(
        "int main(void) { return 0; }\n", *flags, compiler="arm-none-eabi-gcc"
    )
    symbols = re.findall(r"(\w+) (\w) bakein", run(tool("arm-none-eabi-nm"), program).stdout)
    assert [(int(address, 16) % 16, kind) for address, kind in symbols] == [(0, "R")] * 7
    for folder in project.output.glob("*/"):
        built = objects("arm-none-eabi-gcc", folder, *CORTEX_M4)
        totals = run(tool("arm-none-eabi-size"), "--totals", *built).stdout.splitlines()[-1]
        assert totals.split()[1:3] == ["0", "0"]  # data and bss


@pytest.mark.parametrize("encoding", PORTABLE)
def test_a_bare_metal_link_has_no_warning(project, encoding):
    bake_blob(project, "raw", b"\1\2\3", encoding)
    main = '#include "raw.h"\nvolatile int i;\nint main(void) { return raw_data[i]; }\n'
    flags = [*CORTEX_M4, "-nostdlib", "-Wl,-e,main,--fatal-warnings"]
    assert b"\1\2\3" in project.compile(main, *flags, compiler="arm-none-eabi-gcc").read_bytes()


@pytest.mark.parametrize("encoding", PORTABLE)
def test_arrays_link_into_the_flash_of_an_avr(project, encoding):
    item = noise("w", "uint8", 5000)  # more than its RAM
    folder = bake(project, [item], encoding, section=".progmem.data", table=False)
    main = '#include "net.h"\nint main(void) { return pgm_read_byte(BAKEIN_PROGMEM(net_w)); }\n'
    flags = ["-mmcu=atmega328p", f"-Wa,-I{folder}", "-Wl,--fatal-warnings"]
    assert item.data() in project.compile(main, *flags, compiler="avr-gcc").read_bytes()


@pytest.mark.parametrize("encoding", FORMS)
def test_align_and_section_reach_the_program(project, encoding):
    bake(project, [tensor(name, [1]) for name in "ab"], encoding, align=4096, section="weights")
    main = """
    #include "net.h"
    extern const char __start_weights[];
    int main(void) {
      const char *volatile a = (const char *)net_a, *volatile b = (const char *)net_b;
      return (uintptr_t)a % 4096 || (uintptr_t)b % 4096 || (a < b ? a : b) != __start_weights;
    }\n"""
    run(project.compile(main, compiler=ENCODINGS[encoding]))


@pytest.mark.parametrize("encoding", PORTABLE)
def test_a_small_align_never_misaligns_a_type(project, encoding):
    tensors = [tensor("a", [1], "int8"), tensor("b", [1], "float64"), tensor("c", [1], "int8")]
    bake(project, tensors, encoding, align=1)
    run(project.compile(DUMP.replace("% 16", "% t->nbytes")))


@pytest.mark.parametrize("encoding", FORMS)
@pytest.mark.not_on_windows("mingw's linker keeps unused sections of data")
def test_unused_tensors_leave_the_program(project, encoding):
    used, unused = noise("used", "uint8", 100), noise("unused", "uint8", 101)
    bake(project, [used, unused], encoding)
    main = '#include "net.h"\nint main(int n, char **v) { return net_used[n] == **v; }\n'
    program = project.compile(main, "-Wl,--gc-sections", compiler=ENCODINGS[encoding]).read_bytes()
    assert used.data() in program
    assert unused.data() not in program


@pytest.mark.parametrize(
    ("compiler", "flag", "feature"),
    [
        ("aarch64-linux-gnu-gcc", "-mbranch-protection=standard", "BTI, PAC"),
        ("gcc", "-fcf-protection=full", "IBT, SHSTK"),
    ],
)
@pytest.mark.not_on_windows("these protections are ELF's")
def test_assembly_keeps_a_library_s_protections(project, compiler, flag, feature):
    bake(project, [tensor("w", [1])], "asm", shards=2)
    flags = [flag, "-shared", "-fPIC", "-nostdlib"]
    library = project.compile("int f(void) { return 0; }\n", *flags, compiler=compiler)
    report = run(tool("readelf"), "-lnW", library).stdout
    assert re.search(r"GNU_STACK.* RW ", report)
    assert feature in report

"""What the C runtime asks of a toolchain, and what it adds to a program."""

import re

import pytest

from pack_support import pack, prose, write_runtime
from support import KEY, STRICT, run, tool

CORTEX_M4 = ["arm-none-eabi-gcc", "-Os", "-mcpu=cortex-m4", "-mthumb"]
BARE_CLANG = ["clang-19", "-O2", "-ffreestanding", "-nostdlibinc"]
TOOLCHAINS = {
    "gcc -O0": ["gcc", "-O0", "-Wshadow", "-Wmissing-prototypes", "-Wcast-qual", "-Wundef"],
    "newest gcc": ["gcc-latest", "-O3", "-masm=intel"],
    "clang": ["clang", "-O1", "-march=skylake-avx512"],
    "no extensions": ["clang-19", "--target=x86_64-pc-windows-msvc", "-U__clang__", "-I."],
    "mingw": ["x86_64-w64-mingw32-gcc", "-O2"],
    "AVR": ["avr-gcc", "-Os", "-mmcu=atmega2560", "-Wno-conversion"],
    **{
        target: [*BARE_CLANG, f"--target={target}"]
        for target in [
            "x86_64-pc-windows-msvc",
            "i686-pc-windows-msvc",
            "aarch64-pc-windows-msvc",
            "wasm32",
            "armv7a-linux-androideabi21",
            "arm64-apple-ios13",
        ]
    },
}


def compile_c(command, *arguments, folder):
    compiler, *flags = command
    run(tool(compiler), "-std=c99", *STRICT, "-Wconversion", *flags, *arguments, cwd=folder)


def c_array(name, data):
    return f"static const unsigned char {name}[] = {{{str(list(data))[1:-1]}}};\n"


def unpacking_program(content):
    """Return C whose `unpack` writes the content to `out`, with a key that is a constant."""
    return (
        f'#include "t_runtime.c"\n{c_array("key", KEY)}'
        f"{c_array('stored', pack(content).stored)}static uint8_t out[{len(content)}];\n"
        '#define unpack() t_unpack(stored, sizeof stored, "name", 4, key, out, sizeof out)\n'
    )


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_it_compiles_with_no_warning(toolchain, tmp_path):
    (tmp_path / "string.h").write_text("void *memcpy(void *, const void *, size_t);\n")
    sources = [
        write_runtime(tmp_path, prefix="both"),
        write_runtime(tmp_path, encrypted=False, prefix="inflater"),
        write_runtime(tmp_path, compressed=False, prefix="cipher", wide=False),
    ]
    compile_c(TOOLCHAINS[toolchain], "-c", *sources, folder=tmp_path)


def test_it_has_one_hidden_symbol_no_writable_data_and_needs_only_memcpy_and_memset(tmp_path):
    sources = [write_runtime(tmp_path, prefix=prefix) for prefix in "ab"]
    compile_c(["gcc", "-O2", "-fPIC", "-fno-stack-protector"], "-c", *sources, folder=tmp_path)
    symbols = re.findall(r"(\w) (\S+)\n", run(tool("nm"), tmp_path / "a_runtime.o").stdout)
    assert {name for kind, name in symbols if kind not in "trU"} == {"a_unpack"}
    assert {name for kind, name in symbols if kind == "U"} <= {"memcpy", "memmove", "memset"}
    run(tool("gcc"), "-shared", "a_runtime.o", "b_runtime.o", "-o", "both.so", cwd=tmp_path)
    assert "unpack" not in run(tool("nm"), "-D", tmp_path / "both.so").stdout


def test_on_cortex_m4_it_takes_under_6_kb_of_flash_and_4_kb_of_stack(tmp_path):
    source = write_runtime(tmp_path)
    compile_c(CORTEX_M4, "-c", "-fstack-usage", source, folder=tmp_path)
    link = "-nostartfiles", "--specs=nano.specs", "-Wl,-e,t_unpack", "t_runtime.o", "-o", "linked"
    compile_c(CORTEX_M4, *link, folder=tmp_path)
    sizes = run(tool("arm-none-eabi-size"), tmp_path / "linked").stdout.splitlines()[1].split()
    assert 1000 < int(sizes[0]) + int(sizes[1]) < 6000
    frames = [line.split("\t") for line in (tmp_path / "t_runtime.su").read_text().splitlines()]
    assert {kind for _, _, kind in frames} == {"static"}
    assert 1000 < sum(int(size) for _, size, _ in frames) < 4000  # a bound, as nothing recurses


def test_it_runs_where_int_has_16_bits(tmp_path):
    content = prose(1500)
    write_runtime(tmp_path)
    (tmp_path / "main.c").write_text(f"""{unpacking_program(content)}{c_array("plain", content)}
        #include <avr/io.h>
        #include <avr/sleep.h>
        #include <string.h>
        int main(void) {{
            const char *verdict = unpack() || memcmp(out, plain, sizeof out) ? "bad\\n" : "same\\n";
            for (UCSR0B = 1 << TXEN0; *verdict; UDR0 = *verdict++)
                loop_until_bit_is_set(UCSR0A, UDRE0);
            sleep_mode();
        }}""")
    compile_c(TOOLCHAINS["AVR"], "main.c", "-o", "main.elf", folder=tmp_path)
    result = run(tool("simavr"), "-m", "atmega2560", "-f", "16000000", tmp_path / "main.elf")
    assert "same" in result.stdout + result.stderr


@pytest.mark.parametrize("compiler", ["gcc", "clang-19"])
def test_a_constant_key_does_not_let_the_optimiser_decrypt(compiler, tmp_path):
    write_runtime(tmp_path, compressed=False, wide=False)
    (tmp_path / "main.c").write_text(f"""{unpacking_program(b"Zq7#kW2$")}
        #include <stdio.h>
        int main(void) {{ return unpack() || !fwrite(out, sizeof out, 1, stdout); }}\n""")
    flags = "-O3", "-funroll-loops", "-DBAKEIN_MAX_LANES=1", "-Dnoinline=used"
    compile_c([compiler, *flags], "main.c", "-o", "main.exe", folder=tmp_path)
    assert run(tmp_path / "main.exe").stdout == "Zq7#kW2$"
    assert not re.search(rb"Zq7#|kW2\$", (tmp_path / "main.exe").read_bytes())

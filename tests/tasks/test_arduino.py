"""An Arduino sketch by docs/arduino.md, and arrays in an AVR's flash, run under simavr."""

import pytest

from engine_support import npy
from support import Project, doc_blocks, run, tool

CONFIG = doc_blocks("docs/arduino.md", "toml")[0]
LANGUAGES = {"c++": ["-xc++", "-std=gnu++11"], "gnu c": ["-std=gnu99"], "strict c": ["-std=c99"]}
MAIN = """
#include <avr/io.h>
#include <avr/sleep.h>
#include <string.h>
#include "src/greeting/greeting.h"
#include "src/net/net.h"
volatile int i = 1;
float second(const float *values) { return values[i]; }
int main(void) {
  const char *verdict = (CONDITION) ? "right\\n" : "wrong\\n";
  for (UCSR0B = 1 << TXEN0; *verdict; UDR0 = *verdict++) loop_until_bit_is_set(UCSR0A, UDRE0);
  sleep_mode();
  return 0;
}
"""
INDEXED = "greeting_data[i] == 'e' && net_w[i] == 2.5f"
BY_ADDRESS = 'memcmp_P("hello", BAKEIN_PROGMEM(greeting_data), 5) == 0 && sizeof net_w == 12'


@pytest.fixture
def sketch(tmp_path):
    project = Project(tmp_path / "sketch")
    project.configure(CONFIG)
    project.write("greeting.txt", "hello ")
    project.write("weights/w.npy", npy(1, 2.5, 3))
    project.bakein("build")
    return project


def simulate(program):
    result = run(tool("simavr"), "-m", "atmega328p", "-f", "16000000", program, timeout=60)
    return result.stdout + result.stderr


def compile_for_avr(project, language, condition, **options):
    project.write("main.c", MAIN.replace("CONDITION", condition))
    command = [tool("avr-gcc"), "-mmcu=atmega328p", "-Os", "-Wall", "-Wextra", *LANGUAGES[language]]
    result = run(*command, "-c", "main.c", cwd=project.root, **options)
    if result.returncode == 0:
        assert result.stderr == ""
        sources = project.root.glob("src/*/*.c")
        run(*command[:2], "-std=c99", "main.o", *sources, "-o", "main.elf", cwd=project.root)
    return result


def test_the_sketch(sketch, tmp_path):
    stop = "void loop() { Serial.flush(); cli(); sleep_mode(); }"  # which ends the simulation
    text = doc_blocks("docs/arduino.md", "cpp")[0].replace("void loop() {}", stop)
    sketch.write("sketch.ino", f"#include <avr/sleep.h>\n{text}")
    (tree := tmp_path / "tree").mkdir()
    for greeting in ("hello ", "other "):
        sketch.write("greeting.txt", greeting)
        sketch.bakein("build")
        run(
            *(tool("arduino-builder"), "-compile", "-fqbn=arduino:avr:uno", f"-build-path={tree}"),
            *("-hardware=/usr/share/arduino/hardware", "-hardware=/usr/share/arduino-builder"),
            # Debian's core needs this macro, which Debian's compiler does not define in C++.
            "-prefs=compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__",
            *("-tools=/usr/bin", sketch.root / "sketch.ino"),
        )
        printed = simulate(tree / "sketch.ino.elf")
        assert f"{greeting}2.50" in printed and "3.00" in printed


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_right_use_reads_flash(sketch, language):
    condition = BY_ADDRESS if language == "strict c" else f"{INDEXED} && {BY_ADDRESS}"
    compile_for_avr(sketch, language, condition)
    assert "right" in simulate(sketch.root / "main.elf")


@pytest.mark.parametrize("language", LANGUAGES)
def test_the_wrong_use_does_not_compile(sketch, language):
    wrong = ["second(net_w) == 2.5f", 'memcmp("hello", greeting_data, 5) == 0']
    for condition in wrong + [INDEXED] * (language == "strict c"):
        assert "error" in compile_for_avr(sketch, language, condition, ok=False).stderr


@pytest.mark.parametrize("symbol", ["g_text", "greeting_data"])
def test_a_symbol_of_ones_own_reads_flash(sketch, symbol):
    sketch.configure(CONFIG.replace("[params.net]", f'symbol = "{symbol}"\n[params.net]'))
    sketch.bakein("build")
    compile_for_avr(sketch, "c++", f"{INDEXED} && {symbol}[i] == 'e' && {symbol}_len == 6")
    assert "right" in simulate(sketch.root / "main.elf")


def test_a_packed_target_in_flash_does_not_compile(sketch):
    sketch.configure(CONFIG.replace("[params.net]", "compress = true\n[params.net]"))
    sketch.bakein("build")
    command = [tool("avr-gcc"), "-mmcu=atmega328p", "-std=c99", "-c", "src/greeting/greeting.c"]
    assert "AVR's flash" in run(*command, cwd=sketch.root, ok=False).stderr


def test_the_same_code_runs_on_the_host(project):
    project.configure(CONFIG.replace('output = "src"', ""))
    project.write("greeting.txt", "hello ")
    project.write("weights/w.npy", npy(1, 2.5, 3))
    project.bakein("build")
    headers = '#include <string.h>\n#include "greeting.h"\n#include "net.h"\n'
    condition = f"{INDEXED} && {BY_ADDRESS.replace('memcmp_P', 'memcmp')}"
    run(project.compile(f"{headers}int main(void) {{ int i = 1; return !({condition}); }}\n"))

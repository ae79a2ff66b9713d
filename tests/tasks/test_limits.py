"""Text past a limit is refused by a whole process, which has little memory."""

import json
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's cap on memory")

SHADERS = '[shaders.vk]\nsources = "a.comp"\nvariants = "variants.json"\n'
KERNELS = '[kernels.gpu]\nsources = "a.comp"\ncipher = "none"\n'
DIGITS = {macro: list(range(10)) for macro in "ABCDE"}


def refusal(project, config, text="", defines=None):
    import resource

    def cap_memory():
        resource.setrlimit(resource.RLIMIT_DATA, (512 << 20, 512 << 20))

    project.configure(config)
    project.write("a.comp", f"#version 450\n{text}")
    project.write("variants.json", json.dumps([{"source": "*", "defines": defines or {}}]))
    return project.bakein("build", ok=False, preexec_fn=cap_memory).stderr


@pytest.mark.parametrize("config", [SHADERS, KERNELS], ids=["shaders", "kernels"])
@pytest.mark.parametrize(
    ("line", "count", "message"),
    [
        ("x", 65 << 20, "a.comp: is over 64 MiB"),
        ("#if 1\n", 5_000_000, "a.comp: has more than 500,000 directives"),
        ('#include "a.comp"\n', 2, "guard"),
    ],
)
def test_a_source(project, config, line, count, message):
    assert message in refusal(project, config, line * count)


@pytest.mark.parametrize(
    ("defines", "message"),
    [
        ({f"D{n}": [0, 1] for n in range(5000)}, "more than 100,000 variants"),
        (DIGITS | {f"D{n}": 1 for n in range(5000)}, "more than 10,000,000 defines"),
        ({"N": 1 << 64}, "must be a quoted string"),
    ],
)
def test_variants(project, defines, message):
    assert message in refusal(project, SHADERS, defines=defines)

"""`[shaders.NAME]` from the config to a running program."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from engine_support import Watch, clean_build, eventually
from shader_support import HEADER, by_hand, shader
from support import KEY, SCRIPTS, Project, doc_blocks, run, tool

CONFIG = """\
[shaders.vk]
sources = "shaders/**/*.comp"
include_dirs = ["include"]
variants = [
    { source = "a.comp", name = "half", defines = { HALVE = 1 } },
    { source = "a.comp", name = "triple" },
]
"""
ENCRYPTED = CONFIG + 'key_file = "app.key"\n'
PRINT = """
#include <stdio.h>
#include "vk.h"
int main(void) {
    static unsigned char out[1 << 16];
    uint8_t key[32];
    for (int i = 0; i < 32; i++) key[i] = (uint8_t)i;
    for (size_t i = 0; i < vk_count; i++) {
        const char *name = vk_name(i);
        if (vk_decrypt(name, key, out, sizeof out)) return 1;
        printf("%s ", name);
        for (size_t at = 0; at < vk_size(name); at++) printf("%02x", out[at]);
        puts("");
    }
    return 0;
}
"""


@pytest.fixture
def project(project, monkeypatch):
    monkeypatch.setenv("GLSLC", tool("glslc"))
    project.configure(CONFIG)
    project.write("app.key", KEY.hex())
    project.write("include/common.glsl", HEADER)
    project.write("shaders/a.comp", shader())
    project.write("shaders/more/b.comp", shader("data[1] = 1;", head=""))
    return project


def printed(program):
    lines = map(str.split, run(program).stdout.splitlines())
    return {name: bytes.fromhex(digits) for name, digits in lines}


def expected(project, *flags):
    return {
        "half": by_hand(project.root, "shaders/a.comp", *flags, "-Iinclude", "-DHALVE=1"),
        "more/b.comp": by_hand(project.root, "shaders/more/b.comp", *flags),
        "triple": by_hand(project.root, "shaders/a.comp", *flags, "-Iinclude"),
    }


def build(project, **options):
    result = project.bakein("build", **options)
    return result.stdout + result.stderr


@pytest.mark.parametrize("storage", ["", "compress = true", 'key_file = "app.key"'])
@pytest.mark.parametrize("flag", ["-O", "-g"])
def test_a_program_gets_the_bytes_of_glslc(project, storage, flag):
    project.configure(f'{CONFIG}flags = ["{flag}"]\n{storage}')
    assert project.ran() == ["shaders:vk"]
    assert printed(project.compile(PRINT)) == expected(project, flag)
    assert project.ran() == []


@pytest.mark.not_on_windows("mingw has no Vulkan headers")
def test_the_page_s_examples(project):
    config, variants = doc_blocks("docs/shaders.md", "toml")
    shutil.rmtree(project.root / "shaders")
    project.write("shaders/include/common.glsl", HEADER)
    project.write("shaders/scale.comp", shader("T x = T(1); data[0] = length(x);"))
    project.configure(config)
    project.doit()
    main = 'int main(void) { return shader_info("scale_vec4").pCode[0] != 0x07230203; }'
    run(project.compile(doc_blocks("docs/shaders.md", "c")[0] + main))

    project.write("variants.toml", variants)
    project.configure(config.split("variants =")[0] + 'variants = "variants.toml"')
    project.doit()
    names = [f"scale_{t}_{width}" for t in ("float", "vec4") for width in (32, 64)]
    assert list(printed(project.compile(PRINT))) == names


def test_exclude_drops_files_with_their_variants(project):
    project.configure(CONFIG + 'exclude = "shaders/a.*"')
    project.write("shaders/a.comp", "not GLSL")
    project.doit()
    assert list(printed(project.compile(PRINT))) == ["more/b.comp"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('flags = ["-S"]', "bakein.toml:3: .*flags: -S changes what glslc writes"),
        ("variants = [{ name = 'x' }]", "bakein.toml:3: .*variant 1: `source` is required"),
        ("variants = [{ source = '**', name = 'x' }]", "two variants are named 'x'"),
        ("align = 2", "align: must be at least 4"),
        ('exclude = "shaders"', "leaves no shaders"),
    ],
)
def test_a_wrong_config_is_explained(project, line, message):
    project.configure(f'[shaders.vk]\nsources = "shaders/**/*.comp"\n{line}')
    assert re.search(message, build(project, ok=False))


def test_each_input_is_a_fact(project):
    assert "compiled 3 of 3" in build(project)
    project.write("include/common.glsl", HEADER.replace("0.5", "0.25"))
    project.bakein("check", ok=False)
    assert "compiled 1 of 3" in build(project)
    project.write("shaders/common.glsl", HEADER.replace("x *", "x +"))  # hides the other
    assert "compiled 2 of 3" in build(project)
    assert project.outputs() == clean_build(project)
    (project.root / "shaders/common.glsl").unlink()
    assert "compiled" not in build(project)
    assert project.outputs() == clean_build(project)
    project.bakein("check")


@pytest.mark.skipif(os.name == "nt", reason="the other compiler is a shell script")
def test_another_glslc_compiles_everything_again(project):
    build(project)
    other = project.write("other", f'#!/bin/sh\nexec "{tool("glslc")}" "$@"\n')
    other.chmod(0o755)
    assert "compiled 3 of 3" in build(project, env={"GLSLC": str(other)})


@pytest.mark.parametrize("config", [CONFIG, ENCRYPTED, CONFIG + 'flags = "-g"'])
def test_a_cache_restored_in_another_checkout_saves_all_compiling(project, tmp_path, config):
    project.configure(config)
    build(project)
    other = Project(tmp_path / "else where")
    shutil.copytree(project.root, other.root, copy_function=shutil.copyfile, dirs_exist_ok=True)
    assert other.ran() == []
    other.write("shaders/more/b.comp", shader("data[2] = 2;", head=""))
    assert "compiled 1 of 3" in build(other)
    assert other.outputs() == clean_build(other)


def test_nothing_of_an_encrypted_target_is_left_on_the_disk(project, tmp_path):
    project.write("shaders/a.comp", shader("float trade_secret = 1; data[0] = trade_secret;"))
    (temporary := tmp_path / "temporary").mkdir()
    build(project)
    project.configure(ENCRYPTED + "compress = false")
    build(project, env={"TMPDIR": str(temporary)})
    files = [path for path in project.output.rglob("*") if path.is_file()]
    assert [path for path in files if b"trade_secret" in path.read_bytes()] == []
    assert b"trade_secret" not in project.compile(PRINT).read_bytes()
    assert b"trade_secret" in printed(project.root / "program")["half"]
    assert list(temporary.iterdir()) == []


def test_a_failure_keeps_the_last_outputs_and_the_variants_that_compiled(project):
    build(project)
    before = project.outputs()
    project.write("include/common.glsl", HEADER.replace("0.5", "oops").replace("3.0", "4.0"))
    message = "include/common.glsl:5: 'oops' : undeclared identifier (in half)"
    assert message in build(project, ok=False)
    assert project.outputs() == before
    project.write("include/common.glsl", HEADER.replace("3.0", "4.0"))
    assert "compiled" not in build(project)


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot send Ctrl-C to one process")
def test_finished_variants_survive_ctrl_c(project, tmp_path):
    count = 40 * os.cpu_count()
    variants = f'{{ source = "a.comp", name = "n{{N}}", defines = {{ N = {[*range(count)]} }} }}'
    project.configure(f'[shaders.vk]\nsources = "shaders/*.comp"\nvariants = [{variants}]')
    project.write("shaders/a.comp", shader("data[N] += sin(data[1]);\n" * 1500, head=""))
    (temporary := tmp_path / "temporary").mkdir()
    process = subprocess.Popen(
        [SCRIPTS / "bakein", "build"],
        cwd=project.root,
        env={**os.environ, "TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    eventually(lambda: list(project.output.glob(".bakein/vk.steps/[!.]*")))
    process.send_signal(signal.SIGINT)
    assert b"Traceback" not in process.communicate()[1]
    assert list(temporary.iterdir()) == []
    assert 0 < int(re.search(r"compiled (\d+) of", build(project))[1]) < count


def test_watch_follows_headers_through_an_error(project):
    with Watch(project) as watch:
        project.write("include/common.glsl", HEADER.replace("0.5", "oops"))
        watch.expect("include/common.glsl:5: 'oops'")
        project.write("include/common.glsl", HEADER.replace("0.5", "0.25"))
        watch.expect("compiled 1 of 3")
        project.write("shaders/common.glsl", HEADER.replace("x *", "x +"))
        watch.expect("compiled 2 of 3")
        watch.expect_clean_bytes()


def test_cmake_follows_headers(project):
    project.write("CMakeLists.txt", doc_blocks("docs/cmake.md", "cmake")[0])
    project.write("main.c", PRINT)
    module = project.bakein("cmake-dir").stdout.strip()
    run(tool("cmake"), "-B", "b", "-GNinja", f"-DBakein_DIR={module}", cwd=project.root)
    for path in ("include/common.glsl", "shaders/common.glsl"):
        run(tool("cmake"), "--build", "b", cwd=project.root)
        project.write(path, HEADER.replace("0.5", str(len(path) + ord(path[0]))))
        run(tool("cmake"), "--build", "b", cwd=project.root)
        assert printed(project.root / "b/app") == expected(project)

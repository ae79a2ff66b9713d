"""Bazel, by the recipe in docs/bazel.md. It is slow to start, so one workspace serves all."""

import shutil
from pathlib import Path

import pytest

from engine_support import CONFIG, fill, npy
from support import FIXTURES, KEY, SCRIPTS, Project, doc_blocks, run, tool

DEBIANS_RULES = Path("/usr/share/bazel/rules")
ENCODINGS = ["literal", "string", "asm", "embed", "coff"]
MORE_TARGETS = """
[models.ocr]
source = "ocr"
[shaders.vk]
sources = "a.comp"
[blobs.made]
source = "made.txt"
[tuning.mace]
sources = "tuning/*.toml"
layout = "mace-map"
""" + "".join(f'[blobs.as_{e}]\nsource = "logo.bin"\nencoding = "{e}"\n' for e in ENCODINGS)
HEADERS = ["gpu", "tuned", "net", "vk", "made", *(f"as_{e}" for e in ENCODINGS)]
MAIN = (
    "".join(f'#include "{name}.h"\n' for name in HEADERS)
    + f"""#include <stdio.h>
int main(void) {{
  const uint8_t key[] = {{{", ".join(map(str, KEY))}}};
  char text[200];
  if (gpu_decrypt("a", key, text, sizeof text) || !vk_size("a.comp")) return 1;
  {"".join(f"putchar(as_{e}_data[3]);" for e in ENCODINGS)}
  printf(" %c %g", made_data[0], (double)net_w[0]);
}}
"""
)
MORE_RULES = """
genrule(name = "make", outs = ["assets/made.txt"], cmd = "echo m >$@")
sh_binary(name = "my_tool", srcs = ["my_tool.sh"])
bakein_library(
    name = "undeclared",
    config = "assets/bakein.toml",
    tasks = ["kernels:gpu"],
    srcs = glob(["assets/kernels/**", "assets/kernels.key"]),
    tool = ":my_tool",
)
"""


@pytest.fixture
def workspace(tmp_path):
    project = Project(tmp_path / "first")
    assets = fill(Project(project.root / "assets"), CONFIG + MORE_TARGETS)
    shutil.copytree(FIXTURES / "paddle/tinyconv/opt_pb", assets.root / "ocr")
    assets.write("a.comp", "#version 450\nvoid main() {}\n")
    rules = doc_blocks("docs/bazel.md", "starlark")[1].replace('"bakein.t', '"assets/bakein.t')
    project.write("BUILD", rules.replace('**"])', '**"]) + [":make"], asm = True') + MORE_RULES)
    project.write("WORKSPACE", 'local_repository(name = "bakein", path = "unused")\n')
    project.write(
        "my_tool.sh", f'#!/bin/sh\necho my tool >&2\nexec "{SCRIPTS}/bakein" "$@"\n'
    ).chmod(0o755)
    project.write("main.c", MAIN)
    return project


def rules_cc(folder):
    """Copy Debian's rules_cc, without the one function that Debian's Bazel is too old to have."""
    for file in shutil.copytree(DEBIANS_RULES / "cc", folder).glob("cc/private/rules_impl/*.bzl"):
        text = file.read_text().replace(', "use_cpp_toolchain"', "")
        file.write_text(text.replace("use_cpp_toolchain()", "[]"))
    return folder


def test_bazel(workspace, tmp_path, monkeypatch):
    bazel = tool("bazel")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    repositories = {
        "bakein": workspace.bakein("bazel-dir").stdout.strip(),
        "rules_cc": rules_cc(tmp_path / "rules_cc"),
        "rules_java": DEBIANS_RULES / "java",
    }

    def build(project, *targets, **options):
        return run(
            *(
                bazel,
                "--batch",
                "--nohome_rc",
                "--host_jvm_args=-XX:TieredStopAtLevel=1",
            ),
            *(f"--output_user_root={tmp_path}/bazel", "build", f"--disk_cache={tmp_path}/disk"),
            *("--experimental_repository_disable_download", "--spawn_strategy=sandboxed"),
            "--nosandbox_debug",
            *(f"--override_repository={name}={path}" for name, path in repositories.items()),
            f"--repo_env=CC={tool('clang-19')}",
            f"--action_env=GLSLC={tool('glslc')}",
            *targets,
            cwd=project.root,
            **options,
        ).stderr

    build(workspace, "//:app")
    assert run(workspace.root / "bazel-bin/app").stdout == "AAAAA m 1"
    assert (workspace.root / "bazel-bin/assets.bakein/models/ocr/ocr.nb").exists()
    assert list(workspace.root.glob("bazel-bin/assets.bakein/sources/**/net_shard0.S"))

    second = Project(tmp_path / "second")
    ignore = shutil.ignore_patterns("bazel-*")
    shutil.copytree(workspace.root, second.root, ignore=ignore, dirs_exist_ok=True)
    (summary,) = (line for line in build(second, "//:app").splitlines() if " processes: " in line)
    assert "cache hit" in summary and "sandbox" not in summary
    assert run(second.root / "bazel-bin/app").stdout == "AAAAA m 1"

    second.write("assets/logo.bin", "BBBB")
    second.write("assets/weights/w.npy", npy(2))
    log = build(second, "--keep_going", "//:app", "//:undeclared", ok=False)
    assert run(second.root / "bazel-bin/app").stdout == "BBBBB m 2"
    assert "my tool" in log and "common.h" in log

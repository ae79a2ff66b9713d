"""GLSL to SPIR-V, beside Ninja running glslc with depfiles, and beside ggml's own generator.

Peers: `glslc`; `ggml`, a checkout; `ggml_generator`, its built vulkan-shaders-gen; and `glsl_tree`,
any folder of shaders. `--peer shader_sample=N` takes N of ggml's variants rather than 200.
"""

import itertools
import json
import os
import shlex
import shutil
import subprocess
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bakein.core.kernels.languages import GLSL_STAGES

from .harness import Bench, Row, Step, call, remove

TITLE = "Shaders"
CONFIG = '[shaders.vk]\nsources = {}\nvariants = "variants.json"\n'
NINJA = f"ninja -j{os.cpu_count()}"
PEER = "Ninja and glslc"
HEADER, BRANCH = "shaders/mul_mm_funcs.glsl", "#elif defined(DATA_A_Q4_0)\n"
STATEMENT = "if (gl_WorkGroupID.x == {}) barrier();\n"  # which the optimiser cannot drop
Variant = dict[str, Any]  # an entry of variants.json


def _ggml_shaders(bench: Bench) -> Path:
    return Path(bench.peer("ggml")) / "src/ggml-vulkan/vulkan-shaders"


def _ggml_variants(bench: Bench) -> list[Variant]:
    """List the variants, by giving the generator a compiler that only notes its arguments."""
    log, recorder = bench.scratch / "calls", bench.scratch / "record"
    recorder.write_text(f'#!/bin/sh\nIFS="\t"\necho "$*" >>"{log}"\n')
    recorder.chmod(0o755)
    for source in _ggml_shaders(bench).glob("*.comp"):
        command = [bench.peer("ggml_generator"), "--glslc", recorder, "--source", source]
        subprocess.run([*command, "--output-dir", bench.scratch], capture_output=True, check=True)
    calls = sorted((line.split("\t") for line in log.read_text().splitlines()), key=lambda w: w[2:])
    return [
        {
            "source": Path(source).name,
            "name": Path(output).stem,
            "defines": dict(word[2:].split("=", 1) for word in rest if word.startswith("-D")),
            "flags": [stage, environment, *(word for word in rest if word == "-O")],
        }
        for stage, environment, source, _, output, *rest in calls
    ]


def _sample_size(bench: Bench) -> int:
    return int(bench.peers.get("shader_sample", 200))


def _ggml_project(bench: Bench) -> tuple[Path, str]:
    """Make a project of evenly spaced variants, and say what it holds."""
    every = _ggml_variants(bench)
    count = min(_sample_size(bench), len(every))
    sample = [every[index * len(every) // count] for index in range(count)]
    label = f"{count:,} of ggml's {len(every):,} variants" + ", evenly spaced" * (sample != every)
    return _project(bench, _ggml_shaders(bench), sample), label


def _project(bench: Bench, shaders: Path, variants: list[Variant]) -> Path:
    """Make a folder in which bakein and Ninja compile the same variants."""
    sources = {variant["source"] for variant in variants}
    globs = sorted({f"**/*{Path(source).suffix}" for source in sources})
    root = bench.project(CONFIG.format(json.dumps([f"shaders/{glob}" for glob in globs])))
    copy = shutil.copytree(shaders, root / "shaders")
    for path in [path for glob in globs for path in copy.glob(glob)]:
        if path.relative_to(copy).as_posix() not in sources:
            path.unlink()
    (root / "variants.json").write_text(json.dumps(variants))
    command = f"{shlex.quote(bench.peer('glslc'))} $flags -MD -MF $out.d $in -o $out"
    lines = ["rule glslc", f"  command = {command}", "  depfile = $out.d", "  deps = gcc"]
    for variant in variants:
        defines = [f"-D{macro}={value}" for macro, value in variant["defines"].items()]
        lines.append(f"build spv/{variant['name']}.spv: glslc shaders/{variant['source']}")
        lines.append(f"  flags = {shlex.join([*variant['flags'], *defines])}")
    (root / "build.ninja").write_text("\n".join([*lines, ""]))
    return root


def _bakein(bench: Bench, root: Path, then: str = "") -> Step:
    return call(f"GLSLC={shlex.quote(bench.peer('glslc'))} bakein build >log 2>&1 {then}", root)


def _clean_build(bench: Bench, root: Path, label: str) -> Row:
    clean = remove(root / "build", root / "spv")
    cost, peer = bench.race(_bakein(bench, root), call(NINJA, root), before=clean)
    return Row(f"shaders from clean, {label}", cost, PEER, peer, 3.5)


def case_clean(bench: Bench) -> Iterator[Row]:
    yield _clean_build(bench, *_ggml_project(bench))


def case_other_tree(bench: Bench) -> Iterator[Row]:
    tree = Path(bench.peer("glsl_tree"))
    paths = sorted(path for path in tree.rglob("*") if path.suffix[1:] in GLSL_STAGES)
    names = [path.relative_to(tree).as_posix() for path in paths]
    flags = ["--target-env=vulkan1.2", "-O"]
    variants = [{"source": name, "name": name, "defines": {}, "flags": flags} for name in names]
    root = _project(bench, tree, variants)
    yield _clean_build(bench, root, f"{len(names)} shaders of another project")


def case_edits(bench: Bench) -> Iterator[Row]:
    root, label = _ggml_project(bench)
    header, numbers = root / HEADER, itertools.count()
    original, steps = header.read_text(), [_bakein(bench, root), call(NINJA, root)]
    assert BRANCH in original

    def edit() -> None:
        header.write_text(original.replace(BRANCH, BRANCH + STATEMENT.format(next(numbers))))

    for step in steps:
        step()
    cost, peer = bench.race(*steps, before=edit)
    yield Row(f"an edit to one branch of a header, {label}", cost, PEER, peer, 8)
    kept = header.read_text()  # not the original, which is more builds back than the cache keeps
    bench.race(*steps, before=edit, repeats=1)
    changes = {
        "undoing an edit to a shared header": lambda: header.write_text(kept),
        "a comment in a shared header": lambda: header.write_text(f"// {next(numbers)}\n{kept}"),
    }
    for case, change in changes.items():
        cost, peer = bench.race(*steps, before=change, repeats=1)
        assert "compiled" not in (root / "log").read_text()
        yield Row(f"{case}, which compiles nothing", cost, PEER, peer, 8)


def case_to_objects(bench: Bench) -> Iterator[Row]:
    """The generator compiles all the variants of a file, so the sample is of whole files."""
    every = _ggml_variants(bench)
    counts = Counter(variant["source"] for variant in every)
    small = [source for source, count in counts.items() if count <= _sample_size(bench) / 2]
    spaced = (small[::step] for step in itertools.count(1))
    sources = next(s for s in spaced if sum(map(counts.__getitem__, s)) <= _sample_size(bench))
    variants = [variant for variant in every if variant["source"] in sources]
    root = _project(bench, _ggml_shaders(bench), variants)

    generator = [bench.peer("ggml_generator"), "--glslc", bench.peer("glslc")]
    generate = f"{shlex.join(generator)} --output-dir spv --target-hpp spv/all.hpp"
    lines = ["rule header", f"  command = {generate}", "build spv/all.hpp: header"]
    lines += ["rule generate", f"  command = {generate} --source $in --target-cpp $out"]
    lines += ["rule compile", "  command = g++ -O2 -c $in -o $out"]
    for source in sources:
        lines.append(f"build spv/{source}.cpp: generate shaders/{source}")
        lines.append(f"build spv/{source}.o: compile spv/{source}.cpp | spv/all.hpp")
    (root / "build.ninja").write_text("\n".join([*lines, ""]))

    compile_all = f"&& ls build/generated/vk/*.[cS] | xargs -n1 -P{os.cpu_count()} gcc -O2 -c"
    steps = [_bakein(bench, root, compile_all), call(NINJA, root)]
    cost, peer = bench.race(*steps, before=remove(root / "build", root / "spv"))
    label = f"the {len(variants):,} variants of {len(sources)} of ggml's {len(counts)} files"
    yield Row(f"sources to objects, {label}", cost, "ggml's generator and g++", peer, 4)

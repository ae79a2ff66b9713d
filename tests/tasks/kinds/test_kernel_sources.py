"""Which kernels a target bakes, what it says of their includes, and `check`."""

import sys

import pytest

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.tasks.kinds.kernel_sources import KernelSources, review, texts_of
from bakein.tasks.kinds.options import parse_options
from kernel_support import write_all
from support import tool


def target(root, texts, **keys):
    write_all(root / "k", texts)
    return parse_options(KernelSources, {"sources": "k/**/*", **keys}), Files(str(root))


def build(project, keys, texts, **options):
    write_all(project.root / "k", texts)
    project.configure(f'[kernels.gpu]\nsources = "k/*"\ncipher = "none"\n{keys}')
    result = project.bakein("build", **options)
    return result.stdout + result.stderr


def script(project, name, code):
    """Write a program that runs Python code."""
    path = project.write(f"{name}.py", code)
    if sys.platform == "win32":
        return str(project.write(f"{name}.bat", f'@"{sys.executable}" "{path}" %*'))
    program = project.write(name, f'#!/bin/sh\nexec "{sys.executable}" "{path}" "$@"\n')
    program.chmod(0o755)
    return str(program)


def test_names_lose_only_the_suffix_cl(tmp_path):
    names = ["a.cl", "B.CL", "c.cu", "d.comp", "e.opencl", "f\u0301e\u0301.cl"]
    texts = texts_of(*target(tmp_path, dict.fromkeys(names, "")))
    assert list(texts) == ["B", "a", "c.cu", "d.comp", "e.opencl", "f\u0301\xe9"]


def test_exclude_drops_files_and_folders_but_they_can_be_included(tmp_path):
    texts = {"a.cl": '#include "inc_b.cl"', "inc_b.cl": "b", "old/deep/c.cl": "/*"}
    assert texts_of(*target(tmp_path, texts, exclude=["k/old", "k/inc_*"])) == {"a": b"b\n"}
    with pytest.raises(UserError, match="`exclude` leaves no files"):
        texts_of(*target(tmp_path, texts, exclude="k"))


def test_language_overrides_the_suffix(tmp_path):
    texts = {"a.txt": "/* /* */ a */ b"}
    assert texts_of(*target(tmp_path, texts)) == {"a.txt": b"a */ b\n"}
    assert texts_of(*target(tmp_path, texts, language="WGSL")) == {"a.txt": b"b\n"}


def test_system_headers_are_left_for_the_compiler(tmp_path):
    text = '#include "cuda_fp16.h"\n#include Q(a.h)\n#if __has_include(<cuda_x.h>)\n#endif\n'
    options, files = target(tmp_path, {"a.cl": text}, system_headers=["cuda_*", "Q(*)"])
    assert texts_of(options, files) == {"a": text.encode()}
    assert list(review(options, files)) == [
        'system headers are left for the compiler: "cuda_fp16.h", Q(a.h)'
    ]


@pytest.mark.parametrize("layout", ["c", "mace-0.11"])
def test_every_unresolved_include_is_named(tmp_path, layout):
    under = "#ifdef A\n#include {}\n#endif\n".format
    texts = {f"{i}.cl": under('"hlaf.h"') for i in range(40)}
    texts |= {"z.cl": '#include "z.h"', "z.h": under("Q(x)") + under("<stdint.h>")}
    assert list(review(*target(tmp_path, texts, sources="k/*.cl", layout=layout))) == [
        'k/0.cl:2: "hlaf.h" is not found, so it becomes an #error under its #if (and in 39 more)',
        "k/z.h:2: Q(x) cannot be looked up, so it is left for the compiler",
        "k/z.h:5: <stdint.h> is not found, so it is left for the compiler",
    ]


def test_a_header_that_appears_is_pasted_in(project):
    texts = {"a.metal": "#include <t.h>\n"}
    assert "left for the compiler: <t.h>" in build(project, 'include_dirs = "inc"', texts)
    before = project.outputs()
    project.write("inc/t.h", "int t;")
    assert "left for" not in build(project, 'include_dirs = "inc"', {})
    assert project.outputs() != before


def test_a_huge_kernel_is_refused(project):
    with project.write("k/a.cl", "").open("r+b") as file:
        file.truncate(65 << 20)
    assert "k/a.cl: is over 64 MiB" in build(project, "", {}, ok=False)


TYPED = "kernel void f(global T *x) { x[0] = x[1] % 2; }\n"


def test_check_reports_every_failing_kernel_and_variant(project):
    tool("clang")
    keys = 'check = true\ndefines = "T=int"\nvariants = [{source = "a*", defines = {T = %s}}]'
    texts = {"a.cl": TYPED, "b.cl": "\nkernel void g() { y; }", "c.cl": TYPED}
    report = build(project, keys % '["float", "long", "half"]', texts, ok=False)
    assert "k/a.cl with -DT=float" in report and "k/a.cl with -DT=half" in report
    assert "k/b.cl:2:19: use of undeclared identifier 'y'" in report
    assert "-DT=long" not in report and "k/c.cl" not in report
    assert "check" not in build(project, keys % '"long"' + '\nskip_check = "k/b*"', {})


def test_check_follows_a_file_of_variants(project):
    tool("clang")
    keys = 'check = true\nvariants = "v.json"\nexclude = "k/old.cl"'
    project.write("v.json", '[{"source": "*", "defines": {"T": "int"}}]')
    build(project, keys, {"a.cl": TYPED, "old.cl": "broken"})
    project.write("v.json", '[{"source": "*", "flags": "-DT=float"}]')
    assert "k/a.cl with -DT=float" in build(project, keys, {}, ok=False)


def test_check_says_when_nothing_was_left_to_check(project):
    tool("clang")
    hidden = "#ifdef A\nkernel void f() {}\n#endif\n"
    texts = {"a.cl": hidden, "b.cl": f"typedef int t;\n{hidden}", "c.cl": "int f(); // kernel"}
    report = build(project, "check = true", texts)
    assert "k/a.cl is empty after preprocessing" in report
    assert "k/b.cl has no entry point after preprocessing" in report and "c.cl" not in report
    assert "preprocessing" not in build(project, 'check = true\ndefines = "A"', {})


@pytest.mark.parametrize("version", ["1.2", "3.0"])
def test_check_has_what_a_driver_has(project, version):
    tool("clang")
    text = f"""#if __OPENCL_VERSION__ != {version.replace(".", "")}0 || !__IMAGE_SUPPORT__
        #error
        #endif
        kernel void f(global uint *x, read_only image2d_t i) {{ *x = READ(i, (int2)0); }}"""
    keys = f'opencl_version = "{version}"\ndefines = "READ=intel_sub_group_block_read"'
    assert "check" not in build(project, f"check = true\n{keys}", {"a.cl": text})


def test_check_runs_again_under_another_clang(project):
    texts = {"a.cl": "kernel void f() {}"}
    version = project.write("version", "1")
    code = f"""import sys
if "--version" in sys.argv: print(open({str(version)!r}).read())
elif open({str(version)!r}).read() == "2": sys.exit("k/a.cl:1:1: error: too new")"""
    clang = {"CLANG": script(project, "cc1", code)}
    build(project, "check = true", texts, env=clang)
    version.write_text("2")
    assert "k/a.cl:1:1: too new" in build(project, "check = true", {}, env=clang, ok=False)
    build(project, "check = true", {}, env={"CLANG": tool("clang")})


def test_check_compiles_glsl_and_names_the_original_line(project):
    tool("glslc")
    project.write("inc/é.glsl", "\n\nT value;\n")
    main = "#version 450\n#include <é.glsl>\nvoid main() { gl_FragDepth = value; }\n"
    keys = 'check = true\ninclude_dirs = "inc"\n'
    report = build(project, keys, {"a.FRAG": main}, ok=False)
    assert ".glsl:3: " in report and "(while checking k/a.FRAG)" in report
    assert "k/a.FRAG:3: " in build(project, keys + 'defines = "T=vec2"', {}, ok=False)
    texts = {"b.glsl": "#version 450\n#if 0\nvoid f() {}\n#endif\nvoid main() { barrier(); }"}
    assert "check" not in build(project, keys + 'defines = "T=float"', texts)


def test_check_reads_the_errors_of_nvcc(project):
    code = """import sys
if "--ptx" in sys.argv and sys.stdin.read().startswith("#define T int\\n#define A 1\\n"):
    sys.exit('k/a.cu(7): error: identifier "y" is undefined')"""
    nvcc = {"NVCC": script(project, "nvcc", code)}
    report = build(
        project, 'check = true\ndefines = ["T=int", "A"]', {"a.cu": "y"}, env=nvcc, ok=False
    )
    assert 'k/a.cu:7: identifier "y" is undefined' in report


def test_check_says_which_languages_it_cannot_check(project):
    report = build(project, "check = true", {"a.metal": "?", "b.metal": "?", "c.wgsl": "?"})
    assert "no compiler for Metal; kernels not checked: 2" in report
    assert "no compiler for WGSL; kernels not checked: 1" in report

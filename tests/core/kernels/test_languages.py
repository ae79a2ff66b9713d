"""Each language keeps its meaning, as judged by clang, glslc and wgpu."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.kernels.includes import Library
from kernel_support import expanded, write_all
from support import run, tool

STYLES = ["minified", "marked"]


def cpp_output(root, source, *flags, text=None):
    """What clang's C++ preprocessor makes of a file, or of a text that sees only `system/`."""
    command = [tool("clang"), "-x", "c++", "-std=c++17", "-E", "-P", "-w", "-Isystem", *flags]
    return run(*command, source, input=text, cwd=root, text=False).stdout


CPP_CASES = {
    "system headers": {
        "main": "#include <sys.h>\n#if __has_include(<sys.h>) && !__has_include(<no.h>)\nyes\n"
        '#endif\n#ifdef A\n#include "quoted.h"\n#endif\n#include <sys.h>',
        "system/sys.h": "sys",
        "system/quoted.h": "quoted",
    },
    "digit separators": {"main": "1'000 /* it's\n */ 0xF'aa'0 // it's\n'\"' u8'a' case'a': /**/ x"},
    "no trigraphs": {"main": '// what??/\nkept "??="'},
    "a raw string hides directives": {"main": 's = R"x(\n#include "gone.h"\n)" /* )x"; end'},
    "a header that is a raw string": {"main": 's =\n#include "a.h"\n;', "k/a.h": 'R"(text)"'},
}


@pytest.mark.parametrize("suffix", ["cu", "METAL"])
@pytest.mark.parametrize("case", CPP_CASES)
def test_cuda_and_metal_preprocess_like_the_original(tmp_path, case, suffix):
    path, texts = f"k/main.{suffix}", dict(CPP_CASES[case])
    write_all(tmp_path, {path: texts.pop("main"), **texts})
    expected = cpp_output(tmp_path, path, "-DA").split()
    for style in STYLES:
        text = expanded(tmp_path, style, path)
        assert cpp_output(tmp_path, "-", "-DA", text=text).split() == expected


RAW_BODIES = st.lists(st.sampled_from([*" \n\t\"'(#", "\\\n", "//", "/*", "*/", "??/", ')"']))


@settings(max_examples=max(50, settings().max_examples // 10))
@given(RAW_BODIES, st.sampled_from(["R", "u8R", "LR"]), st.sampled_from(["cu", "cl", "metal"]))
def test_a_raw_string_keeps_every_byte(tmp_path_factory, body, prefix, suffix):
    root, raw = tmp_path_factory.mktemp("raw"), f'{prefix}"x({"".join(body)})x"'
    write_all(root, {f"a.{suffix}": f'// R"(\n#define S  f({raw},  "R")  /* c */\n'})
    assert expanded(root, path=f"a.{suffix}") == f'#define S f({raw}, "R")\n'.encode()


def test_lines_are_counted_through_a_raw_string(tmp_path):
    write_all(tmp_path, {"a.cu": 's = R"(\n\\\n)";\n#include "gone.h"'})
    with pytest.raises(UserError, match=r"a\.cu:4: .* or name it in system_headers"):
        expanded(tmp_path, path="a.cu")


def test_a_wrapper_for_cpp_is_dropped_and_lines_keep_their_numbers(tmp_path):
    text = '// R"(not this)"\nR"(\n#include "a.h"\nint  a; // b\n)"\nR"x(int b;\n)x"\n// end\n'
    write_all(tmp_path, {"k.opencl": text, "a.h": "int h;"})
    assert expanded(tmp_path, path="k.opencl") == b"int h;\nint a;\nint b;\n"
    assert b'#line 4 "k.opencl"\nint  a;' in expanded(tmp_path, "marked", "k.opencl")


def test_the_strings_of_a_wrapper_join_as_in_cpp(tmp_path):
    write_all(tmp_path, {"main.cl": 'R"(#define A \\\n)"\nR"(lo)" // c\nR"(ng\n)"\n'})
    assert expanded(tmp_path) == b"#define A long\n"


def test_metal_imports_a_file_once(tmp_path):
    main = '#ifdef A\n#import "a.h"\n#endif\n#import "a.h"\n#include "a.h"\n#import <sys.h>\n'
    write_all(tmp_path, {"k/a.metal": main, "k/a.h": "a", "system/sys.h": "sys"})
    for style in STYLES:
        text = expanded(tmp_path, style, "k/a.metal")
        for flags in ([], ["-DA"]):
            assert cpp_output(tmp_path, "-", *flags, text=text).split() == [b"a", b"sys"]


def test_a_header_is_read_in_the_language_of_each_kernel(tmp_path):
    include = '#include "a.h"'
    write_all(tmp_path, {"a.cl": include, "a.wgsl": include, "a.h": "/* /* */ x */ y"})
    library = Library(Files(str(tmp_path)), (), "minified")
    assert (library.whole_text("a.cl"), library.whole_text("a.wgsl")) == (b"x */ y\n", b"y\n")


MAIN = "layout(binding = 0) buffer B { int x; };\nvoid main() { x = VALUE; }\n"
GLSL_CASES = {
    "es": {"a.comp": f'#version 310 es\n#include "a.glsl"\n{MAIN}', "a.glsl": "#define VALUE 1"},
    "a comment first": {"a.comp": f"// a\n/* b */\n#version 450\n#define VALUE \\\n 2\n{MAIN}"},
    "no character literals": {
        "a.comp": f"#version 450\n#if 0\ndon't /*\n#endif\n*/\n#endif\n#define VALUE 3\n{MAIN}"
    },
    "what continues a comment": {
        "a.comp": "#version 450\n// \\\n#error\n// \\ \n#define A 4\n// ??/\n"
        f"#define VALUE A\n{MAIN}"
    },
    "nothing continues an old comment": {
        "a.vert": '#version 330\n#include "a.glsl"\nvoid main() { gl_PointSize = VALUE; }',
        "a.glsl": "// \\\n#define VALUE 5.0\n",
    },
}


@pytest.mark.parametrize("case", GLSL_CASES)
def test_glsl_compiles_to_the_same_spirv(tmp_path, case):
    write_all(tmp_path, GLSL_CASES[case])
    path = next(iter(GLSL_CASES[case]))
    command = [tool("glslc"), f"-fshader-stage={path[2:]}", "-o", "-"]
    expected = run(*command, path, cwd=tmp_path, text=False).stdout
    for style in STYLES:
        text = expanded(tmp_path, style, path)
        assert run(*command, "-", input=text, text=False).stdout == expected


@pytest.mark.parametrize("style", STYLES)
def test_a_header_may_bring_the_version(tmp_path, style):
    write_all(tmp_path, {"a.comp": '// c\n#include "v.glsl"\nx', "v.glsl": "#version 450\n"})
    assert expanded(tmp_path, style, "a.comp").removeprefix(b"// c\n").startswith(b"#version")


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.not_on_windows("Wine has no graphics adapter")
def test_wgsl_computes_the_same(tmp_path, style):
    from wgpu.utils.compute import compute_with_buffers

    main = """#include "a.wgsl"
        #include "a.wgsl"
        /* old /* inner */ const A = 9; // */
        // it's a path: C:\\
        const B = 20; // ends here\u2028const C = 300;
        @group(0) @binding(0) var<storage, read_write> x: array<i32>;
        @compute @workgroup_size(1) fn main() { x[0] = A/**/+B - -C; }"""
    write_all(tmp_path, {"main.wgsl": main, "a.wgsl": "#pragma once\nconst A = 1; // no line end"})
    text = expanded(tmp_path, style, "main.wgsl").decode()
    assert compute_with_buffers({}, {0: (1, "i")}, text, n=1)[0].tolist() == [321]


def test_wgsl_keeps_the_directives_of_its_users_preprocessor(tmp_path):
    write_all(tmp_path, {"a.wgsl": "#import a::b\n#ifdef A // c\n  x\n#endif\n"})
    assert expanded(tmp_path, path="a.wgsl") == b"#import a::b\n#ifdef A\nx\n#endif\n"


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        ("a.wgsl", "\n/* /* */", "a.wgsl:2: this comment never ends"),
        ("a.wgsl", '#if A\n#include "o.h"\n#endif\n#include "o.h"', "a.wgsl:4: .* #ifndef guard"),
        ("a.metal", '#include "p.h"\n#import "p.h"', "a.metal:2: .* both included and imported"),
        ("a.comp", "#include <gone.h>", "a.comp:1: <gone.h> is not found"),
    ],
)
def test_what_cannot_keep_its_meaning_is_refused(tmp_path, path, text, message):
    write_all(tmp_path, {path: text, "o.h": "#pragma once\no", "p.h": "p"})
    with pytest.raises(UserError, match=message):
        expanded(tmp_path, path=path)

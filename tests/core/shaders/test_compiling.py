"""Variants compile to the bytes that glslc gives by hand, and only when they must."""

import os
import tempfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.kernels.variants import Variant
from bakein.core.shaders import glslc, pool
from bakein.core.shaders.build import build_shaders
from bakein.core.shaders.jobs import plan_job
from bakein.core.shaders.scratch import Scratch, can_keep_in_memory
from bakein.core.shaders.selection import Sources
from bakein.core.steps import Steps
from bakein.core.tools import Tool
from shader_support import HEADER, by_hand, shader
from support import Project, tool


class KeptSteps(Steps):
    def __init__(self):
        self.kept = {}

    def get(self, key):
        return self.kept.get(key)

    def put(self, key, chunks):
        self.kept[key] = b"".join(chunks)


class Tree(Project):
    def __init__(self, root):
        super().__init__(root)
        self.steps = KeptSteps()
        self.write("s/common.glsl", HEADER)
        self.write("s/a.comp", shader())

    def build(self, variants, secret=False):
        files = Files(str(self.root))
        files.steps = self.steps
        return build_shaders(files, variants, secret)

    def compiled(self, variants):
        """How many variants a build compiles."""
        remarks = self.build(variants).remarks
        return int(remarks[0].split()[1]) if remarks else 0

    def agrees(self, variants, secret=False):
        spirv = self.build(variants, secret).spirv
        for v in variants:
            assert spirv[v.name] == by_hand(self.root, v.path, *v.flags, *v.define_flags), v


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setenv("GLSLC", tool("glslc"))
    return Tree(tmp_path)


def variant(name="a", *flags, path="s/a.comp", **defines):
    return Variant(name, path, tuple((k, str(v)) for k, v in defines.items()), flags)


def both(*flags):
    return [variant("half", *flags, HALVE=1), variant("triple", *flags)]


def numbered(count, *flags):
    return [variant(f"n{n}", *flags, N=n) for n in range(count)]


@pytest.mark.parametrize("secret", [False, True])
@pytest.mark.parametrize("flags", ["", "-O --target-env=vulkan1.2", "-g", "-Os -g", "-std=460"])
def test_the_bytes_are_those_of_glslc(tree, flags, secret):
    tree.agrees(both(*flags.split()), secret)


SOURCES = {
    "the line's number": shader("data[0] = __LINE__;", "/* two\nlines */"),
    "the user's #line": shader("data[0] = __LINE__;", "#line 70"),
    "a macro of the stage": shader(
        "data[0] = V;", "#ifdef GL_COMPUTE_SHADER\n#define V 1\n#else\n#define V 2\n#endif"
    ),
    "a macro that is uncertain": shader(
        "data[0] = V;",
        "#if 0\n#elif __VERSION__ > 400\n#define W\n#endif\n"
        "#ifdef W\n#define V 1\n#else\n#define V 2\n#endif",
    ),
    "a guard that is uncertain": shader(
        head='#ifdef GL_unknown\n#include "common.glsl"\n#include "absent"\n#endif\n'
        '#include "common.glsl"\n#include "common.glsl"'
    ),
    "pasting": shader("data[0] = P(V, 2);", "#define P(a, b) a##b\n#define V2 7"),
    "a chain of macros": shader("data[0] = A;", "#define A B\n#define B 1\n#undef B\n#define B 2"),
    "continued lines": shader("da\\\nta[0] = V; // a \\\nbad", "#def\\\nine V /*\n*/ 4"),
    "a comment in a directive": shader("", "#extension GL_EXT_shader_16bit_storage /*\n*/: enable"),
    "all extensions off": shader("", "#extension all : disable"),
    "a stage in a pragma": "#version 450\n#pragma shader_stage(vertex)\nvoid main() {}",
    "an old version": "#version 330\n#pragma shader_stage(vertex)\n// \\\nvoid main() {}",
    "ES": "#version 310 es\n#ifdef GL_ES\nvoid main() {}\n#endif\n",
    "CRLF": shader().replace("\n", "\r\n"),
}


@pytest.mark.parametrize("case", SOURCES)
def test_whatever_the_source_does(tree, case):
    tree.write("s/a.comp", SOURCES[case])
    tree.agrees([variant()])


def test_the_stage_follows_from_the_suffix_in_either_case_or_a_flag_or_a_pragma(tree):
    empty = "#version 450\nvoid main() {}\n"
    for name in ("b.frag", "c.VERT", "d.glsl"):
        tree.write(name, empty)
    tree.write("e.glsl", SOURCES["a stage in a pragma"])
    flagged = variant("d", "-fshader-stage=frag", path="d.glsl")
    tree.agrees([variant(), variant("b", path="b.frag"), flagged, variant("e", path="e.glsl")])
    upper = tree.build([variant(path="c.VERT")]).spirv["a"]
    assert upper == by_hand(tree.root, "c.VERT", "-fshader-stage=vert")
    with pytest.raises(UserError, match=r"d\.glsl: has no stage"):
        tree.build([variant(path="d.glsl")])


def test_headers_are_found_where_glslc_finds_them(tree):
    tree.write("s/a.comp", shader("data[0] = A + B + C;", '#include "a.h"\n#include <b.h>'))
    tree.write("s/a.h", "#define A 1")
    tree.write("s/b.h", "#define B 2")
    tree.write("one/a.h", "#define A 3")
    tree.write("one/b.h", '#define B 4\n#include "../c.h"')
    tree.write("two/b.h", "#define B 5\n#define C 6")
    tree.write("c.h", "#define C 7")
    tree.agrees([variant("a", "-Ione", "-Itwo"), variant("b", "-I", "two/", "-Ione")])


def test_defines_stay_text_and_the_last_one_wins(tree):
    tree.write("s/a.comp", shader("data[0] = V + F(2);", ""))
    values = ["1 /* a */ + 1", "3 // $(x) `y` %s", "max(1, 2)"]
    flags = ("-DV=9", "-DF(x)=x*x", "-DUNUSED")
    tree.agrees([variant(value, *flags, V=value) for value in values])
    for value, cause in [("1 \\", "not end in a backslash"), ("1 /*", "never ends")]:
        with pytest.raises(UserError, match=f"the value of V.*{cause}"):
            tree.build([variant(V=value)])


def test_a_byte_order_mark_changes_nothing_or_is_named(tree):
    clean = tree.build(both()).spirv
    tree.write("s/a.comp", f"\ufeff{shader()}")
    tree.steps = KeptSteps()
    assert tree.build(both()).spirv == clean
    with pytest.raises(UserError, match=r"s/a.comp: starts with a byte order mark"):
        tree.build(both("-g"))


OPERANDS = st.sampled_from(
    ["0", "1", "2", "010", "0x2", "2147483647", "A", "B", "C", "F(1)", "NONE", "VULKAN"]
) | st.sampled_from(["defined A", "defined(NONE)", "defined ( GL_core_profile )"])
OPERATORS = st.sampled_from(["||", "&&", "==", "!=", "<", ">=", "+", "-", "*", "&", "|", ">"])
CONDITIONS = st.recursive(
    OPERANDS,
    lambda inner: (
        st.tuples(inner, OPERATORS, inner).map(" ".join)
        | st.builds(str.format, st.sampled_from(["({})", "! {}", "- {}"]), inner)
    ),
    max_leaves=6,
)


@settings(max_examples=8)
@given(st.lists(CONDITIONS, min_size=40, max_size=40))
def test_conditions_are_decided_as_glslc_decides_them(tree, conditions):
    body = "".join(
        f"\n#if {condition}\ndata[{index}] = 1;\n#else\ndata[{index}] = 2;\n#endif\n"
        for index, condition in enumerate(conditions)
    )
    macros = "#define A 2\n#define B A - 3\n#define C (B * 2)\n#define F(x) x"
    tree.write("s/a.comp", shader(body, macros))
    tree.agrees([variant()])


WORDS = ["#if", "#ifdef", "#elif", "#else", "#endif", "#define", "#undef", "#include", "#version"]
WORDS += ["\n", "\n", "\n", "A", "defined", "(", ")", "1", "-", '"a.comp"', "/*", "*/", "\\", "é"]


@given(st.lists(st.sampled_from(WORDS), max_size=25))
def test_any_text_is_planned_or_refused_with_a_message(tree, words):

    tree.write("s/a.comp", "#version 450\n" + " ".join(words))
    files = Files(str(tree.root))
    try:
        assert plan_job(files, Sources(files), Tool("", ""), variant()).text("0").count(b"\0") == 0
    except UserError as error:
        assert error.path == "s/a.comp"


@pytest.mark.parametrize(
    ("old", "new", "plain", "with_debug_info"),
    [
        ("0.5", "0.25", 1, 2),
        ("float apply", "// a comment\n\n    float  apply", 0, 2),
        ("#define COMMON", "#define COMMON\n#define UNUSED 1", 0, 2),
        ("#else", "#elif defined(OTHER)\nanything\n#else", 0, 2),
        ("\n    return", "\n#ifdef OTHER\nanything\n#endif\n    return", 0, 2),
        ("return x", "return 1 + x", 2, 2),
    ],
)
def test_an_edit_compiles_only_what_it_changes(tree, old, new, plain, with_debug_info):
    for flags, expected in [((), plain), (("-g",), with_debug_info)]:
        tree.write("s/common.glsl", HEADER)
        assert tree.compiled(both(*flags)) == 2
        tree.write("s/common.glsl", HEADER.replace(old, new))
        assert tree.compiled(both(*flags)) == expected
        tree.agrees(both(*flags))
        tree.write("s/common.glsl", HEADER)
        assert tree.compiled(both(*flags)) == 0


def test_a_file_of_limits_is_an_input(tree):
    tree.write("s/a.comp", shader("data[0] = gl_MaxDrawBuffers;", ""))
    for limit in (3, 4):
        tree.write("limits.conf", f"MaxDrawBuffers {limit}")
        tree.agrees([variant("a", "-flimit-file", "limits.conf")])


@pytest.mark.parametrize("flags", [(), ("-g",)])
def test_a_shared_error_is_shown_once_and_the_other_variants_are_kept(tree, flags):
    tree.write("s/a.comp", shader("data[0] = N;"))
    tree.write("s/common.glsl", "/* one\ntwo */\n#if N < 5\nfloat f() { return oops; }\n#endif\n")
    with pytest.raises(UserError) as raised:
        tree.build(numbered(7, *flags))
    first, *others = str(raised.value).splitlines()
    assert first == ("s/common.glsl:4: 'oops' : undeclared identifier (in n0, n1, n2 and 2 more)")
    assert not any("oops" in line for line in others)
    assert len(tree.steps.kept) == 2


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (shader(head='\n#include "gone.h"'), (), r"s/a.comp:3: .*cannot find the header gone.h"),
        (shader(head="#if 1"), (), "s/a.comp:2: this #if has no #endif"),
        (shader(head="#if 1\n" * 65), (), "s/a.comp:66: conditionals nest more than 64"),
        (shader(head='#include "a.comp"'), (), "s/a.comp: includes nest too deeply"),
        (shader("", "#define A 1\n#define A 2"), (), "s/a.comp:3: .*Macro redefined"),
        ("#version 450\n", (), r"s/a.comp: .*entry point.* \(in half, triple\)$"),
        (shader(), ("--wrong",), r"s/a.comp: unsupported option: '--wrong' \(in half, t"),
        (shader(), ("-o", "x"), "-o changes what glslc writes"),
    ],
)
def test_errors_name_the_place_and_the_cause(tree, text, flags, message):
    tree.write("s/a.comp", text)
    with pytest.raises(UserError, match=message):
        tree.build(both(*flags))


def test_headers_that_multiply_are_refused(tree):
    for level in range(40):
        tree.write(f"s/{level}.h", f'#include "{level + 1}.h"\n' * 2)
    tree.write("s/a.comp", shader(head='#include "0.h"'))
    with pytest.raises(UserError, match=r"s/a.comp: includes more than 10,000 files or 64 MiB"):
        tree.build([variant()])


def test_the_deepest_condition_in_the_deepest_header_is_no_crash(tree):
    condition = "(" * 32 + "!" * 190 + "1" + ")" * 32
    for level in range(3):
        inner = f'#include "{level + 1}.h"\n' if level < 2 else f"#if {condition}\n#endif\n"
        tree.write(f"s/{level}.h", "#ifdef GL_x\n" * 63 + inner + "#endif\n" * 63)
    tree.write("s/a.comp", shader("", '#include "0.h"'))
    files = Files(str(tree.root))
    assert condition.encode() in plan_job(files, Sources(files), Tool("", ""), variant()).text("0")


def test_a_warning_is_a_remark(tree):
    tree.write("s/common.glsl", f"#extension GL_unheard_of : enable\n{HEADER}")
    _, warning = tree.build(both()).remarks
    assert warning.startswith("s/common.glsl:1: warning: ")
    assert warning.endswith("GL_unheard_of (in half, triple)")


def test_a_missing_glslc_says_how_to_get_one(tree, monkeypatch):
    monkeypatch.setenv("GLSLC", "no-such-glslc")
    with pytest.raises(UserError, match=r"cannot run no-such-glslc.*Vulkan SDK.*`glslc`.*GLSLC"):
        tree.build(both())


@pytest.fixture
def calls(monkeypatch):
    """The arguments of each run of glslc, on a machine of two cores."""
    made, call = [], glslc.Compiler._call
    monkeypatch.setattr(os, "cpu_count", lambda: 2)
    monkeypatch.setattr(glslc.Compiler, "_call", lambda *a: made.append(a[1]) or call(*a))
    return made


def test_each_core_starts_glslc_once(tree, calls):
    tree.write("s/a.comp", shader("data[0] = N;"))
    assert len(set(tree.build(numbered(40)).spirv.values())) == 40
    assert len(calls) == 2


@pytest.mark.parametrize("in_memory", {can_keep_in_memory(), False})
def test_secret_text_is_never_in_a_temporary_file(tree, calls, monkeypatch, in_memory):
    tree.write("s/a.comp", shader("data[0] = N;"))
    (temporary := tree.root / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    monkeypatch.setattr(glslc, "can_keep_in_memory", lambda: in_memory)
    on_disk, close = [], Scratch.__exit__

    def look_and_close(scratch, *error):
        on_disk.extend(entry for entry in os.scandir(scratch.path) if not entry.is_symlink())
        return close(scratch, *error)

    monkeypatch.setattr(Scratch, "__exit__", look_and_close)
    tree.agrees(numbered(4), secret=True)
    assert len(calls) == (1 if in_memory else 4)
    assert on_disk == list(temporary.iterdir()) == []


posix_only = pytest.mark.skipif(os.name == "nt", reason="the stand-in for glslc is a shell script")


def wrap_glslc(tree, monkeypatch, script):
    wrapper = tree.write("wrapper", "#!/bin/sh\n" + script.replace("GLSLC", tool("glslc")))
    wrapper.chmod(0o755)
    monkeypatch.setenv("GLSLC", str(wrapper))


@posix_only
def test_a_glslc_that_is_slow_to_start_gets_all_of_a_long_text(tree, monkeypatch):
    wrap_glslc(tree, monkeypatch, 'sleep 0.3; exec "GLSLC" "$@"')
    tree.write("s/a.comp", shader("data[0] = 1;" + " " * 300_000))
    tree.agrees([variant()])


@posix_only
@pytest.mark.parametrize("mishap", ["truncate -s 64 1.spv", ": >1.spv; : >2.spv; kill -9 $$"])
def test_what_a_batch_leaves_unfinished_is_compiled_alone(tree, monkeypatch, mishap):
    wrap_glslc(tree, monkeypatch, f'"GLSLC" "$@"; if [ "$1" = -c ]; then {mishap}; fi')
    tree.write("s/a.comp", shader("data[0] = N;"))
    tree.agrees(numbered(3))


def test_an_edit_while_glslc_reads_the_real_files_is_not_kept_under_the_old_text(tree, monkeypatch):
    run_all, edits = pool._run_all, [HEADER.replace("3.0", "4.0")]

    def edit_and_run(*arguments):
        tree.write("s/common.glsl", edits.pop() if edits else HEADER)
        return run_all(*arguments)

    monkeypatch.setattr(pool, "_run_all", edit_and_run)
    with pytest.raises(UserError, match="changed while glslc was reading it"):
        tree.build([variant("a", "-g")])
    assert tree.steps.kept == {}

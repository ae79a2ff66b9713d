"""Includes and minifying, judged by what clang's preprocessor makes of the result."""

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.kernels import includes
from bakein.core.kernels.includes import Library
from kernel_support import expanded, tokens, write_all
from support import run, tool

STYLES = ["minified", "marked", "verbatim"]
GUARDED = "#ifndef {0}\n#define {0}\n{1}\n#endif\n".format
STR = "#define S(...) #__VA_ARGS__\n"
HAS = "#define HAS(x) __has_include(x)\n"
CASES = {
    "search order": {
        "main.cl": '#include "a.h"\n#include <a.h>\n#include "sub/b.h"\n',
        "a.h": "beside",
        "inc/a.h": "angled",
        "inc/sub/b.h": '#include "../a.h"',
    },
    "spellings": {
        "main.cl": ' # /* c\n */ include/**/"a.h" // d\n#inc\\\nlude<b.h>\n%:include "a.h"\n'
        '/* e\n*/ ??=include "a.h"\nend',
        "a.h": "a // no line break \\\n",
        "inc/b.h": "#define B \\\n",
    },
    "not directives": {
        "main.cl": '/*\n#include "x"\n*/\n// \\\n#include "x"\n// ??/\n#include "x"\n'
        '"\\\n#include <x>"\n#define M \\ \n#include "x"\n"/*" \'"\' "//"\n'
    },
    "apostrophes": {"main.cl": "#if 0\ndon't /* x\n#endif\nkept /* y */\n"},
    "spaces in strings": {"main.cl": STR + 'S(a  +b , "x   y"/**/c)\n#define F (x)\nF a+ +b\n'},
    "stray backslash": {"main.cl": "#define M \\ // c\nnext\n?\\\n?=\n"},
    "a guard first met under a condition": {
        "main.cl": '#ifdef A\n#include "a.h"\n#endif\n#include "a.h"\n#include "a.h"\n',
        "a.h": GUARDED("G", "a"),
    },
    "a guard that -D defines": {
        "main.cl": '#include "a.h"\n#include "b.h"\n',
        "a.h": GUARDED("A", '#include "b.h"'),
        "b.h": GUARDED("G", "b"),
    },
    "an undefined guard": {
        "main.cl": '#include "a.h"\n#undef G\n#include "a.h"\n',
        "a.h": GUARDED("G", "a"),
    },
    "an #else is no guard": {
        "main.cl": '#include "a.h"\n#include "a.h"\n',
        "a.h": GUARDED("G", "first\n#else\nagain"),
    },
    "once": {
        "main.cl": '#if A\n#include "a.h"\n#endif\n#include "./a.h"\n' + 2 * '#include "b.h"\n',
        "a.h": '#pragma once\n#include "a.h"\na',
        "b.h": "#if A\n#pragma once\n#endif\nb",
    },
    "a cycle of guards": {
        "main.cl": '#include "a.h"\n#include "b.h"\n',
        "a.h": GUARDED("G", '#include "b.h"\na'),
        "b.h": '#include "a.h"\nb',
    },
    "a file that includes itself": {
        "main.cl": '#ifndef T\n#define T int\n#include "main.cl"\n#else\nT x;\n#endif\n'
    },
    "missing under a condition": {"main.cl": '#ifdef A\n#include "gone.h"\n#endif\nx\n'},
    "a #warning opens no comment": {"main.cl": "#warning see a/*.h\nkept\n/* x */ too\n"},
    "a comment after a skipped #warning": {"main.cl": "#if 0\n#warning /* a\n#endif */\n#endif\nx"},
    "the _Pragma operator": {
        "main.cl": '#include "a.h"\n#include "b.h"\n' * 2,
        "a.h": '_Pragma("once")\na',
        "b.h": ' _Pragma ( "once" ) b // c\nd',
    },
    "__has_include in a string": {"main.cl": '#define M "use __has_include(<x.h>)"\nM'},
    "__has_include through a macro": {
        "main.cl": "#define HAS(x) __has_include(x)\n"
        '#if HAS("a.h") && HAS(<b.h>) && !HAS("gone.h")\nyes\n#endif\n',
        "a.h": "",
        "inc/b.h": "",
    },
    "left for the compiler under a condition": {
        "main.cl": "#ifdef A\n#include NAME\n#include_next <a.h>\n#include <gone.h>\n#endif\nx"
    },
    "slashes in a header's name": {"main.cl": "#include <d//a.h>\nx", "inc/d/a.h": "a"},
    "__has_include": {
        "main.cl": '#if __has_include("a.h") && !__has_include(<gone.h>)\nyes\n#endif\n',
        "a.h": "",
    },
}


def assert_same_tokens(root, option_sets, styles=STYLES):
    for defines in option_sets:
        expected = tokens(root, defines)
        for style in styles:
            assert tokens(root, defines, expanded(root, style)) == expected, (style, defines)


@pytest.mark.parametrize("case", CASES)
def test_the_result_preprocesses_like_the_original(tmp_path, case):
    write_all(tmp_path, CASES[case])
    assert tokens(tmp_path)
    assert_same_tokens(tmp_path, [[], ["A"]])


HEADERS = ["a.h", "b.h", "c.h"]
LINES = st.sampled_from(
    [
        *(f'#include "{name}"' for name in HEADERS * 3),
        *["#include <d.h>", '#if B\n#include "gone.h"\n#endif', "#undef G0", "#define B 1", ""],
        *["x  + +y // c", 'S( a /* \n */+"  //" )', "z\\\nz '\"'", '/*\n#include "a.h" */ é'],
    ]
)
BLOCKS = st.recursive(
    st.lists(LINES, max_size=3).map("\n".join),
    lambda inner: st.builds(
        "{}\n{}\n{}\n#else\n{}\n#endif".format,
        *(inner, st.sampled_from(["#ifdef A", "#if !B", "#if 0", "#ifndef G1"]), inner, inner),
    ),
    max_leaves=4,
)
WRAPPERS = st.sampled_from(
    ["{1}", GUARDED("{0}", "{1}"), GUARDED("{0}", "{1}"), "#pragma once\n{1}"]
)


@settings(max_examples=max(40, settings().max_examples // 40))
@given(
    st.lists(st.tuples(WRAPPERS, BLOCKS), min_size=3, max_size=3),
    BLOCKS,
    st.sets(st.sampled_from(["A", "B", "G0", "G1"])),
    st.sampled_from(["\n", "\r\n"]),
)
def test_random_headers_preprocess_alike(tmp_path_factory, headers, main, defines, newline):
    root = tmp_path_factory.mktemp("random")
    texts = {"main.cl": f'{STR}{main}\n#include "c.h"\n#include "a.h"', "inc/d.h": "\ufeffd"}
    for index, (wrapper, body) in enumerate(headers):
        if wrapper == "{1}" or index == 0:  # no cycle without an end
            for name in HEADERS[index:] if index else HEADERS:
                body = body.replace(f'#include "{name}"', "#include <d.h>")
        texts[HEADERS[index]] = wrapper.format(f"G{index}", f"{body}\nin{index}")
    write_all(root, {name: text.replace("\n", newline) for name, text in texts.items()})
    assume(tokens(root, defines))
    assert_same_tokens(root, [defines], ["minified", "marked"])


FRAGMENTS = [*"\"'\\\n\r #/*?<>(=\0", "\\\n", "??/", "/*", "*/", "//", "#if ", "#else", "#endif"]
FRAGMENTS += ["#include ", "#pragma once", "#define ", "#ifndef G\n", "G", "__has_include", "\xff"]
FRAGMENTS += ['R"(', ')"', "1'0", "#warning ", '_Pragma("once")', "#version 110", "#import ", ")"]


class OneFile(Files):
    def __init__(self, data):
        super().__init__()
        self.read, self.is_file = lambda path, limit: data, lambda path: False


@given(
    st.lists(st.sampled_from(FRAGMENTS), max_size=30),
    st.sampled_from(STYLES),
    st.sampled_from(["cl", "cu", "metal", "comp", "wgsl"]),
)
def test_any_text_is_scanned_or_refused_with_its_line(fragments, style, suffix):
    data = "".join(fragments).encode("latin-1")
    try:
        source = Library(OneFile(data), (), style).source(f"a.{suffix}")
    except UserError as error:
        assert 1 <= error.line <= len(data.splitlines())
    else:
        assert all(source.parts)
        assert not any(b"\0" in getattr(part, "text", part) for part in source.parts)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('/*\n*/\n#include "gone.h"', 'main.cl:3: "gone.h" is not found'),
        ('#include "guarded.h"', "guarded.h:3: <gone.h> is not found"),
        ("#pragma once\n" + GUARDED("M", "#include <gone.h>"), "main.cl:4: <gone.h> is not found"),
        ("#define LACKS(x) !__has_include(x)", "main.cl:1: a computed __has_include"),
        (HAS + '#define A HAS("guarded.h")', r"main.cl: HAS\(\) can be baked only in an #if"),
        (HAS + "#if HAS(NAME)\n#endif", r"main.cl: HAS\(\) can be baked only in an #if"),
        ("#include <guarded.h>", "main.cl:1: <guarded.h> is not found"),
        ("\n#include NAME", "main.cl:2: a computed #include"),
        ("#if __has_include(NAME)\n#endif", "main.cl:1: a computed __has_include"),
        ("#include_next <a.h>", "main.cl:1: #include_next is not OpenCL C"),
        ('#include "main.cl"', "main.cl:1: .* includes itself without end"),
        ("\n/* open", "main.cl:2: this comment never ends"),
        ("\n#if A\n", "main.cl:2: this conditional has no #endif"),
        ("#endif", "main.cl:1: #endif has no #if"),
        ("#if A\n" * 201, "main.cl:201: #if is nested over 200 deep"),
        ("x".encode("utf-16"), "main.cl:1: holds a NUL byte; save it as UTF-8"),
    ],
)
def test_mistakes_are_named_with_file_and_line(tmp_path, text, message):
    write_all(tmp_path, {"main.cl": text, "guarded.h": GUARDED("G", "#include <gone.h>")})
    with pytest.raises(UserError, match=message):
        expanded(tmp_path)


@pytest.mark.parametrize(
    ("spelling", "header", "fix"),
    [
        ("<a.h>", "k/image/a.h", 'add "k/image" to include_dirs'),
        ('"a.h"', "k/a.h", 'add "k" to include_dirs'),
        ("<x/[a].h>", "k/include/x/[a].h", 'add "k/include" to include_dirs'),
        ('"A.h"', "k/image/a.h", "k/image/a.h differs in letter case"),
        ("<x/a.h>", "inc/X/a.H", "inc/X/a.H differs in letter case"),
        ("<a.h>", "far/away/a.h", "correct include_dirs, as there is no folder 'inc'"),
        ("<a.h>", "inc/b.h", "correct it, or add its folder to include_dirs"),
    ],
)
def test_a_missing_header_comes_with_its_fix(tmp_path, spelling, header, fix):
    write_all(tmp_path, {"k/image/main.cl": f"#include {spelling}", header: ""})
    if "letter case" in fix and (tmp_path / header.upper()).exists():
        pytest.skip("this file system ignores letter case")
    with pytest.raises(UserError) as error:
        expanded(tmp_path, path="k/image/main.cl")
    assert str(error.value).startswith(f"k/image/main.cl:1: {spelling} is not found; {fix}")


@pytest.mark.parametrize(("levels", "copies", "leaf"), [(300, 1, 1), (40, 2, 1), (20, 2, 1 << 20)])
def test_runaway_includes_are_refused(tmp_path, levels, copies, leaf):
    chain = {f"{i}.h": f'#include "{i + 1}.h"\n' * copies for i in range(levels)}
    write_all(tmp_path, {"main.cl": '#include "0.h"', **chain, f"{levels}.h": "x" * leaf})
    with pytest.raises(UserError, match="add include guards"):
        expanded(tmp_path)


def test_a_dense_graph_of_guarded_headers_stays_small_and_is_never_silently_wrong(tmp_path):
    def below(top):
        return "".join(f'#include "{i}.h"\n' for i in reversed(range(top)))

    headers = {f"{i}.h": GUARDED(f"G{i}", f"{below(i)}h{i}") for i in range(40)}
    write_all(tmp_path, {"main.cl": below(40), **headers})
    assert len(expanded(tmp_path)) < includes.LEAN_FROM_BYTES
    assert_same_tokens(tmp_path, [[]])
    assert tokens(tmp_path, ["G39"], expanded(tmp_path)) is None


def test_links_lead_where_the_compiler_would_go(tmp_path):
    main = '#include "link/a.h"\n#include "real/deep/a.h"\n'
    header = '#pragma once\n#include "../b.h"\n'
    write_all(tmp_path, {"main.cl": main, "real/deep/a.h": header, "real/b.h": "b", "b.h": "no"})
    (tmp_path / "link").symlink_to("real/deep")
    assert_same_tokens(tmp_path, [[]])


@pytest.mark.parametrize("defines", [[], ["-DA"]])
def test_unminified_text_keeps_each_line_at_its_file_and_number(tmp_path, defines):
    main = 'a\n#if A\n#include \\\n"a.h"\nb\n#else\nc\n#endif\nd\n#include "a.h"\ne\n'
    where = "__FILE__ __LINE__"
    main = "".join(f"{where}\n" if len(line) == 1 else f"{line}\n" for line in main.splitlines())
    write_all(tmp_path, {"main.cl": main, "a.h": f"/*\n*/\n#pragma once\n{where}"})
    command = [tool("clang"), "-x", "c", "-E", "-P", *defines]
    original = run(*command, "main.cl", cwd=tmp_path).stdout.replace("./", "")
    assert (
        run(*command, "-", input=expanded(tmp_path, "marked").decode()).stdout.split()
        == original.split()
    )


@pytest.mark.parametrize("style", STYLES)
def test_a_bom_and_crlf_change_nothing_and_other_bytes_stay(tmp_path, style):
    text = b'#define A \\\n 1\n"caf\xe9 \xe4\xb8\xad"\n'
    write_all(
        tmp_path, {"main.cl": text, "dos/main.cl": b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n")}
    )
    assert expanded(tmp_path, style) == expanded(tmp_path / "dos", style)
    assert b'"caf\xe9 \xe4\xb8\xad"' in expanded(tmp_path, style)


def test_minifying_drops_comments_and_spare_whitespace(tmp_path):
    write_all(tmp_path, {"main.cl": '// a\n\n  int\tx  = 1; /* b\n */\n#define S \\\n  "a  b"  \n'})
    assert expanded(tmp_path) == b'int x = 1;\n#define S "a  b"\n'

"""Whatever a shader's directives do, bakein gives what glslc gives: the same bytes, or an error."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bakein.core.errors import UserError
from bakein.core.files import Files
from bakein.core.kernels.variants import Variant
from bakein.core.shaders.build import build_shaders
from shader_support import by_hand, shader
from support import tool


def filled(templates, *parts):
    return st.builds(str.format, st.sampled_from(templates), *parts)


NAMES = st.sampled_from("ABC")
VALUES = st.sampled_from(["0", "1", "2", "(1 - 2)", "A", "B + 1", "F(1)", "P(A, B)", "1 /* x\n*/"])
CONDITIONS = filled(
    [
        *["if {}", "if {} == 1", "if !{}", "if defined({}) && defined C", "ifdef {}", "ifndef {}"],
        *[
            "if {} > __VERSION__",
            "if defined GL_unknown || {}",
            "if F({})",
            "if({})",
            "if 0",
            "if 1",
        ],
    ],
    NAMES,
)
LINES = filled(
    [
        *["#undef {0}\n#define {0} {1}", "#ifndef {0}\n#define {0} {1}\n#endif", "#undef {0}"],
        *["data[0] += {0};", "data[1] *= {1};", "data[2] = -{0}/**/+ +1;", "/* #undef {0} */"],
        *[
            "// \\\n#undef {0}",
            "/* x */ # /* y */ undef {0}",
            "#un\\\ndef {0}",
            "\t #  undef\t{0} // x",
        ],
        *["data[3] = F(\n{0}\n);", '#include "once.h"', "#include <plain.h>", "#", "#pragma {0}"],
    ],
    NAMES,
    VALUES,
)
BLOCKS = st.recursive(
    LINES,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=4).map("\n".join)
        | filled(
            [
                "#{0}\n{1}\n#endif",
                "#{0}\n{1}\n#else\n{2}\n#endif",
                "#{0}\n{1}\n#elif {3}\n{2}\n#else // x\n{1}\n#endif",
            ],
            *[CONDITIONS, inner, inner, NAMES],
        )
    ),
    max_leaves=12,
)
HEAD = "const int A = 5, B = 6, AB = 8;\n#define F(x) x\n#define P(a, b) a##b"


@settings(max_examples=settings().max_examples // 3)
@given(
    body=BLOCKS,
    header=LINES.filter(lambda line: "include" not in line),
    line_end=st.sampled_from(["\n", "\r\n"]),
)
def test_any_directives(project, monkeypatch, body, header, line_end):
    monkeypatch.setenv("GLSLC", tool("glslc"))
    texts = {
        "a.comp": shader(f"\n{body}\n", HEAD),
        "once.h": f"#ifndef ONCE\n#define ONCE\n{header}\n#endif",
        "include/plain.h": f"{header}\n",
    }
    for name, text in texts.items():
        project.write(name, text.replace("\n", line_end))
    variant = Variant("a", "a.comp", flags=("-Iinclude", "-DC=1"))
    if expected := by_hand(project.root, variant.path, *variant.flags, ok=None):
        assert build_shaders(Files(str(project.root)), [variant], False).spirv["a"] == expected
    else:
        with pytest.raises(UserError):
            build_shaders(Files(str(project.root)), [variant], False)

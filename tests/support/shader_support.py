"""A small shader, and glslc run by hand to compare with."""

from support import run, tool

HEADER = """\
#ifndef COMMON
#define COMMON
#if defined(HALVE)
float apply(float x) {
    return x * 0.5;
}
#else
float apply(float x) {
    return x * 3.0;
}
#endif
#endif
"""


def shader(body="data[0] = apply(data[0]);", head='#include "common.glsl"'):
    buffer = "layout(binding = 0) buffer Values { float data[]; };"
    return f"#version 450\n{head}\n{buffer}\nvoid main() {{\n    {body}\n}}\n"


def by_hand(root, path, *flags, ok=True):
    """The SPIR-V that glslc itself gives."""
    return run(tool("glslc"), *flags, path, "-o", "-", cwd=root, text=False, ok=ok).stdout

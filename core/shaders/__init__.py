"""GLSL shaders, compiled to SPIR-V by glslc."""

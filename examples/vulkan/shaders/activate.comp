#version 450
// Applies FUNCTION, which each variant defines, to every value of a buffer.
#include "activations.glsl"

layout(local_size_x = 64) in;
layout(binding = 0) buffer Values { float values[]; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    if (index < values.length()) values[index] = FUNCTION(values[index]);
}

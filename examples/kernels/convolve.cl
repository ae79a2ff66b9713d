#include "layers.h"

/* 3x3 filters and ReLU, with no padding. maps is [image][filter][side - 2][side - 2]. */
kernel void convolve(global const uchar *pixels, global const float *weight,
                     global const float *bias, global float *maps,
                     int images, int filters, int side) {
    const int x = get_global_id(0), y = get_global_id(1), map = get_global_id(2);
    const int inner = side - 2;
    LEAVE_IF_PAST(x, inner);
    LEAVE_IF_PAST(y, inner);
    LEAVE_IF_PAST(map, images * filters);

    const int image = map / filters, filter = map % filters;
    float sum = bias[filter];
    for (int row = 0; row < 3; row++) {
        const float3 seen = convert_float3(vload3(0, pixels + (image * side + y + row) * side + x));
        sum += dot(seen, vload3(filter * 3 + row, weight));
    }
    maps[(map * inner + y) * inner + x] = fmax(sum, 0.0f);
}

#include "layers.h"

/* The greatest value of each map. */
kernel void pool(global const float *maps, global float *features, int count, int area) {
    const int map = get_global_id(0);
    LEAVE_IF_PAST(map, count);

    float greatest = -INFINITY;
    for (int i = 0; i < area; i++) greatest = fmax(greatest, maps[map * area + i]);
    features[map] = greatest;
}

/* Lowers each number to at most a limit. Each work-item does PER_ITEM of them, far apart. */
#ifndef PER_ITEM
#define PER_ITEM 1
#endif

kernel void clip(global float *numbers, int count, float limit) {
    for (int step = 0; step < PER_ITEM; step++) {
        int i = get_global_id(0) + step * get_global_size(0);
        if (i < count)
            numbers[i] = fmin(numbers[i], limit);
    }
}

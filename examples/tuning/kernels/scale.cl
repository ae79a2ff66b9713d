/* Multiplies each number by a factor. Each work-item does PER_ITEM of them. */
#ifndef PER_ITEM
#define PER_ITEM 1
#endif

kernel void scale(global float *numbers, int count, float factor) {
    int first = get_global_id(0) * PER_ITEM;
    for (int i = first; i < first + PER_ITEM && i < count; i++)
        numbers[i] *= factor;
}

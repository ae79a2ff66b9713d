#include "layers.h"

/* scores = features x transpose(weight) + bias */
kernel void dense(global const float *features, global const float *weight,
                  global const float *bias, global float *scores,
                  int images, int inputs, int outputs) {
    const int output = get_global_id(0), image = get_global_id(1);
    LEAVE_IF_PAST(output, outputs);
    LEAVE_IF_PAST(image, images);

    float sum = bias[output];
    for (int i = 0; i < inputs; i++)
        sum += features[image * inputs + i] * weight[output * inputs + i];
    scores[image * outputs + output] = sum;
}

/* Runs the network on the golden pictures, and fails unless it gives PyTorch's scores. */
#include <math.h>
#include <stdio.h>

#include "golden.h"
#include "net.h"

enum {
    SIDE = golden_images_DIM1,
    CHANNELS = net_conv_weight_DIM0,
    KERNEL = net_conv_weight_DIM2,
    CLASSES = net_fc_weight_DIM0,
    PLACES = SIDE - KERNEL + 1
};

/* One channel of the convolution, after ReLU and averaged over the picture. */
static float feature(const float *image, int channel) {
    const int8_t *weights = net_conv_weight + channel * KERNEL * KERNEL;
    float total = 0;
    for (int y = 0; y < PLACES; y++) {
        for (int x = 0; x < PLACES; x++) {
            float sum = 0;
            for (int i = 0; i < KERNEL * KERNEL; i++)
                sum += weights[i] * image[(y + i / KERNEL) * SIDE + x + i % KERNEL];
            total += fmaxf(0, sum * net_conv_weight_scale[channel] + net_conv_bias[channel]);
        }
    }
    return total / (PLACES * PLACES);
}

static void classify(const float *image, float scores[CLASSES]) {
    float features[CHANNELS];
    for (int channel = 0; channel < CHANNELS; channel++)
        features[channel] = feature(image, channel);
    for (int label = 0; label < CLASSES; label++) {
        float sum = 0;
        for (int channel = 0; channel < CHANNELS; channel++)
            sum += net_fc_weight[label * CHANNELS + channel] * features[channel];
        scores[label] = sum * net_fc_weight_scale[label] + net_fc_bias[label];
    }
}

int main(void) {
    static const char *const names[CLASSES] = {"horizontal", "vertical", "falling", "rising"};
    int wrong = 0;
    for (int picture = 0; picture < golden_images_DIM0; picture++) {
        float scores[CLASSES];
        int best = 0;
        classify(golden_images + picture * SIDE * SIDE, scores);
        for (int label = 0; label < CLASSES; label++) {
            wrong += !(fabsf(scores[label] - golden_scores[picture * CLASSES + label]) < 1e-4f);
            best = scores[label] > scores[best] ? label : best;
        }
        puts(names[best]);
    }
    puts(wrong ? "the scores differ from the golden ones" : "the scores match the golden ones");
    return wrong != 0;
}

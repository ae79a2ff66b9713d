/* Decrypts a baked model, hands it to ONNX Runtime from memory, and prints its scores for the
   golden pictures. The plain model is never in a file, nor in the program. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

#include "../sample_key.h"
#include "golden.h"
#include "strokes.h"

static const OrtApi *ort;

static void fail(const char *cause) {
    fprintf(stderr, "%s\n", cause);
    exit(EXIT_FAILURE);
}

static void check(OrtStatus *status) {
    if (status) fail(ort->GetErrorMessage(status));
}

/* The session keeps its own copy of the model, so ours is wiped at once. */
static OrtSession *load_model(OrtEnv *env) {
    OrtSessionOptions *options;
    OrtSession *session;
    char *model = malloc(strokes_size);
    if (strokes_decrypt(sample_key, model, strokes_size)) fail("cannot decrypt the model");
    check(ort->CreateSessionOptions(&options));
    check(ort->CreateSessionFromArray(env, model, strokes_size, options, &session));
    ort->ReleaseSessionOptions(options);
    for (size_t i = 0; i < strokes_size; i++) ((volatile char *)model)[i] = 0;
    free(model);
    return session;
}

int main(void) {
    const int64_t shape[] = {golden_images_DIM0, 1, golden_images_DIM1, golden_images_DIM2};
    const char *input_name = "images", *output_name = "scores";
    OrtEnv *env;
    OrtMemoryInfo *memory;
    OrtValue *images, *output = NULL;
    float *scores;

    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "strokes", &env));
    OrtSession *session = load_model(env);
    check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(memory, (void *)golden_images, sizeof golden_images,
                                              shape, 4, ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8,
                                              &images));
    check(ort->Run(session, NULL, &input_name, (const OrtValue *const *)&images, 1, &output_name, 1,
                   &output));
    check(ort->GetTensorMutableData(output, (void **)&scores));
    for (int i = 0; i < golden_scores_COUNT; i++)
        printf("%8.5f%c", scores[i], (i + 1) % golden_scores_DIM1 ? ' ' : '\n');

    ort->ReleaseValue(output);
    ort->ReleaseValue(images);
    ort->ReleaseMemoryInfo(memory);
    ort->ReleaseSession(session);
    ort->ReleaseEnv(env);
    return EXIT_SUCCESS;
}

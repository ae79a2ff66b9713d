/* Tells which way the stroke runs in each golden picture, on OpenCL, and checks the scores
   against numpy's. It opens no file: all that it needs is baked in. */
#define CL_TARGET_OPENCL_VERSION 120
#ifdef __APPLE__
#include <OpenCL/cl.h>
#else
#include <CL/cl.h>
#endif
#include <stdio.h>
#include <stdlib.h>

#include "golden.h"
#include "gpu.h"
#include "net.h"
#include "sample_key.h"
#include "tuned.h"

#define LENGTH(array) ((cl_uint)(sizeof(array) / sizeof *(array)))
#define TOLERANCE 1e-4f

/* Shapes are compile-time constants. */
enum {
    IMAGES = golden_images_DIM0,
    SIDE = golden_images_DIM1,
    AREA = (SIDE - 2) * (SIDE - 2),
    FILTERS = net_conv_weight_DIM0,
    CLASSES = net_dense_weight_DIM0
};
static const char *const class_names[CLASSES] = {"horizontal", "vertical", "falling", "rising"};

static cl_device_id device;
static char device_name[256];
static cl_context context;
static cl_command_queue queue;

static void check(int status, const char *step) {
    if (status == 0) return;
    fprintf(stderr, "cannot %s (status %d)\n", step, status);
    exit(EXIT_FAILURE);
}

static void open_device(void) {
    cl_platform_id platform;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, NULL), "find an OpenCL platform");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "find an OpenCL device");
    check(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof device_name, device_name, NULL),
          "name the device");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "create a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "create a queue");
}

/* A buffer that holds a copy of `data`, or nothing yet if that is NULL. */
static cl_mem buffer(const void *data, size_t size) {
    cl_mem_flags flags = data ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    cl_int status;
    cl_mem result = clCreateBuffer(context, flags, size, (void *)data, &status);
    check(status, "create a buffer");
    return result;
}

/* Each kernel here is named after its file. */
static cl_kernel load_kernel(const char *name) {
    size_t size = gpu_size(name);
    char *text = malloc(size);
    const char *source = text;
    cl_int status;
    check(text == NULL, "allocate memory");
    check(gpu_decrypt(name, sample_key, text, size), "decrypt a kernel");
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
    for (size_t i = 0; i < size; i++) ((volatile char *)text)[i] = 0;
    free(text);
    check(status, "create a program");

    check(clBuildProgram(program, 1, &device, "", NULL, NULL), "build a program");
    cl_kernel kernel = clCreateKernel(program, name, &status);
    check(status, "create a kernel");
    clReleaseProgram(program);
    return kernel;
}

/* Runs a kernel over a grid, in work groups of the tuned size. Buffers come first, then sizes. */
static void launch(const char *name, const size_t *grid, cl_uint axes, const cl_mem *buffers,
                   cl_uint buffer_count, const cl_int *sizes, cl_uint size_count) {
    size_t tuned_axes, local[3], global[3];
    const int64_t *tuned = tuned_find(device_name, name, &tuned_axes);
    check(tuned_axes != axes, "find a tuned size for each axis");
    printf("%s: work groups of", name);
    for (cl_uint i = 0; i < axes; i++) {
        local[i] = (size_t)tuned[i];
        global[i] = (grid[i] + local[i] - 1) / local[i] * local[i];
        printf("%c%zu", i ? 'x' : ' ', local[i]);
    }
    printf("\n");

    cl_kernel kernel = load_kernel(name);
    for (cl_uint i = 0; i < buffer_count; i++)
        check(clSetKernelArg(kernel, i, sizeof *buffers, &buffers[i]), "pass a buffer");
    for (cl_uint i = 0; i < size_count; i++)
        check(clSetKernelArg(kernel, buffer_count + i, sizeof *sizes, &sizes[i]), "pass a size");
    check(clEnqueueNDRangeKernel(queue, kernel, axes, NULL, global, local, 0, NULL, NULL),
          "run a kernel");
    clReleaseKernel(kernel);
}

#define BAKED(tensor) buffer(tensor, sizeof tensor)
#define LIST(type, ...) (type[]){__VA_ARGS__}, LENGTH(((type[]){__VA_ARGS__}))

/* The program runs once, so its buffers are left for the exit to free. */
static void run_network(float scores[IMAGES][CLASSES]) {
    const size_t scores_size = sizeof(float[IMAGES][CLASSES]);
    cl_mem maps = buffer(NULL, sizeof(float[IMAGES][FILTERS][AREA]));
    cl_mem features = buffer(NULL, sizeof(float[IMAGES][FILTERS]));
    cl_mem result = buffer(NULL, scores_size);

    launch("convolve", LIST(size_t, SIDE - 2, SIDE - 2, IMAGES * FILTERS),
           LIST(cl_mem, BAKED(golden_images), BAKED(net_conv_weight), BAKED(net_conv_bias), maps),
           LIST(cl_int, IMAGES, FILTERS, SIDE));
    launch("pool", LIST(size_t, IMAGES * FILTERS),
           LIST(cl_mem, maps, features),
           LIST(cl_int, IMAGES * FILTERS, AREA));
    launch("dense", LIST(size_t, CLASSES, IMAGES),
           LIST(cl_mem, features, BAKED(net_dense_weight), BAKED(net_dense_bias), result),
           LIST(cl_int, IMAGES, FILTERS, CLASSES));
    check(clEnqueueReadBuffer(queue, result, CL_TRUE, 0, scores_size, scores, 0, NULL, NULL),
          "read the scores");
}

int main(void) {
    float scores[IMAGES][CLASSES];
    int agrees = 1;
    open_device();
    printf("device: %s\n", device_name);
    run_network(scores);

    for (int image = 0; image < IMAGES; image++) {
        int best = 0;
        printf("picture %d:", image);
        for (int i = 0; i < CLASSES; i++) {
            float error = scores[image][i] - golden_scores[image * CLASSES + i];
            agrees &= -TOLERANCE < error && error < TOLERANCE;
            if (scores[image][i] > scores[image][best]) best = i;
            printf(" %8.5f", scores[image][i]);
        }
        printf("  %s\n", class_names[best]);
    }
    puts(agrees ? "the scores agree with numpy" : "the scores DIFFER from numpy's");
    return agrees ? EXIT_SUCCESS : EXIT_FAILURE;
}

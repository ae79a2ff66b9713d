/* Runs two kernels on the first OpenCL device, each as it was tuned for that device. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

#include "gpu.h"
#include "tuned.h"

enum { COUNT = 1 << 16 };

static cl_device_id device;
static char device_name[256];
static cl_context context;
static cl_command_queue queue;

static void require(int status, const char *step) {
    if (status != 0) {
        fprintf(stderr, "%s failed with %d\n", step, status);
        exit(1);
    }
}

static void open_device(void) {
    cl_platform_id platform;
    cl_int status;
    require(clGetPlatformIDs(1, &platform, NULL), "finding a platform");
    require(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "finding a device");
    require(clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof device_name, device_name, NULL),
            "asking the device's name");
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    require(status, "making a context");
    queue = clCreateCommandQueue(context, device, 0, &status);
    require(status, "making a queue");
}

static cl_kernel build_kernel(const char *name, const char *options) {
    cl_int status;
    size_t size = gpu_size(name);
    char *source = malloc(size);
    require(!source || gpu_decrypt(name, NULL, source, size), "unpacking a kernel");
    cl_program program =
        clCreateProgramWithSource(context, 1, (const char **)&source, NULL, &status);
    free(source);
    require(status, "making a program");
    require(clBuildProgram(program, 1, &device, options, NULL, NULL), "building a program");
    cl_kernel kernel = clCreateKernel(program, name, &status);
    require(status, "making a kernel");
    clReleaseProgram(program);
    return kernel;
}

static void run(const char *name, cl_mem numbers, float argument) {
    /* A device with no results keeps these values, and its NULL options leave the kernel's own. */
    double group_size = 16, per_item = 1;
    tuned_value(device_name, name, "block_size_x", &group_size);
    tuned_value(device_name, name, "PER_ITEM", &per_item);
    const char *options = tuned_options(device_name, name);
    printf("%s: %s\n", name, options ? options : "not tuned");

    cl_kernel kernel = build_kernel(name, options);
    cl_int count = COUNT;
    size_t local = (size_t)group_size, per_group = local * (size_t)per_item;
    size_t global = (COUNT + per_group - 1) / per_group * local;
    require(clSetKernelArg(kernel, 0, sizeof numbers, &numbers) ||
                clSetKernelArg(kernel, 1, sizeof count, &count) ||
                clSetKernelArg(kernel, 2, sizeof argument, &argument),
            "setting the arguments");
    require(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL),
            "running a kernel");
    clReleaseKernel(kernel);
}

int main(void) {
    static float numbers[COUNT];
    cl_int status;
    double sum = 0;
    for (int i = 0; i < COUNT; i++)
        numbers[i] = (float)(i % 4);

    open_device();
    cl_mem buffer = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers, &status);
    require(status, "making a buffer");
    run("scale", buffer, 2);
    run("clip", buffer, 5);
    require(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL),
            "reading the result");

    for (int i = 0; i < COUNT; i++)
        sum += numbers[i];
    printf("mean: %g\n", sum / COUNT); /* 0, 1, 2 and 3 have become 0, 2, 4 and 5 */
    return 0;
}

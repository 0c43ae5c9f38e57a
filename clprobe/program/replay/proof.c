/* One launch of an OpenCL kernel, with its data. In this folder:
 *
 *     cc launch.c -o launch -lOpenCL && ./launch [PART OF THE NAME OF A PLATFORM OR DEVICE]
 *
 * It exits with 1 on the fault, with 0 if the result is right, and with 2 if it could not run.
 * The files beside it hold the data of the program that made the launch.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static cl_int status;
#define NEED(call) ((call), status ? printf("%s gave %d\n", #call, status), exit(2) : (void)0)
#define SET(index, size, value) NEED(status = clSetKernelArg(kernel, index, size, value))

static char *load(const char *name)
{
    FILE *file = fopen(name, "rb");
    if (!file) perror(name), exit(2);
    fseek(file, 0, SEEK_END);
    size_t size = (size_t)ftell(file);
    char *bytes = calloc(size + 1, 1);
    rewind(file);
    if (!bytes || fread(bytes, 1, size, file) != size) perror(name), exit(2);
    fclose(file);
    return bytes;
}

static cl_device_id device_named(const char *wanted)
{
    cl_platform_id platforms[32];
    cl_uint platform_count = 0;
    clGetPlatformIDs(32, platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < 32; p++) {
        cl_device_id devices[64];
        cl_uint count = 0;
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 64, devices, &count);
        for (cl_uint d = 0; d < count && d < 64; d++) {
            char names[1024] = "";
            clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, 500, names, NULL);
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, 500, names + strlen(strcat(names, ": ")), NULL);
            if (strstr(names, wanted)) return puts(names), devices[d];
        }
    }
    printf("No device has \"%s\" in its name. Give a part of another name as the argument.\n", wanted);
    exit(2);
}

static void on_crash(int number)
{
    static const char words[] = "FAULT: the launch crashed\n";
    _exit(write(1, words, sizeof words - 1) ? 1 : number);
}

int main(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    cl_device_id device = device_named(argc > 1 ? argv[1] : $platform);
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    const char *source = load("kernel.cl");
    NEED(context = clCreateContext(NULL, 1, &device, NULL, NULL, &status));
    NEED(queue = clCreateCommandQueue(context, device, 0, &status));
    NEED(program = clCreateProgramWithSource(context, 1, &source, NULL, &status));
    NEED(status = clBuildProgram(program, 1, &device, $options, NULL, NULL));
    NEED(kernel = clCreateKernel(program, $kernel, &status));

$arguments

    signal(SIGSEGV, on_crash), signal(SIGBUS, on_crash), signal(SIGABRT, on_crash), signal(SIGILL, on_crash);
    NEED(status = clEnqueueNDRangeKernel(queue, kernel, $range, 0, NULL, NULL));
    if ((status = clFinish(queue))) return printf("FAULT: clFinish gave %d\n", status), 1;
$comparison
    puts("OK");
    return 0;
}

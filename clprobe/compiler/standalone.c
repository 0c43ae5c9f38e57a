#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <math.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define COUNT(array) (sizeof array / sizeof *array)

static char text[1 << 16];
static cl_int error;
static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static int screen = 1; /* stdout, also while what a kernel prints goes elsewhere */

/* Ends at once, as a driver may crash in its own exit handlers.
 * It uses no printf, which may wait for ever after a crash inside malloc. */
static void finish(int status, const char *verdict)
{
    if (write(screen, verdict, strlen(verdict)) < 0 || write(screen, "\n", 1) < 0)
        perror(verdict);
    _Exit(status);
}

static void on_exit_call(void) { finish(1, "FAULT: the driver ended the program"); }
static void on_crash(int number) { (void)number, finish(1, "FAULT: the driver crashed"); }
static void on_hang(int number) { (void)number, finish(1, "FAULT: the driver gave no answer"); }

static void check(cl_int status, const char *call)
{
    if (status != CL_SUCCESS) {
        dprintf(screen, "%s gave the error %d\n", call, status);
        finish($on_error);
    }
}

/* Of the devices with `wanted` in their name or their platform's, the one most like that of the report.
 * `number`, if it is given, is the device's place in its platform. */
static cl_device_id pick_device(const char *wanted, const char *number)
{
    cl_platform_id platforms[32];
    cl_device_id devices[64], best = NULL;
    cl_uint platform_count = 0;
    int best_score = -1;
    clGetPlatformIDs(COUNT(platforms), platforms, &platform_count);
    for (cl_uint p = 0; p < platform_count && p < COUNT(platforms); p++) {
        char platform[256] = "", name[256] = "";
        cl_uint device_count = 0;
        clGetPlatformInfo(platforms[p], CL_PLATFORM_NAME, sizeof platform, platform, NULL);
        clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, COUNT(devices), devices, &device_count);
        for (cl_uint d = 0; d < device_count && d < COUNT(devices); d++) {
            clGetDeviceInfo(devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
            int score = 4 * !!strstr(platform, $platform) + 2 * !!strstr(name, $device) + ($is_in_place);
            int is_named = strstr(platform, wanted) || strstr(name, wanted);
            if (is_named && (!number || d == strtoul(number, NULL, 10)) && score > best_score)
                best = devices[d], best_score = score;
        }
    }
    if (!best)
        finish(2, "NOT TESTED: no such OpenCL device was found");
    if (best_score < 7)
        printf("This is not the %s of the report.\n", best_score < 4 ? "platform" : "device");
    return best;
}

static void open_device(int argc, char **argv)
{
    setvbuf(stdout, NULL, _IONBF, 0);
    device = pick_device(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : NULL);
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof text, text, NULL);
    printf("device: %s\n", text);
    clGetDeviceInfo(device, CL_DRIVER_VERSION, sizeof text, text, NULL);
    printf("driver: %s\n", text);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    queue = error ? NULL : clCreateCommandQueue(context, device, 0, &error);
    if (error)
        finish(2, "NOT TESTED: the device cannot be used");
}

static cl_kernel build(const char *code, const char *options, const char *name)
{
    atexit(on_exit_call);
    signal(SIGSEGV, on_crash), signal(SIGBUS, on_crash), signal(SIGABRT, on_crash);
    signal(SIGILL, on_crash), signal(SIGFPE, on_crash), signal(SIGTRAP, on_crash);
    signal(SIGALRM, on_hang);
    alarm($build_seconds);
    cl_program program = clCreateProgramWithSource(context, 1, &code, NULL, &error);
    check(error, "clCreateProgramWithSource");
    error = clBuildProgram(program, 1, &device, options, NULL, NULL);
    if (error && !clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL))
        puts(text);
    check(error, "clBuildProgram");
    cl_kernel kernel = clCreateKernel(program, name, &error);
    check(error, "clCreateKernel");
    return kernel;
}

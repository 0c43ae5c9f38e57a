/* An OpenCL program that computes. `computing_client LOADER SETTING...` ends with 1 at the first call that fails.
 *
 *   direct             LOADER is a driver, called through its table as a static loader would
 *   platform=N  type=BITS    the device. Without a platform, the first that has one
 *   source=FILE  options=TEXT  kernel=NAME    by default `fill`, whose results are checked
 *   items=N  group=N  buffer=BYTES  local=BYTES  image=ORDER  width=N  no_arguments
 *   launches=N  threads=N  forks=N  builds=N    the builds all differ
 *   ignore             a failed call ends it with 0
 *   kill               it is killed before it has waited for its launches
 *   poll               it asks until a launch is complete, and then aborts
 *   header=TEXT        it first compiles, with this as h.h
 *   timed              prints the nanoseconds that a launch and setting an argument take, and the peak memory in KiB
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static char **words;
static void *loader, *platform, *device, *context, *program, *buffer;
static int status;

static const char *text(const char *key, const char *otherwise)
{
    size_t size = strlen(key);
    for (char **word = words + 2; *word; word++)
        if (!strncmp(*word, key, size) && (!(*word)[size] || (*word)[size] == '=')) return *word + size + !!(*word)[size];
    return otherwise;
}

static size_t number(const char *key, size_t otherwise) { return text(key, 0) ? strtoull(text(key, 0), 0, 0) : otherwise; }
static void *find(const char *name, int place) { return text("direct", 0) ? (*(void ***)platform)[place] : dlsym(loader, name); }

static void check(const char *name, int result)
{
    if (result) printf("%s gave %d\n", name, result), exit(!text("ignore", 0));
}

#define DO(name, place, ...) check(#name, ((int (*)())find(#name, place))(__VA_ARGS__))
#define MAKE(name, place, ...) ({ int result; void *made = ((void *(*)())find(#name, place))(__VA_ARGS__, &result); check(#name, result), made; })

static void choose_device(void)
{
    void *platforms[16], *(*address_of)(const char *) = dlsym(loader, "clGetExtensionFunctionAddress");
    int (*list)() = text("direct", 0) ? address_of("clIcdGetPlatformIDsKHR") : dlsym(loader, "clGetPlatformIDs");
    unsigned count = 0;
    check("clGetPlatformIDs", list(16, platforms, &count));
    for (size_t index = number("platform", 0); index < count && index <= number("platform", 16) && !device; index++) {
        platform = platforms[index];
        status = ((int (*)())find("clGetDeviceIDs", 2))(platform, number("type", 0xFFFFFFFF), 1, &device, NULL);
    }
    check("clGetDeviceIDs", status);
}

static void build(void)
{
    static char file[1 << 20], options[4096];
    const char *source = "kernel void fill(global int *a) {\n#ifndef WRONG\n a[get_global_id(0)] = get_global_id(0) + 7;\n#endif\n}\n";
    if (text("source", 0) && fread(file, 1, sizeof file - 1, fopen(text("source", 0), "rb"))) source = file;
    for (size_t count = number("builds", 1); count--;) {
        snprintf(options, sizeof options, count ? "%s -DNUMBER=%zu" : "%s", text("options", ""), count);
        program = MAKE(clCreateProgramWithSource, 26, context, 1, &source, NULL);
        const char *header = text("header", 0), *name = "h.h";
        void *included = header ? MAKE(clCreateProgramWithSource, 26, context, 1, &header, NULL) : NULL;
        if (header) DO(clCompileProgram, 98, program, 1, &device, options, 1, &included, &name, NULL, NULL);
        DO(clBuildProgram, 30, program, 1, &device, options, NULL, NULL);
    }
}

static double nanoseconds(struct timespec from, struct timespec to) { return (to.tv_sec - from.tv_sec) * 1e9 + to.tv_nsec - from.tv_nsec; }

static void *launch(void *nothing)
{
    size_t items = number("items", 64), group = number("group", 0), launches = number("launches", 1);
    void *queue = MAKE(clCreateCommandQueue, 9, context, device, 0UL);
    void *kernel = MAKE(clCreateKernel, 34, program, text("kernel", "fill"));
    if (!text("no_arguments", 0)) DO(clSetKernelArg, 38, kernel, 0, sizeof buffer, &buffer);
    if (text("local", 0)) DO(clSetKernelArg, 38, kernel, 1, number("local", 0), NULL);
    int (*enqueue)() = find("clEnqueueNDRangeKernel", 59), result;
    void *event, **wanted = text("poll", 0) ? &event : NULL;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (size_t done = 1; done <= launches; done++) {
        check("clEnqueueNDRangeKernel", enqueue(queue, kernel, 1, NULL, &items, group ? &group : NULL, 0L, NULL, wanted));
        if (done % 1000 == 0) DO(clFinish, 47, queue); /* a driver keeps each waiting launch in memory */
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    double launch_time = nanoseconds(start, end) / launches;
    int (*set)() = find("clSetKernelArg", 38);
    for (size_t done = 0; text("timed", 0) && done < launches; done++) set(kernel, 0, sizeof buffer, &buffer);
    clock_gettime(CLOCK_MONOTONIC, &start);
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    if (text("timed", 0)) printf("launch=%.0f argument=%.0f memory=%ld\n", launch_time, nanoseconds(end, start) / launches, usage.ru_maxrss);
    if (wanted) {
        DO(clFlush, 46, queue);
        do DO(clGetEventInfo, 42, event, 0x11D3, sizeof result, &result, NULL); while (result);
        abort();
    }
    if (text("kill", 0)) raise(SIGKILL);
    DO(clFinish, 47, queue);
    DO(clEnqueueReadBuffer, 48, queue, buffer, 1, sizeof result, sizeof result, &result, 0L, NULL, NULL);
    check("the result", result - 8);
    return NULL;
}

int main(int count, char **arguments)
{
    words = arguments;
    for (size_t forks = number("forks", 0); forks && fork(); forks--) wait(NULL);
    check("dlopen", !(loader = dlopen(words[1], RTLD_LAZY)));
    choose_device();
    context = MAKE(clCreateContext, 4, NULL, 1, &device, NULL, NULL);
    build();
    buffer = MAKE(clCreateBuffer, 14, context, 1UL, number("buffer", 4 * number("items", 64)), NULL);
    unsigned format[] = {number("image", 0), 0x10DE};
    size_t description[9] = {0x10F1, number("width", 4), 4};
    if (format[0]) MAKE(clCreateImage, 96, context, 1UL, format, description, NULL);
    pthread_t threads[64];
    for (size_t index = 0; index < number("threads", 0); index++) pthread_create(&threads[index], NULL, launch, NULL);
    for (size_t index = 0; index < number("threads", 0); index++) pthread_join(threads[index], NULL);
    if (!text("threads", 0)) launch(NULL);
    puts("done");
    return 0;
}

/* A small OpenCL program. `client LOADER WORD...` opens that loader, lists its platforms, and does as the words say. */
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *fail_later(void *nothing)
{
    sleep(1);
    exit(3);
}

int main(int count, char **words)
{
    usleep(200000); /* a busy machine must not make clprobe miss it */
    void *loader = dlopen(words[1], RTLD_LAZY);
    unsigned platforms = 0;
    if (loader) ((int (*)())dlsym(loader, "clGetPlatformIDs"))(0, NULL, &platforms);
    printf("%u platforms\n", platforms);
    fflush(stdout);
    for (int i = 2; i < count; i++) {
        if (!strcmp(words[i], "wait")) pause();
        if (!strcmp(words[i], "linger")) sleep(1);
        if (!strcmp(words[i], "leave") && chdir("/")) abort();
        if (!strcmp(words[i], "prompt")) signal(SIGINT, SIG_IGN), puts("ready"), fflush(stdout), getchar();
        if (!strcmp(words[i], "thread")) pthread_create(&(pthread_t){0}, NULL, fail_later, NULL), pthread_exit(NULL);
        if (!strcmp(words[i], "abort")) abort();
        if (!strcmp(words[i], "fail")) return 3;
    }
    return 0;
}

/* A healthy program with unusual habits. `awkward HABIT` has one, lists the platforms, and writes what it saw. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static void *list_platforms(void *file)
{
    unsigned count = 0;
    ((int (*)())dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), "clGetPlatformIDs"))(0, NULL, &count);
    dprintf(*(int *)file, "%u platforms\n", count);
    return NULL;
}

static void *do_nothing(void *nothing) { return nothing; }

int main(int count, char **words)
{
    const char *habit = count > 1 ? words[1] : "";
    if (!strcmp(habit, "closes-all")) closefrom(3);
    if (!strcmp(habit, "daemon") && daemon(1, 1)) return 1;
    int file = open("result", O_WRONLY | O_CREAT | O_TRUNC, 0644);
    char name[16];
    prctl(PR_GET_NAME, name);
    struct sigaction on_crash;
    sigaction(SIGSEGV, NULL, &on_crash);
    dprintf(file, "%s has descriptor %d, and %s crashes\n", name, file, on_crash.sa_handler ? "handles" : "ignores");
    if (!strcmp(habit, "small-stack")) {
        pthread_t thread;
        pthread_attr_t settings;
        pthread_attr_init(&settings);
        pthread_attr_setstacksize(&settings, 16384);
        dprintf(file, "the thread gave %d\n", pthread_create(&thread, &settings, do_nothing, NULL));
    }
    list_platforms(&file);
    if (!strcmp(habit, "serves")) close(creat("ready", 0644)), pause();
    if (!strcmp(habit, "leaves-at-once")) _exit(0);
    return 0;
}

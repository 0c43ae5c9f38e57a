/* A user's program. It lists the platforms, and with "sleep" makes the file "sleeping", prints its id and waits. */
#include <stdio.h>
#include <windows.h>

int clGetPlatformIDs(unsigned room, void **found, unsigned *count);

int main(int words, char **word)
{
    unsigned count = 0;
    if (words > 1 && !strcmp(word[1], "sleep")) {
        if (words > 2) clGetPlatformIDs(0, NULL, &count);
        fclose(fopen("sleeping", "w"));
        printf("%lu\n", GetCurrentProcessId()), fflush(stdout), Sleep(120000);
    }
    if (words > 1 && !strcmp(word[1], "crash")) clGetPlatformIDs(1, (void **)8, NULL);
    /* What CloseHandle does with a stale handle on real Windows, and not under Wine. */
    if (IsDebuggerPresent()) RaiseException(STATUS_INVALID_HANDLE, 0, 0, NULL);
    clGetPlatformIDs(0, NULL, &count);
    return !count;
}

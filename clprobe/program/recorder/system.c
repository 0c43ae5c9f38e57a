/* Linux, without a C library. */
#include "recorder.h"

#if defined __x86_64__ && defined __LP64__
enum {
    CLOSE = 3, MMAP = 9, MPROTECT = 10, MUNMAP = 11, PREAD = 17, PWRITE = 18, MADVISE = 28, NANOSLEEP = 35, GETPID = 39,
    EXECVE = 59, KILL = 62, GETCWD = 79, GETRLIMIT = 97, PRCTL = 157, CLOCK_GETTIME = 228, OPENAT = 257, READLINKAT = 267
};

static long system_call(word number, word first, word second, word third, word fourth, word fifth)
{
    register word r10 __asm__("r10") = fourth, r8 __asm__("r8") = fifth, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(first), "S"(second), "d"(third), "r"(r10), "r"(r8), "r"(r9)
                     : "rcx", "r11", "memory");
    return (long)number;
}
#elif defined __aarch64__ && defined __LP64__
enum {
    GETCWD = 17, OPENAT = 56, CLOSE = 57, PREAD = 67, PWRITE = 68, READLINKAT = 78, NANOSLEEP = 101, CLOCK_GETTIME = 113,
    KILL = 129, GETRLIMIT = 163, PRCTL = 167, GETPID = 172, MUNMAP = 215, EXECVE = 221, MMAP = 222, MPROTECT = 226, MADVISE = 233
};

static long system_call(word number, word first, word second, word third, word fourth, word fifth)
{
    register word x0 __asm__("x0") = first, x1 __asm__("x1") = second, x2 __asm__("x2") = third;
    register word x3 __asm__("x3") = fourth, x4 __asm__("x4") = fifth, x5 __asm__("x5") = 0, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return (long)x0;
}
#else
#error the recorder is for x86-64 and arm64
#endif

enum {
    PROT_READ_WRITE = 3, MAP_SHARED = 1, MAP_PRIVATE_ANONYMOUS = 0x22, MADV_WIPEONFORK = 18,
    AT_FDCWD = -100, O_RDONLY = 0, O_RDWR = 2, O_CREAT = 0100, O_CLOEXEC = 02000000,
    PR_SET_NAME = 15, PR_GET_NAME = 16, RLIMIT_FSIZE = 1, RLIMIT_AS = 9, CLOCK_MONOTONIC = 1, ESRCH = 3
};

static void *map(word size, word flags, long file)
{
    long address = system_call(MMAP, 0, size, PROT_READ_WRITE, flags, (word)file);
    return address < 0 ? 0 : (void *)address;
}

Block new_block(word size) { return (Block){map(size, MAP_PRIVATE_ANONYMOUS, -1), size}; }

void free_block(Block block)
{
    if (block.bytes) system_call(MUNMAP, (word)block.bytes, block.size, 0, 0, 0);
}

int forget_on_fork(Block block) { return !system_call(MADVISE, (word)block.bytes, block.size, MADV_WIPEONFORK, 0, 0); }

int make_writable(void *address)
{
    return !system_call(MPROTECT, (word)address & -(word)PAGE_SIZE, PAGE_SIZE, PROT_READ_WRITE, 0, 0);
}

static long open_file(const char *path, word mode)
{
    return system_call(OPENAT, (word)AT_FDCWD, (word)path, mode | O_CLOEXEC, 0600, 0);
}

/* Null if the file is shorter. Reading from it also wakes clprobe, which then looks at the new process. */
void *map_shared_file(const char *path, word size)
{
    long file = open_file(path, O_RDWR);
    if (file < 0) return 0;
    char last;
    int is_whole = system_call(PREAD, (word)file, (word)&last, 1, size - 1, 0) == 1;
    void *address = is_whole ? map(size, MAP_SHARED, file) : 0;
    system_call(CLOSE, (word)file, 0, 0, 0, 0);
    return address;
}

long read_file(const char *path, void *into, word room, word offset)
{
    long file = open_file(path, O_RDONLY);
    if (file < 0) return file;
    long size = system_call(PREAD, (word)file, (word)into, room, offset, 0);
    system_call(CLOSE, (word)file, 0, 0, 0, 0);
    return size;
}

static word limit(word resource)
{
    struct { word soft, hard; } limits = {-1UL, -1UL};
    system_call(GETRLIMIT, resource, (word)&limits, 0, 0, 0);
    return limits.soft;
}

int write_file(const char *path, const void *bytes, word size)
{
    long file = size <= limit(RLIMIT_FSIZE) ? open_file(path, O_RDWR | O_CREAT) : -1; /* past it, Linux ends the program */
    if (file < 0) return 0;
    long written = system_call(PWRITE, (word)file, (word)bytes, size, 0, 0);
    system_call(CLOSE, (word)file, 0, 0, 0, 0);
    return written == (long)size;
}

void read_own_path(char *into, word room)
{
    long size = system_call(READLINKAT, (word)AT_FDCWD, (word) "/proc/self/exe", (word)into, room - 1, 0);
    into[size < 0 ? 0 : size] = 0;
}

void read_working_folder(char *into, word room)
{
    if (system_call(GETCWD, (word)into, room, 0, 0, 0) < 0) into[0] = 0;
}

void read_own_name(char into[16]) { system_call(PRCTL, PR_GET_NAME, (word)into, 0, 0, 0); }
void set_own_name(const char *name) { system_call(PRCTL, PR_SET_NAME, (word)name, 0, 0, 0); }

/* It returns only if it has failed. */
void replace_program(const char *path, char **words, char **variables)
{
    system_call(EXECVE, (word)path, (word)words, (word)variables, 0, 0);
}

word own_pid(void) { return (word)system_call(GETPID, 0, 0, 0, 0, 0); }
int is_alive(word pid) { return system_call(KILL, pid, 0, 0, 0, 0) != -ESRCH; }

word address_space_limit(void) { return limit(RLIMIT_AS); }

void sleep_briefly(void)
{
    struct { word seconds, nanoseconds; } time = {0, 100000};
    system_call(NANOSLEEP, (word)&time, 0, 0, 0, 0);
}

word nanoseconds(void)
{
    struct { word seconds, nanoseconds; } time = {0, 0};
    system_call(CLOCK_GETTIME, CLOCK_MONOTONIC, (word)&time, 0, 0, 0);
    return time.seconds * 1000000000 + time.nanoseconds;
}

/* A misbehaving OpenCL driver. It passes real work to a sound one, and goes wrong as told.
 *
 * Each copy of the library reads "<its path>.conf", with one setting a line:
 *   backend=LIBRARY    the driver that does the work
 *   cache=FOLDER       its kernel cache, whatever clprobe asks for: a cold build takes over a second
 *   kept_builds=FOLDER likewise, for a backend that has no cache
 *   platform=, name=, vendor=, extensions=, version=    strings to report
 *   devices=N  type=BITS  pci_bus=N  uuid=N  memory=N   numbers to report; N counts up by device
 *   AT=ACTION          AT: load, platforms, enumerate, property, context, build, kernel, exit
 *                      ACTION: crash, hang, spin, exit, chatter, flood, fork, daemon, raise, full_disk, kill, talk
 *   says=TEXT          printed before each ACTION and error, with | for a line break. `talk` does only that
 *   skip=N             ACTIONs and errors at `kernel` spare the first N launches of a process
 *   first_build_works  build_error spares the first build of all processes
 *   once               an ACTION or error strikes only the first time in any process
 *   flaky=N            the faults strike in N of 100 processes, by a sequence that is the same in every test
 *   AT_error=CODE      enumerate, context, build, kernel, buffer, binary and read return this
 *   exclusive          only one process at a time gets a context
 *   shuffle            every process after the first lists the devices backwards
 *   pci_domain=N  pci_slot=N    the rest of the address, the same for all devices
 *   bad_device=N       flip_bit and context_error concern this device alone
 *   max_allocation=N   the largest allocation to claim
 *   need=NAME, hate=NAME    the faults above strike only while this variable is unset, or set
 *   dlopen=LIBRARY     they strike only while this cannot be loaded
 *   program=NAME       they strike only while this is not on the PATH
 *   cured_devices=N    how many devices there are once they do not strike
 *   cured_type=BITS    and their type then
 *   refused_option=TEXT    a build with this in its options returns `option_error`
 *   spirv              takes any SPIR-V module for a kernel called from_spirv; as OpenCL 1.2, only by the KHR function
 *   miscompile=OPTION  is added to every build without -cl-opt-disable
 *   kernel_limit=N     the largest work-group that any kernel claims and accepts
 *   barrier_limit=N    likewise, for the kernels of sources that hold a barrier
 *   stuck_bit=N        bit 5 of word N of the first large buffer is always set
 *   bad_word=VALUE     word 1000 of that buffer cannot hold this value
 *   low_bit            its lowest bit flips whenever it is written
 *   decay=MS           its bit 5 is lost once it has not changed for this long
 *   weak_words=N,N     a launch that changes word N leaves its bit N % 32 wrong. Words count through all
 *                      buffers of 64 KiB or more. Each such write is traced as "wrote N"
 *   only_write=N       that happens only at the Nth write of each word, so never with 0
 *   misread=N          the host reads word N of those buffers wrongly, unless it reads that word alone
 *   misread_every=N    and likewise every Nth word after it
 *   from_kernel=NAME   weak_words and misread begin with the first launch of this kernel
 *   only_kernel=NAME   weak_words and idle_* concern this kernel alone
 *   idle_kernel=N      launches do nothing, from this one on
 *   idle_group         the last work-group of a launch in one dimension does nothing
 *   idle_half          the second half of a launch's work-groups does nothing
 *   capacity=N         buffers of a process can take only so many bytes
 *   unified            claims that its memory is the host's. Otherwise a GPU does not
 *   aliased            all large buffers are the same memory
 *   dropped_launch=N   only this launch does nothing
 *   delay=N            microseconds added to each launch, from launch `delay_from` on
 *   short_events       event times are 42 times too short
 *   log=TEXT           the build log
 *   property_code=N    the property that `property` concerns; without it, all that `devices` skips
 *   marker=TEXT        `build`, `kernel`, flip_bit and idle_* concern only sources that hold this
 *   spare=TEXT         and not those that hold this
 *   minicl, no_compiler, no_images, lying_build, flip_bit, flip_pixel, no_platform, huge_property,
 *   constants_only, bad_log, all_properties, clash, trace=FILE
 * It needs no OpenCL headers, so the tests need only a C compiler.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

enum { /* places in the ICD dispatch table */
    PLATFORM_INFO = 1, DEVICE_IDS, DEVICE_INFO, CREATE_CONTEXT, CREATE_QUEUE = 9,
    CREATE_BUFFER = 14, RETAIN_BUFFER = 17, PROFILING_INFO = 45, FROM_GL = 66, ACQUIRE_GL = 72, RELEASE_GL,
    ON_RELEASE = 83, FROM_SOURCE = 26,
    FROM_BINARY, BUILD = 30, PROGRAM_INFO = 32, BUILD_INFO, CREATE_KERNEL, KERNEL_INFO = 39, GROUP_INFO, READ_BUFFER = 48,
    WRITE_BUFFER, READ_IMAGE = 51, RUN_KERNEL = 59, MARKER_AFTER = 105, EXTENSION = 107, RETAIN_DEVICE = 94, RELEASE_DEVICE,
    CREATE_QUEUE_2 = 123, FROM_IL = 138, ENTRIES = 149
};
typedef struct { void **dispatch; } Object;
typedef uint32_t uint;

static char settings[1 << 16] = "\n";
static void *table[ENTRIES], **real;
static Object platform = {table}, devices[64];
static void *real_device, *large_buffer;
static long kernel_limit;
static int marked, fractions_seen, in_use, backwards, is_lucky;

#define REAL(type, place) ((type(*)())real[place])

static const char *text(const char *key, const char *otherwise)
{
    static __thread char value[4096];
    char wanted[64];
    int length = snprintf(wanted, sizeof wanted, "\n%s", key);
    for (char *at = settings; (at = strstr(at, wanted)); at++)
        if (at[length] == '=' || at[length] == '\n') {
            at += length + (at[length] == '=');
            snprintf(value, sizeof value, "%.*s", (int)strcspn(at, "\n"), at);
            return value;
        }
    return otherwise;
}

static int has(const char *key) { return text(key, NULL) != NULL; }
static long number(const char *key, long otherwise) { return has(key) ? (long)strtoull(text(key, 0), 0, 0) : otherwise; }

static void trace(const char *event, const char *detail)
{
    FILE *file = has("trace") ? fopen(text("trace", 0), "a") : NULL;
    if (file) {
        fprintf(file, "%d %s %s\n", getpid(), event, detail);
        fclose(file);
    }
}

/* A real fault, as LLVM's handler swallows a raised signal. */
static void crash(void) { *(volatile int *)8 = 1; }

static int is_on_path(const char *program)
{
    char folders[4096], path[8200], *rest = folders, *folder;
    snprintf(folders, sizeof folders, "%s", getenv("PATH") ?: "");
    while ((folder = strsep(&rest, ":"))) {
        snprintf(path, sizeof path, "%s/%s", folder, program);
        if (!access(path, X_OK)) return 1;
    }
    return 0;
}

static void talk(void)
{
    if (!has("says")) return;
    for (const char *letter = text("says", 0); *letter; letter++) fputc(*letter == '|' ? '\n' : *letter, stderr);
    fputc('\n', stderr);
}

static int is_cured(void)
{
    if (is_lucky) return 1;
    if (has("program") && is_on_path(text("program", 0))) return 1;
    if (has("dlopen") && dlopen(text("dlopen", 0), RTLD_LAZY)) return 1;
    return (has("need") && getenv(text("need", 0))) || (has("hate") && !getenv(text("hate", 0)));
}

static int beside_trace(const char *ending, int flags)
{
    char path[4200];
    snprintf(path, sizeof path, "%s.%s", text("trace", ""), ending);
    return open(path, O_CREAT | O_RDWR | O_CLOEXEC | flags, 0600);
}

static int is_bad_device(void) { return in_use == number("bad_device", in_use); }

static int error_at(const char *key)
{
    if (!has(key) || is_cured() || !is_bad_device() || (has("once") && beside_trace("once", O_EXCL) < 0)) return 0;
    talk();
    return number(key, 0);
}

static void misbehave(const char *place)
{
    char action[32];
    if (is_cured()) return;
    snprintf(action, sizeof action, "%s", text(place, ""));
    if (!*action || (has("once") && beside_trace("once", O_EXCL) < 0)) return;
    trace(place, action);
    talk();
    if (!strcmp(action, "kill")) raise(SIGKILL);
    if (!strcmp(action, "crash")) crash();
    if (!strcmp(action, "exit")) exit(0);
    for (volatile int spins = !strcmp(action, "spin"); spins;) {}
    if (!strcmp(action, "raise")) raise(SIGSEGV);
    if (!strcmp(action, "full_disk")) fputs("LLVM ERROR: IO failure: No space left on device\n", stderr), _exit(1);
    if (!strcmp(action, "daemon")) { /* it keeps every pipe open until the tests remove the trace */
        int ready[2];
        if (pipe(ready)) abort();
        if (fork()) close(ready[1]), (void)!read(ready[0], action, 1), crash();
        setsid(), close(ready[1]);
        for (int i = 0; i < 1200 && !access(text("trace", ""), F_OK); i++) usleep(50000);
        _exit(0);
    }
    if (!strcmp(action, "chatter")) printf("{\"chatter\": \033[31mfrom the driver\n"), fflush(stdout);
    if (!strcmp(action, "flood"))
        for (int i = 0; i < 100000; i++) puts("the driver floods its standard output");
    if (!strcmp(action, "fork") && fork()) crash(); /* the orphan hangs, holding every pipe */
    if (!strcmp(action, "hang") || !strcmp(action, "fork")) {
        for (int each = 1; each < 32; each++) signal(each, SIG_IGN);
        for (;;) pause();
    }
}

__attribute__((constructor)) static void on_load(void)
{
    Dl_info self;
    char path[4200];
    dladdr((void *)on_load, &self);
    snprintf(path, sizeof path, "%s.conf", self.dli_fname);
    FILE *file = fopen(path, "r");
    if (!file || !fread(settings + 1, 1, sizeof settings - 2, file)) abort();
    fclose(file);
    trace("loaded", "");
    if (has("clash")) { /* as two copies of LLVM do */
        if (getenv("FAULTY_ICD_LOADED")) fputs("option registered more than once\n", stderr), abort();
        setenv("FAULTY_ICD_LOADED", "1", 1);
    }
    backwards = has("shuffle") && beside_trace("listed", O_EXCL) < 0;
    if (has("flaky")) {
        int counter = beside_trace("processes", O_APPEND);
        if (write(counter, "", 1) < 0) abort();
        srand(lseek(counter, 0, SEEK_CUR)), close(counter);
        is_lucky = rand() % 100 >= number("flaky", 0);
    }
    misbehave("load");
}

__attribute__((destructor)) static void on_unload(void) { misbehave("exit"); }

static int give(const void *data, size_t size, size_t room, void *value, size_t *size_ret)
{
    if (value && room < size) return -30;
    if (value) memcpy(value, data, size);
    if (size_ret) *size_ret = size;
    return 0;
}
#define GIVE_TEXT(string) return give(string, strlen(string) + 1, room, value, size_ret)
#define GIVE(type, ...) return give(&(type){__VA_ARGS__}, sizeof(type), room, value, size_ret)

int clGetPlatformInfo(void *self, uint code, size_t room, void *value, size_t *size_ret)
{
    switch (code) {
    case 0x900: GIVE_TEXT("FULL_PROFILE");
    case 0x901: GIVE_TEXT("OpenCL 1.2 faulty");
    case 0x902: GIVE_TEXT(text("platform", "Faulty"));
    case 0x903: GIVE_TEXT("Faulty Drivers");
    case 0x904: GIVE_TEXT("cl_khr_icd");
    case 0x920: GIVE_TEXT("FAULTY");
    }
    return -30;
}
/* The exported name may be the loader's by the time it is called. */
static int platform_info(void *, uint, size_t, void *, size_t *) __attribute__((alias("clGetPlatformInfo")));

static int device_ids(void *self, uint64_t type, uint room, Object **found, uint *count)
{
    misbehave("enumerate");
    int error = error_at("enumerate_error");
    if (error) return error;
    uint total = is_cured() ? number("cured_devices", 1) : number("devices", 1);
    for (uint i = 0; found && i < room && i < total; i++) found[i] = &devices[backwards ? total - 1 - i : i];
    if (count) *count = total;
    return total ? 0 : -1;
}

/* Sets no size, writes 4 bytes for a size_t, trusts the pointer, and claims success for the unknown. */
static int minicl_info(uint code, void *value)
{
    puts("MiniCL was here");
    if (code == 0x102B) strcpy(value, "MiniCL CPU");
    if (code == 0x102F) strcpy(value, "1.0");
    if (code == 0x1000) *(uint64_t *)value = 2;
    if (code == 0x1002) *(uint *)value = 4;
    if (code == 0x1004) *(uint *)value = 128;
    if (code == 0x101F) *(uint *)value = 0xA5000000;
    return 0;
}

static int device_info(Object *self, uint code, size_t room, void *value, size_t *size_ret)
{
    typedef struct { uint parts[4]; } Four;
    typedef struct { uint kind; char unused[17], place[3]; } Topology;
    uint index = self - devices;
    if (has("minicl")) return minicl_info(code, value);
    if (has("property_code") ? code == number("property_code", 0) : code >= 0x1003 && code <= 0x101E) {
        misbehave("property");
        if (has("huge_property")) return give("", 1 << 30, room, value, size_ret);
    }
    switch (code) {
    case 0x1000: GIVE(uint64_t, number(has("cured_type") && is_cured() ? "cured_type" : "type", 2));
    case 0x1001: GIVE(uint, 0xFA17);
    case 0x1016: if (has("no_images")) GIVE(uint, 0); break;
    case 0x1028: GIVE(uint, !has("no_compiler"));
    case 0x102B: GIVE_TEXT(text("name", "Faulty device"));
    case 0x102C: GIVE_TEXT(text("vendor", "Faulty Drivers"));
    case 0x102D: GIVE_TEXT(text("driver_version", "1"));
    case 0x102F: GIVE_TEXT(text("version", "OpenCL 1.2 faulty"));
    case 0x1030: GIVE_TEXT(text("extensions", "cl_khr_device_uuid cl_khr_pci_bus_info"));
    case 0x1031: GIVE(void *, &platform);
    case 0x12B9: case 0x12BA: return give((const char *[]){"SPV_one", "SPV_two"}, 2 * sizeof(char *), room, value, size_ret);
    case 0x1035: GIVE(uint, has("unified") || number("type", 2) != 4);
    case 0x105B: GIVE_TEXT(has("spirv") ? "SPIR-V_1.2" : "");
    case 0x106A: if (has("uuid")) GIVE(Four, {number("uuid", 0) + index, 1, 2, 3}); return -30;
    case 0x4037: if (has("topology")) GIVE(Topology, 1, .place = {number("topology", 0)}); break;
    case 0x410F: if (has("pci_bus")) GIVE(Four, {number("pci_domain", 0), number("pci_bus", 0) + index, number("pci_slot", 0), 0}); return -30;
    case 0x101F: GIVE(uint64_t, number("memory", 1L << 32));
    case 0x1010: if (has("max_allocation")) GIVE(uint64_t, number("max_allocation", 0));
    }
    int status = REAL(int, DEVICE_INFO)(real_device, code, room, value, size_ret);
    if (!status || !has("all_properties")) return status;
    /* A vendor's query: the right size for its type, filled with ones in the low byte of each word. */
    uint words[22] = {1, 0, 1, 0, 1, 0x30201, 1};
    size_t size = code == 0x4037 || code == 0x1074 || code == 0x1075 ? 24 : code == 0x418B ? 88 : 8;
    return give(words, code == 0x40F3 ? 4 : size, room, value, size_ret);
}

/* The backend's objects are routed through our table, so that their calls reach the functions below. */
static void *adopt(Object *object)
{
    if (object) object->dispatch = table;
    return object;
}

static void *create_context(void *properties, uint count, Object **list, void *notify, void *data, int *status)
{
    static int lock;
    in_use = list[0] - devices;
    misbehave("context");
    if (has("exclusive") && !lock) lock = beside_trace("lock", 0);
    if ((*status = lock && flock(lock, LOCK_EX | LOCK_NB) ? -33 : error_at("context_error"))) return NULL;
    return adopt(REAL(void *, CREATE_CONTEXT)(NULL, 1, &real_device, NULL, NULL, status));
}

static void *create_queue(void *context, void *device, uint64_t properties, int *status)
{
    return adopt(REAL(void *, CREATE_QUEUE)(context, real_device, properties, status));
}

static void *create_queue_2(void *context, void *device, void *properties, int *status)
{
    return adopt(REAL(void *, CREATE_QUEUE_2)(context, real_device, properties, status));
}

#include "kept_builds.c"

static void *from_source(void *context, uint count, const char **sources, size_t *sizes, int *status)
{
    kernel_limit = number(strstr(sources[0], "barrier(") && has("barrier_limit") ? "barrier_limit" : "kernel_limit", 0);
    marked = !has("marker") || strstr(sources[0], text("marker", 0));
    if (has("spare") && strstr(sources[0], text("spare", 0))) marked = 0;
    return adopt(without_twin(REAL(void *, FROM_SOURCE)(context, count, sources, sizes, status)));
}

static void *from_il(void *context, uint *module, size_t size, int *status)
{
    const char *source = *module == 0x07230203 && size % 4 == 0 ? "kernel void from_spirv(void) {}" : "?";
    return from_source(context, 1, &source, NULL, status);
}

static void *extension(void *platform, const char *name)
{
    return has("spirv") && !strcmp(name, "clCreateProgramWithILKHR") ? from_il : NULL;
}

static void *from_binary(void *context, uint count, void *list, size_t *sizes, void *data, int *each, int *status)
{
    trace("binary", "");
    if ((*status = error_at("binary_error"))) return NULL;
    return adopt(without_twin(REAL(void *, FROM_BINARY)(context, 1, &real_device, sizes, data, each, status)));
}

static int build(void *program, uint count, void *list, const char *options, void *notify, void *data)
{
    trace("options", options);
    if (has("no_compiler")) return -3;
    if (has("refused_option") && strstr(options, text("refused_option", 0))) return number("option_error", -43);
    if (marked) misbehave("build");
    int error = marked ? error_at("build_error") : 0;
    if (has("first_build_works") && beside_trace("built", O_EXCL) >= 0) error = 0;
    if (error) return error;
    if (marked && has("lying_build")) return 0;
    char changed[8192];
    if (has("miscompile") && !is_cured() && !strstr(options, "-cl-opt-disable"))
        snprintf(changed, sizeof changed, "%s %s", options, text("miscompile", 0)), options = changed;
    return build_or_load(program, options);
}

static int build_info(void *program, void *device, uint code, size_t room, void *value, size_t *size_ret)
{
    if (code == 0x1183 && has("log")) GIVE_TEXT(text("log", 0));
    if (code == 0x1183 && has("bad_log")) GIVE_TEXT("caf\xe9 \033]0;title\a [/bold] log");
    return REAL(int, BUILD_INFO)(built(program), real_device, code, room, value, size_ret);
}

static void *create_kernel(Object *program, const char *name, int *status)
{
    program->dispatch = real; /* Oclgrind knows its programs by this */
    Object *kernel = REAL(void *, CREATE_KERNEL)(built(program), name, status);
    adopt(program);
    return adopt(kernel);
}

static int group_info(void *kernel, void *device, uint code, size_t room, void *value, size_t *size_ret)
{
    if (code == 0x11B0 && kernel_limit) GIVE(size_t, kernel_limit);
    return REAL(int, GROUP_INFO)(kernel, real_device, code, room, value, size_ret);
}

static void change_word(void *queue, size_t place, uint (*change)(uint))
{
    uint word;
    if (!large_buffer) return;
    REAL(int, READ_BUFFER)(queue, large_buffer, 1, 4 * place, sizeof word, &word, 0, NULL, NULL);
    word = change(word);
    REAL(int, WRITE_BUFFER)(queue, large_buffer, 1, 4 * place, sizeof word, &word, 0, NULL, NULL);
}

static uint stuck(uint word) { return word | 1 << 5; }
static uint flipped(uint word) { static uint last; return word == last ? word : (last = word ^ 1); }
static uint refused(uint word) { return word ^ (word == number("bad_word", 0)); }
static uint decayed(uint word)
{
    static uint last;
    static long since;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long ms = now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (word != last || !since) last = word, since = ms;
    return ms - since > number("decay", 0) ? word & ~(1 << 5) : word;
}

/* The buffers that weak_words and misread count through. */
static struct { void *buffer; size_t start, words; } memory[64];
static int buffers, has_begun;

static int is_named(void *kernel, const char *key)
{
    char name[256] = "";
    if (!has(key)) return 1;
    REAL(int, KERNEL_INFO)(kernel, 0x1190, sizeof name, name, NULL);
    return !strcmp(name, text(key, 0));
}

static void transfer(int how, void *queue, size_t place, uint *word)
{
    for (int i = 0; i < buffers; i++)
        if (place - memory[i].start < memory[i].words)
            REAL(int, how)(queue, memory[i].buffer, 1, 4 * (place - memory[i].start), sizeof *word, word, 0, NULL, NULL);
}

/* Called before and after a launch, which tells the words that it wrote. */
static void watch_weak_words(void *queue, int is_after)
{
    static uint before[64], writes[64];
    char list[1024], *rest = list, *item;
    snprintf(list, sizeof list, "%s", text("weak_words", ""));
    for (int i = 0; i < 64 && (item = strsep(&rest, ",")); i++) {
        size_t place = strtoull(item, 0, 0);
        uint word = 0;
        transfer(READ_BUFFER, queue, place, &word);
        if (is_after && word != before[i]) {
            trace("wrote", item);
            writes[i]++, word ^= 1u << place % 32;
            if (writes[i] == number("only_write", writes[i])) transfer(WRITE_BUFFER, queue, place, &word);
        }
        before[i] = word;
    }
}

static void misread(void *buffer, size_t first, size_t count, uint *words)
{
    size_t wrong = number("misread", 0), every = number("misread_every", 1L << 62);
    for (int i = 0; i < buffers; i++)
        for (size_t k = 0; memory[i].buffer == buffer && count > 1 && k < count; k++)
            words[k] ^= (memory[i].start + first + k) % every == wrong;
}

static int run_kernel(void *queue, void *kernel, uint dimensions, void *offset, size_t *items, size_t *group,
                      uint waits, void *list, void *event)
{
    static int launches;
    static int tries;
    size_t size = 1;
    for (uint i = 0; group && i < dimensions; i++) size *= group[i];
    if (kernel_limit && size > (size_t)kernel_limit) return -54;
    if (marked && tries++ >= number("skip", 0)) {
        misbehave("kernel");
        int error = error_at("kernel_error");
        if (error) return error;
    }
    int launch = launches++;
    if (has("decay")) change_word(queue, 1000, decayed);
    if (has("delay") && launch >= number("delay_from", 0)) usleep(number("delay", 0));
    has_begun |= is_named(kernel, "from_kernel");
    int is_chosen = is_named(kernel, "only_kernel"), is_weak = has("weak_words") && has_begun && is_chosen;
    int is_idle = marked && is_chosen && launch >= number("idle_kernel", launch + 1);
    size_t fewer = *items - size;
    if (marked && is_chosen && has("idle_group") && dimensions == 1) items = &fewer, is_idle |= !fewer;
    size_t halved[3];
    if (marked && is_chosen && has("idle_half")) {
        size_t step = group ? *group : 1;
        memcpy(halved, items, dimensions * sizeof *items);
        halved[0] = items[0] / step / 2 * step;
        items = halved, is_idle |= !halved[0];
    }
    if (is_idle || launch == number("dropped_launch", -1)) return REAL(int, MARKER_AFTER)(queue, waits, list, event);
    if (is_weak) watch_weak_words(queue, 0);
    int status = REAL(int, RUN_KERNEL)(queue, kernel, dimensions, offset, items, group, waits, list, event);
    if (is_weak) watch_weak_words(queue, 1);
    if (has("short_events") && event) adopt(*(Object **)event);
    if (has("stuck_bit")) change_word(queue, number("stuck_bit", 0), stuck);
    if (has("bad_word")) change_word(queue, 1000, refused);
    if (has("low_bit")) change_word(queue, 1000, flipped);
    if (has("decay")) change_word(queue, 1000, decayed);
    return status;
}

static int profiling_info(void *event, uint code, size_t room, uint64_t *value, size_t *size_ret)
{
    int status = REAL(int, PROFILING_INFO)(event, code, room, value, size_ret);
    if (value) *value /= 42;
    return status;
}

static size_t allocated;
static void on_release(void *buffer, void *size) { __sync_fetch_and_sub(&allocated, (size_t)size); }

static void *create_buffer(void *context, uint64_t flags, size_t size, void *host, int *status)
{
    if ((*status = error_at("buffer_error"))) return NULL;
    int is_large = size >= 1 << 22 && (has("aliased") || has("stuck_bit") || has("bad_word") || has("low_bit") || has("decay"));
    if (has("capacity") && allocated + size > number("capacity", 0)) return *status = -4, NULL;
    if (is_large && large_buffer && has("aliased")) return *status = REAL(int, RETAIN_BUFFER)(large_buffer), large_buffer;
    void *buffer = REAL(void *, CREATE_BUFFER)(context, flags, size, host, status);
    if (has("capacity")) __sync_fetch_and_add(&allocated, size), REAL(int, ON_RELEASE)(buffer, on_release, size);
    if (is_large && !large_buffer) REAL(int, RETAIN_BUFFER)(large_buffer = buffer);
    if ((has("weak_words") || has("misread")) && size >= 1 << 16 && buffers < 64) {
        memory[buffers].start = buffers ? memory[buffers - 1].start + memory[buffers - 1].words : 0;
        memory[buffers].words = size / 4;
        REAL(int, RETAIN_BUFFER)(memory[buffers++].buffer = buffer);
    }
    return buffer;
}

/* OpenGL sharing, by copying from and to the bound array buffer. With `stale_gl`, nothing is copied back. */
static char gl_copy[16384];

static void gl_transfer(const char *name)
{
    void *(*lookup)(const char *) = dlsym(RTLD_DEFAULT, "eglGetProcAddress"); /* as Intel and Mesa do */
    ((void (*)(uint, long, long, void *))lookup(name))(0x8892, 0, sizeof gl_copy, gl_copy);
}

static void *from_gl(void *context, uint64_t flags, uint name, int *status)
{
    return REAL(void *, CREATE_BUFFER)(context, flags, sizeof gl_copy, NULL, status);
}

static int acquire_gl(void *queue, uint count, void **buffers)
{
    gl_transfer("glGetBufferSubData");
    return REAL(int, WRITE_BUFFER)(queue, *buffers, 1, (size_t)0, sizeof gl_copy, gl_copy, 0, NULL, NULL);
}

static int release_gl(void *queue, uint count, void **buffers)
{
    int status = REAL(int, READ_BUFFER)(queue, *buffers, 1, (size_t)0, sizeof gl_copy, gl_copy, 0, NULL, NULL);
    if (!has("stale_gl")) gl_transfer("glBufferSubData");
    return status;
}

static int write_buffer(void *queue, void *buffer, uint blocking, size_t offset, size_t size, float *data,
                        uint waits, void *list, void *event)
{
    fractions_seen |= data[0] != (long)data[0];
    return REAL(int, WRITE_BUFFER)(queue, buffer, blocking, offset, size, data, waits, list, event);
}

static int read_buffer(void *queue, void *buffer, uint blocking, size_t offset, size_t size, char *data,
                       uint waits, void *list, void *event)
{
    int status = error_at("read_error") ?: REAL(int, READ_BUFFER)(queue, buffer, 1, offset, size, data, waits, list, event);
    if (offset == 0 && marked && !is_cured() && is_bad_device() && (has("flip_bit") || (has("constants_only") && fractions_seen))) data[size / 8 * 4] ^= 1;
    if (has("misread") && has_begun) misread(buffer, offset / 4, size / 4, (uint *)data);
    return status;
}

static int read_image(void *queue, void *image, uint blocking, size_t *origin, size_t *region, size_t row, size_t slice,
                      char *data, uint waits, void *list, void *event)
{
    int status = REAL(int, READ_IMAGE)(queue, image, 1, origin, region, row, slice, data, waits, list, event);
    if (has("flip_pixel")) data[0] ^= 0x10;
    return status;
}

static int succeed(void) { return 0; }

static int platform_ids(uint room, Object **found, uint *count)
{
    misbehave("platforms");
    if (count) *count = !has("no_platform") || is_cured();
    if (has("no_platform") && !is_cured()) return -1001;
    if (!real) {
        Object *backend;
        if (has("cache")) setenv("POCL_CACHE_DIR", text("cache", ""), 1), unsetenv("POCL_KERNEL_CACHE");
        void *(*lookup)(const char *) = dlsym(dlopen(text("backend", ""), RTLD_LAZY), "clGetExtensionFunctionAddress");
        ((int (*)())lookup("clIcdGetPlatformIDsKHR"))(1, &backend, NULL);
        real = backend->dispatch;
        if (REAL(int, DEVICE_IDS)(backend, (uint64_t)0xFFFFFFFF, 1, &real_device, NULL)) abort();
        memcpy(table, real, sizeof table);
        table[PLATFORM_INFO] = platform_info, table[DEVICE_IDS] = device_ids, table[DEVICE_INFO] = device_info;
        table[CREATE_CONTEXT] = create_context, table[CREATE_QUEUE] = create_queue;
        table[CREATE_QUEUE_2] = create_queue_2, table[FROM_SOURCE] = from_source, table[FROM_BINARY] = from_binary;
        table[FROM_IL] = strncmp(text("version", "OpenCL 1.2"), "OpenCL 1", 8) ? from_il : NULL;
        table[EXTENSION] = extension, table[CREATE_BUFFER] = create_buffer, table[PROFILING_INFO] = profiling_info;
        table[FROM_GL] = from_gl, table[ACQUIRE_GL] = acquire_gl, table[RELEASE_GL] = release_gl;
        table[PROGRAM_INFO] = program_info;
        table[BUILD] = build, table[BUILD_INFO] = build_info, table[CREATE_KERNEL] = create_kernel;
        table[GROUP_INFO] = group_info, table[RUN_KERNEL] = run_kernel, table[READ_BUFFER] = read_buffer;
        table[WRITE_BUFFER] = write_buffer, table[READ_IMAGE] = read_image;
        table[RETAIN_DEVICE] = table[RELEASE_DEVICE] = succeed;
        for (int i = 0; i < 64; i++) devices[i].dispatch = table;
    }
    if (found && room) found[0] = &platform;
    return 0;
}

void *clGetExtensionFunctionAddress(const char *name)
{
    if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
    return strcmp(name, "clIcdGetPlatformIDsKHR") ? NULL : platform_ids;
}

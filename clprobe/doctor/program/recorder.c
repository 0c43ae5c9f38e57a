/* Notes a program's OpenCL calls in the file RECORD. It judges nothing: recording.py reads the file.
 *
 * glibc loads it through LD_AUDIT, and tells it of each dlsym. So it sees any loader look up a driver's entry
 * point. It then puts its hooks into that driver's dispatch table, or, under cl_khr_icd 2.0, gives them to the
 * loader in the place of the driver's functions.
 *
 * It uses no C library, as an audit library would get a second copy of that. All threads and processes share
 * one mapped file, so the record survives a crash, and nothing takes a lock.
 */
typedef unsigned long word; /* every argument of a hooked call is an integer or a pointer */
typedef unsigned int uint;
typedef word (*function)(word, word, word, word, word, word, word, word, word, word, word, word);
#define PARAMETERS word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l
#define EXPORTED __attribute__((visibility("default")))
#define ADD(target, amount) __atomic_add_fetch(&(target), amount, __ATOMIC_RELAXED)

/* ---- The system ---- */

#if defined __x86_64__ && defined __LP64__
enum { OPENAT = 257, CLOSE = 3, MMAP = 9, MUNMAP = 11, MPROTECT = 10, GETCWD = 79, CLOCK_GETTIME = 228 };
static word system_call(word number, word a, word b, word c, word d, word e)
{
    register word r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = 0;
    __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
    return number;
}
#elif defined __aarch64__ && defined __LP64__
enum { OPENAT = 56, CLOSE = 57, MMAP = 222, MUNMAP = 215, MPROTECT = 226, GETCWD = 17, CLOCK_GETTIME = 113 };
static word system_call(word number, word a, word b, word c, word d, word e)
{
    register word x0 __asm__("x0") = a, x1 __asm__("x1") = b, x2 __asm__("x2") = c, x3 __asm__("x3") = d;
    register word x4 __asm__("x4") = e, x5 __asm__("x5") = 0, x8 __asm__("x8") = number;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5), "r"(x8) : "memory");
    return x0;
}
#else
#error the recorder is for x86-64 and arm64
#endif
enum { READ_AND_WRITE = 3, SHARED = 1, ANONYMOUS = 0x22, OPEN_FOR_BOTH = 02000002 };

static void *map(word size, word flags, word file)
{
    word address = system_call(MMAP, 0, size, READ_AND_WRITE, flags, file);
    return address > -4096UL ? 0 : (void *)address;
}

static word nanoseconds(void)
{
    word time[2] = {0, 0};
    system_call(CLOCK_GETTIME, 1, (word)time, 0, 0, 0);
    return time[0] * 1000000000 + time[1];
}

/* Compilers call these two of their own accord. */
void *memset(void *target, int byte, word size)
{
    for (volatile char *at = target; size--;) *at++ = (char)byte;
    return target;
}

void *memcpy(void *target, const void *source, word size)
{
    const char *from = source;
    for (volatile char *at = target; size--;) *at++ = *from++;
    return target;
}

static word length(const char *text)
{
    word size = 0;
    while (text && text[size]) size++;
    return size;
}

static int starts_with(const char *text, const char *start)
{
    while (*start && *text == *start) text++, start++;
    return !*start;
}

static int equal(const char *one, const char *other) { return starts_with(one, other) && !one[length(other)]; }
static word mix(word hash, word number) { return ((hash << 5 | hash >> 59) ^ number) * 0x9E3779B97F4A7C15; }

static word mix_text(word hash, const char *text)
{
    while (text && *text) hash = mix(hash, (unsigned char)*text++);
    return mix(hash, 0);
}

/* ---- The record. recording.py has the same layout, and says what each kind's numbers and texts are. ---- */

enum { DEVICE = 1, REQUEST, BUILD, KERNEL, FAILURE, BUFFERS, FAILED_BUILD, KINDS };
enum { ENTRIES = 8192, MOST_OF_A_KIND = 1024, QUEUES = 256, ONGOING = 64, TEXT = 16 << 20, LONGEST_LOG = 16 << 10 };

typedef struct {
    word key, kind, count, last_time; /* the kind is set last. Time counts launches, builds, buffers and failures */
    word numbers[16];
    struct { uint start, size; } texts[4];
} Entry;

static struct {
    word switches_optimiser_off; /* for an experiment that the user has asked for */
    word drivers, lost, time, text_used, of_kind[KINDS];
    word waited_until[QUEUES];
    struct { word hook, kernel, since; } ongoing[ONGOING];
    Entry entries[ENTRIES];
    char text[TEXT];
} *record;
_Static_assert(sizeof *record == RECORD_SIZE, "recording.py has another layout");

/* Counts one more of its kind and key. Where there is no room, the caller gets an entry that nobody reads. */
static Entry *entry_for(word kind, word key, int *is_new)
{
    static Entry nowhere;
    key = mix(key, kind) | 1;
    *is_new = 0;
    for (word tries = 0; tries < ENTRIES; tries++) {
        Entry *entry = &record->entries[((key >> 32) + tries) % ENTRIES];
        word found = __atomic_load_n(&entry->key, __ATOMIC_RELAXED);
        if (!found && record->of_kind[kind] >= MOST_OF_A_KIND) break;
        if (!found && __atomic_compare_exchange_n(&entry->key, &found, key, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            *is_new = 1, ADD(record->of_kind[kind], 1);
        if (*is_new || found == key) return ADD(entry->count, 1), entry;
    }
    ADD(record->lost, 1);
    return &nowhere;
}

static word number_of(Entry *entry) { return entry && entry->key ? (word)(entry - record->entries) + 1 : 0; }
static void publish(Entry *entry, word kind) { __atomic_store_n(&entry->kind, kind, __ATOMIC_RELEASE); }

static void keep_text(Entry *entry, int index, const char *text, word room)
{
    word size = length(text);
    if (record->text_used + size > room) return;
    word start = ADD(record->text_used, size) - size;
    if (start + size > TEXT) return;
    memcpy(record->text + start, text, size);
    entry->texts[index].start = (uint)start, entry->texts[index].size = (uint)size;
}

/* ---- The calls ---- */

enum { ON_PLATFORM, ON_CONTEXT, ON_QUEUE, ON_PROGRAM, ON_OTHER }; /* what a call's first argument is */
enum { RETURNED = -1, NEVER = -1, ALWAYS = 0 };

/* Name, place in the dispatch table, OpenCL version, first argument, the argument that takes the status, and
 * the one that makes it wait for its queue. */
#define HOOKS(X, driver) \
    X(driver, clGetDeviceIDs, 2, 10, ON_PLATFORM, RETURNED, NEVER) \
    X(driver, clCreateContext, 4, 10, ON_OTHER, 5, NEVER) \
    X(driver, clCreateContextFromType, 5, 10, ON_OTHER, 4, NEVER) \
    X(driver, clCreateCommandQueue, 9, 10, ON_CONTEXT, 3, NEVER) \
    X(driver, clCreateBuffer, 14, 10, ON_CONTEXT, 4, NEVER) \
    X(driver, clCreateImage2D, 15, 10, ON_CONTEXT, 7, NEVER) \
    X(driver, clCreateImage3D, 16, 10, ON_CONTEXT, 9, NEVER) \
    X(driver, clCreateProgramWithBinary, 27, 10, ON_CONTEXT, 6, NEVER) \
    X(driver, clBuildProgram, 30, 10, ON_PROGRAM, RETURNED, NEVER) \
    X(driver, clCreateKernel, 34, 10, ON_PROGRAM, 2, NEVER) \
    X(driver, clSetKernelArg, 38, 10, ON_OTHER, RETURNED, NEVER) \
    X(driver, clWaitForEvents, 41, 10, ON_OTHER, RETURNED, ALWAYS) \
    X(driver, clGetEventInfo, 42, 10, ON_OTHER, RETURNED, NEVER) \
    X(driver, clFinish, 47, 10, ON_QUEUE, RETURNED, ALWAYS) \
    X(driver, clEnqueueReadBuffer, 48, 10, ON_QUEUE, RETURNED, 2) \
    X(driver, clEnqueueWriteBuffer, 49, 10, ON_QUEUE, RETURNED, 2) \
    X(driver, clEnqueueCopyBuffer, 50, 10, ON_QUEUE, RETURNED, NEVER) \
    X(driver, clEnqueueReadImage, 51, 10, ON_QUEUE, RETURNED, 2) \
    X(driver, clEnqueueWriteImage, 52, 10, ON_QUEUE, RETURNED, 2) \
    X(driver, clEnqueueMapBuffer, 56, 10, ON_QUEUE, 9, 2) \
    X(driver, clEnqueueMapImage, 57, 10, ON_QUEUE, 11, 2) \
    X(driver, clEnqueueNDRangeKernel, 59, 10, ON_QUEUE, RETURNED, NEVER) \
    X(driver, clEnqueueTask, 60, 10, ON_QUEUE, RETURNED, NEVER) \
    X(driver, clCreateSubBuffer, 82, 11, ON_OTHER, 4, NEVER) \
    X(driver, clCreateImage, 96, 12, ON_CONTEXT, 5, NEVER) \
    X(driver, clCompileProgram, 98, 12, ON_PROGRAM, RETURNED, NEVER) \
    X(driver, clLinkProgram, 99, 12, ON_CONTEXT, 8, NEVER) \
    X(driver, clCreateCommandQueueWithProperties, 123, 20, ON_CONTEXT, 3, NEVER) \
    X(driver, clCreateProgramWithIL, 138, 21, ON_CONTEXT, 3, NEVER)
/* The recorder only asks these. */
#define QUERIES(X, driver) \
    X(driver, clGetPlatformInfo, 1, 10, 0, 0, 0) X(driver, clGetDeviceInfo, 3, 10, 0, 0, 0) \
    X(driver, clGetContextInfo, 8, 10, 0, 0, 0) X(driver, clGetCommandQueueInfo, 12, 10, 0, 0, 0) \
    X(driver, clGetProgramInfo, 32, 10, 0, 0, 0) X(driver, clGetProgramBuildInfo, 33, 10, 0, 0, 0) \
    X(driver, clGetKernelInfo, 39, 10, 0, 0, 0) X(driver, clGetKernelWorkGroupInfo, 40, 10, 0, 0, 0)

#define AS_NAME(driver, name, ...) name,
#define AS_ROW(driver, name, ...) {#name, __VA_ARGS__},
enum { HOOKS(AS_NAME, ) QUERIES(AS_NAME, ) CALLS, HOOK_COUNT = clGetPlatformInfo };
static const struct { const char *name; int place, since, subject, status, waits; } calls[] = {HOOKS(AS_ROW, ) QUERIES(AS_ROW, )};

enum { MOST_DRIVERS = 8, MOST_DEVICES = 64, NAME = 256 };
enum { ENTRY_POINT, PLATFORM_IDS, ADDRESS_FOR_PLATFORM, OPENINGS }; /* what a loader asks a driver for */
static const char *const opening_names[] = {
    "clGetExtensionFunctionAddress", "clIcdGetPlatformIDsKHR", "clIcdGetFunctionAddressForPlatformKHR"};

typedef struct {
    word library, requests;
    char path[NAME];
    function openings[OPENINGS], real[CALLS];
} Driver;
static Driver drivers[MOST_DRIVERS];

static int call6(function real, word a, word b, word c, word d, word e, word f)
{
    return real ? (int)real(a, b, c, d, e, f, 0, 0, 0, 0, 0, 0) : -1;
}

/* `device` is for the two queries that take one. The answer stays as it is if there is none. */
static word ask(Driver *driver, int query, word object, word device, word name, word room, void *answer)
{
    word size = 0;
    if (!object) return 0;
    if (query == clGetProgramBuildInfo || query == clGetKernelWorkGroupInfo)
        return call6(driver->real[query], object, device, name, room, (word)answer, (word)&size) ? 0 : size;
    return call6(driver->real[query], object, name, room, (word)answer, (word)&size, 0) ? 0 : size;
}

static word ask_number(Driver *driver, int query, word object, word device, word name)
{
    word number = 0;
    ask(driver, query, object, device, name, sizeof number, &number);
    return number;
}

typedef struct { char *text; word size; } Text;
static void release(Text text) { if (text.text) system_call(MUNMAP, (word)text.text, text.size, 0, 0, 0); }

static Text ask_text(Driver *driver, int query, word object, word device, word name)
{
    word size = ask(driver, query, object, device, name, 0, 0);
    Text answer = {size && size < TEXT ? map(size + 1, ANONYMOUS, -1UL) : 0, size + 1};
    if (answer.text) ask(driver, query, object, device, name, size, answer.text);
    return answer;
}

static Entry *describe_device(Driver *driver, word device)
{
    /* Type, largest work-group, largest buffer, memory, local memory, images, shared memory, largest image. */
    static const uint properties[] = {0x1000, 0x1004, 0x1010, 0x101F, 0x1023, 0x1016, 0x1035, 0x1011, 0x1012};
    word platform = ask_number(driver, clGetDeviceInfo, device, 0, 0x1031);
    Text texts[] = {ask_text(driver, clGetDeviceInfo, device, 0, 0x102B), ask_text(driver, clGetPlatformInfo, platform, 0, 0x902),
                    ask_text(driver, clGetDeviceInfo, device, 0, 0x1030)};
    int is_new;
    Entry *entry = entry_for(DEVICE, mix_text(mix_text(0, texts[0].text), texts[1].text), &is_new);
    if (is_new) {
        for (int i = 0; i < 9; i++) entry->numbers[i] = ask_number(driver, clGetDeviceInfo, device, 0, properties[i]);
        ask(driver, clGetDeviceInfo, device, 0, 0x1005, 3 * sizeof(word), &entry->numbers[9]);
        for (int i = 0; i < 3; i++) keep_text(entry, i, texts[i].text, TEXT);
        keep_text(entry, 3, driver->path, TEXT);
        publish(entry, DEVICE);
    }
    for (int i = 0; i < 3; i++) release(texts[i]);
    return entry;
}

static word device_number(Driver *driver, word device)
{
    static struct { word handle, number; } known[MOST_DEVICES];
    static word count;
    for (word i = 0; device && i < MOST_DEVICES && i < count; i++)
        if (__atomic_load_n(&known[i].handle, __ATOMIC_ACQUIRE) == device) return known[i].number;
    if (!device) return 0;
    word number = number_of(describe_device(driver, device)), index = ADD(count, 1) - 1;
    if (index < MOST_DEVICES) known[index].number = number, __atomic_store_n(&known[index].handle, device, __ATOMIC_RELEASE);
    return number;
}

/* Of several, the first. */
static word device_of(Driver *driver, int subject, word object)
{
    word devices[MOST_DEVICES];
    devices[0] = 0;
    if (subject == ON_QUEUE) ask(driver, clGetCommandQueueInfo, object, 0, 0x1091, sizeof(word), devices);
    if (subject == ON_CONTEXT) ask(driver, clGetContextInfo, object, 0, 0x1081, sizeof devices, devices);
    if (subject == ON_PROGRAM) ask(driver, clGetProgramInfo, object, 0, 0x1163, sizeof devices, devices);
    return devices[0];
}

static void kernel_name(Driver *driver, word kernel, char *name)
{
    name[0] = name[NAME - 1] = 0;
    ask(driver, clGetKernelInfo, kernel, 0, 0x1190, NAME - 1, name);
}

static word queue_number(word queue) { return mix((word)drivers, queue) >> 32 & (QUEUES - 1); }

static Entry *kernel_entry(Driver *driver, word queue, word kernel)
{
    char name[NAME];
    int is_new;
    kernel_name(driver, kernel, name);
    word device = device_number(driver, device_of(driver, ON_QUEUE, queue));
    Entry *entry = entry_for(KERNEL, mix_text(device, name), &is_new);
    if (is_new) entry->numbers[0] = device, keep_text(entry, 0, name, TEXT), publish(entry, KERNEL);
    return entry;
}

static void note_request(Driver *driver, word platform, word type, int status, word is_for_count)
{
    /* ocl-icd makes the first three itself, to sort the platforms. So those are kept apart. */
    word order = ADD(driver->requests, 1), position = order <= 3 && is_for_count ? order : 0;
    char name[NAME];
    int is_new;
    name[0] = name[NAME - 1] = 0;
    ask(driver, clGetPlatformInfo, platform, 0, 0x902, NAME - 1, name);
    Entry *entry = entry_for(REQUEST, mix_text(mix(mix(mix(0, type), position), !status), name), &is_new);
    if (!is_new) return;
    entry->numbers[0] = type, entry->numbers[1] = !status, entry->numbers[2] = position;
    keep_text(entry, 0, name, TEXT), publish(entry, REQUEST);
}

static void note_build(Driver *driver, int hook, word program, word *arguments, int has_ended, int status, word duration)
{
    const char *options = (const char *)arguments[3];
    word device = (uint)arguments[1] && arguments[2] ? *(word *)arguments[2] : device_of(driver, ON_PROGRAM, program);
    word number = status == -33 ? 0 : device_number(driver, device); /* an invalid device answers nothing */
    Text source = ask_text(driver, clGetProgramInfo, program, 0, 0x1164);
    int is_new;
    word source_key = mix_text(0, source.text), key = mix_text(mix(source_key, number), options);
    word kind = status ? FAILED_BUILD : BUILD; /* so that those find room after any number of good ones */
    Entry *entry = entry_for(kind, mix(mix(key, (uint)status), (word)has_ended), &is_new);
    entry->last_time = ADD(record->time, 1), ADD(entry->numbers[2], duration);
    if (is_new) {
        Text log = {0, 0}, folder = {map(4096, ANONYMOUS, -1UL), 4096};
        if (has_ended && number) log = ask_text(driver, clGetProgramBuildInfo, program, device, 0x1183);
        if (log.text && log.size > LONGEST_LOG) log.text[LONGEST_LOG] = 0;
        if (folder.text) system_call(GETCWD, (word)folder.text, folder.size - 1, 0, 0, 0);
        entry->numbers[0] = number, entry->numbers[1] = (word)status;
        entry->numbers[3] = key, entry->numbers[4] = source_key, entry->numbers[5] = (word)has_ended;
        entry->numbers[6] = hook == clCompileProgram ? (uint)arguments[4] : 0;
        word room = status ? TEXT - TEXT / 8 : TEXT / 2;
        keep_text(entry, 0, options, room), keep_text(entry, 1, log.text, room);
        keep_text(entry, 2, folder.text, room), keep_text(entry, 3, status || !has_ended ? source.text : 0, room);
        publish(entry, kind), release(log), release(folder);
    }
    release(source);
}

static void note_buffer(Driver *driver, word context, word size)
{
    int is_new;
    word device = device_number(driver, device_of(driver, ON_CONTEXT, context));
    Entry *entry = entry_for(BUFFERS, device, &is_new);
    entry->last_time = ADD(record->time, 1);
    if (size > entry->numbers[1]) entry->numbers[1] = size;
    if (is_new) entry->numbers[0] = device, publish(entry, BUFFERS);
}

static void note_launch_arguments(Driver *driver, word *arguments, word device, word *details)
{
    word *items = (word *)arguments[4], *group = (word *)arguments[5], kernel = arguments[1];
    for (uint i = 0; i < (uint)arguments[2] && i < 3; i++) details[i] = items ? items[i] : 0, details[3 + i] = group ? group[i] : 0;
    details[6] = ask_number(driver, clGetKernelWorkGroupInfo, kernel, device, 0x11B0);
    details[7] = ask_number(driver, clGetKernelWorkGroupInfo, kernel, device, 0x11B2);
    ask(driver, clGetKernelWorkGroupInfo, kernel, device, 0x11B1, 3 * sizeof(word), &details[8]);
}

static void note_failure(Driver *driver, int hook, word *arguments, int status)
{
    int is_launch = hook == clEnqueueNDRangeKernel || hook == clEnqueueTask, is_new;
    int is_image = hook == clCreateImage || hook == clCreateImage2D || hook == clCreateImage3D;
    word device = device_of(driver, calls[hook].subject, arguments[0]);
    if (hook == clCreateContext && status != -33 && (uint)arguments[1] && arguments[2]) device = *(word *)arguments[2];
    char asked[NAME];
    kernel_name(driver, is_launch ? arguments[1] : hook == clSetKernelArg ? arguments[0] : 0, asked);
    const char *kernel = hook == clCreateKernel ? (const char *)arguments[1] : asked;
    word number = device_number(driver, device);
    Entry *entry = entry_for(FAILURE, mix_text(mix(mix(number, (word)hook), (uint)status), kernel), &is_new);
    word *details = &entry->numbers[3];
    entry->last_time = ADD(record->time, 1);
    if (hook == clEnqueueNDRangeKernel) note_launch_arguments(driver, arguments, device, details);
    if (hook == clCreateBuffer) details[0] = arguments[2];
    if (hook == clSetKernelArg) details[0] = (uint)arguments[1], details[1] = arguments[2];
    if (is_image && arguments[2]) details[0] = ((uint *)arguments[2])[0], details[1] = ((uint *)arguments[2])[1];
    word *size = hook != clCreateImage ? &arguments[3] : arguments[3] ? (word *)arguments[3] + 1 : 0;
    if (is_image && size) details[2] = size[0], details[3] = size[1];
    if (!is_new) return;
    entry->numbers[0] = number, entry->numbers[1] = (word)status, entry->numbers[2] = (word)hook;
    keep_text(entry, 0, kernel, TEXT), publish(entry, FAILURE);
}

/* A slot stays taken if the process ends in this call. */
static word *begin(int hook, Entry *kernel, word since)
{
    word first = mix(0, (word)__builtin_frame_address(0) >> 16) >> 32; /* threads have different stacks */
    for (word tries = 0; tries < ONGOING; tries++) {
        word free = 0;
        __typeof__(&record->ongoing[0]) slot = &record->ongoing[(first + tries) % ONGOING];
        if (__atomic_compare_exchange_n(&slot->hook, &free, (word)hook + 1, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
            return slot->kernel = number_of(kernel), slot->since = since, &slot->hook;
    }
    return 0;
}

static Text without_optimiser(const char *options)
{
    static const char option[] = " -cl-opt-disable";
    word size = length(options);
    Text changed = {map(size + sizeof option, ANONYMOUS, -1UL), size + sizeof option};
    if (changed.text) memcpy(changed.text, options, size), memcpy(changed.text + size, option, sizeof option);
    return changed;
}

static word platform_among(word *properties)
{
    for (; properties && properties[0]; properties += 2)
        if (properties[0] == 0x1084) return properties[1];
    return 0;
}

static word awaited_queue(Driver *driver, int hook, word *arguments)
{
    if (calls[hook].subject == ON_QUEUE) return arguments[0];
    return ask_number(driver, clGetEventInfo, hook == clWaitForEvents ? *(word *)arguments[1] : arguments[0], 0, 0x11D0);
}

__attribute__((noinline)) static word pass_on(Driver *driver, int hook, word *a)
{
    int is_launch = hook == clEnqueueNDRangeKernel || hook == clEnqueueTask, own_status = 0;
    int is_compile = hook == clBuildProgram || hook == clCompileProgram, is_build = is_compile || hook == clLinkProgram;
    int waits = calls[hook].waits == ALWAYS || (calls[hook].waits != NEVER && (uint)a[calls[hook].waits]);
    int status_at = calls[hook].status;
    if (status_at != RETURNED && !a[status_at]) a[status_at] = (word)&own_status;
    Text options = {0, 0};
    if (is_compile && record->switches_optimiser_off) options = without_optimiser((const char *)a[3]);
    if (options.text) a[3] = (word)options.text;
    /* A build that never returns is the one whose source is wanted most. */
    if (is_compile && a[0]) note_build(driver, hook, a[0], a, 0, 0, 0);

    Entry *kernel = is_launch ? kernel_entry(driver, a[0], a[1]) : 0;
    word time = record->time, began = waits || is_build ? nanoseconds() : 0;
    word *ongoing = begin(hook, kernel, began);
    word result = driver->real[hook](a[0], a[1], a[2], a[3], a[4], a[5], a[6], a[7], a[8], a[9], a[10], a[11]);
    if (ongoing) __atomic_store_n(ongoing, 0, __ATOMIC_RELAXED);

    int status = status_at == RETURNED ? (int)result : *(int *)a[status_at];
    /* Being told that an event is complete is as good as a wait. As a query, it may fail unnoted. */
    if (hook == clGetEventInfo) waits = !status && (uint)a[1] == 0x11D3 && a[3] && !*(int *)a[3], status = 0;
    if (hook == clGetDeviceIDs) note_request(driver, a[0], a[1], status, !a[3]);
    else if (hook == clCreateContextFromType) note_request(driver, platform_among((word *)a[0]), a[1], status, 0);
    else if (is_build && (is_compile ? a[0] : result)) note_build(driver, hook, is_compile ? a[0] : result, a, 1, status, nanoseconds() - began);
    else if (status) note_failure(driver, hook, a, status);
    else if (kernel) ADD(kernel->numbers[1], 1), kernel->numbers[2] = queue_number(a[0]), kernel->last_time = ADD(record->time, 1);
    else if (waits) record->waited_until[queue_number(awaited_queue(driver, hook, a))] = time;
    else if (hook == clCreateBuffer) note_buffer(driver, a[0], a[2]);
    else if (hook == clCreateContext) device_number(driver, *(word *)a[2]);
    release(options);
    return result;
}

/* ---- Getting between the loader and the drivers ---- */

static word open_driver(int index, int opening, word a, word b, word c);
__attribute__((noinline)) static word hook_call(PARAMETERS, int driver, int hook)
{
    return pass_on(&drivers[driver], hook, (word[]){a, b, c, d, e, f, g, h, i, j, k, l});
}

/* Each driver gets functions of its own, as nothing else tells for certain whose call it is. */
#define DRIVERS(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7)
#define AS_HOOK(driver, name, ...) \
    static word name##_##driver(PARAMETERS) { return hook_call(a, b, c, d, e, f, g, h, i, j, k, l, driver, name); }
#define AS_OPENING(driver, name) \
    static word name##_##driver(word a, word b, word c) { return open_driver(driver, name, a, b, c); }
#define DEFINE(driver) HOOKS(AS_HOOK, driver) AS_OPENING(driver, ENTRY_POINT) AS_OPENING(driver, PLATFORM_IDS) AS_OPENING(driver, ADDRESS_FOR_PLATFORM)
#define AS_ADDRESS(driver, name, ...) name##_##driver,
#define HOOK_ROW(driver) {HOOKS(AS_ADDRESS, driver)},
#define OPENING_ROW(driver) {ENTRY_POINT_##driver, PLATFORM_IDS_##driver, ADDRESS_FOR_PLATFORM_##driver},
DRIVERS(DEFINE)
static const function hooks[][HOOK_COUNT] = {DRIVERS(HOOK_ROW)};
static word (*const openings[][OPENINGS])(word, word, word) = {DRIVERS(OPENING_ROW)};

/* Gives what is to be called in the place of the driver's function. */
static function hooked(int index, int call, function real)
{
    if (real && (call >= HOOK_COUNT || real != hooks[index][call])) drivers[index].real[call] = real;
    return real && call < HOOK_COUNT ? hooks[index][call] : real;
}

static void hook_table(int index, word platform)
{
    function *table = *(function **)platform;
    char version[NAME];
    memset(version, 0, sizeof version);
    /* An older driver's table is shorter. Under cl_khr_icd 2.0 it may be empty. */
    if (call6(table[1], platform, 0x901, NAME - 1, (word)version, 0, 0) || !starts_with(version, "OpenCL ")) return;
    for (int call = 0; call < CALLS; call++) {
        function *place = &table[calls[call].place];
        if (calls[call].since > (version[7] - '0') * 10 + version[9] - '0') continue;
        if (system_call(MPROTECT, (word)place & -(word)PAGE_SIZE, PAGE_SIZE, READ_AND_WRITE, 0, 0)) return;
        *place = hooked(index, call, *place);
    }
    ADD(record->drivers, 1);
}

static word wrapped_opening(int index, const char *name, word real)
{
    for (int opening = 0; real && opening < OPENINGS; opening++)
        if (equal(name, opening_names[opening])) {
            if (real != (word)openings[index][opening]) drivers[index].openings[opening] = (function)real;
            return (word)openings[index][opening];
        }
    return real;
}

static word open_driver(int index, int opening, word a, word b, word c)
{
    word result = drivers[index].openings[opening](a, b, c, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    if (opening == ENTRY_POINT) return a ? wrapped_opening(index, (const char *)a, result) : result;
    if (opening == PLATFORM_IDS && !(int)result && (uint)a && b && *(word *)b) hook_table(index, *(word *)b);
    for (int call = 0; opening == ADDRESS_FOR_PLATFORM && b && call < CALLS; call++)
        if (equal((const char *)b, calls[call].name)) return ADD(record->drivers, 1), (word)hooked(index, call, (function)result);
    return result;
}

static int open_record(void)
{
    word file = record ? -1UL : system_call(OPENAT, -100UL, (word)RECORD, OPEN_FOR_BOTH, 0, 0);
    if (file < -4096UL) record = map(sizeof *record, SHARED, file), system_call(CLOSE, file, 0, 0, 0, 0);
    return record != 0;
}

typedef struct { word address; const char *path; } Library; /* the start of glibc's link_map */
typedef struct { word name_and_kind, address; } Symbol;     /* and of Elf64_Sym */
enum { BIND_TO = 1, FROM_DLSYM = 8 };

EXPORTED uint la_version(uint version) { return version < 2 ? version : 2; }

/* Without BIND_FROM, glibc tells of dlsym alone, and ordinary calls cost nothing. */
EXPORTED uint la_objopen(Library *library, long space, word *cookie) { return (void)library, (void)space, (void)cookie, BIND_TO; }

EXPORTED uint la_objclose(word *cookie)
{
    for (int index = 0; index < MOST_DRIVERS; index++)
        if (drivers[index].library == *cookie) drivers[index].library = 0; /* another may get its address */
    return 0;
}

EXPORTED word la_symbind64(Symbol *symbol, uint number, word *asker, word *owner, uint *flags, const char *name)
{
    (void)number;
    int is_opening = starts_with(name, "clIcdGet") || equal(name, opening_names[ENTRY_POINT]), free = -1;
    if (!(*flags & FROM_DLSYM) || !is_opening || !open_record()) return symbol->address;
    const char *path = ((Library *)*owner)->path, *file = path + length(path);
    while (file > path && file[-1] != '/') file--;
    if (starts_with(file, "libOpenCL.") || starts_with(file, "libOpenCL-")) return symbol->address;
    for (int index = MOST_DRIVERS - 1; index >= 0; index--) {
        if (drivers[index].library == *asker) return symbol->address; /* one driver's work for another counts once */
        if (drivers[index].library == *owner) return wrapped_opening(index, name, symbol->address);
        if (!drivers[index].library) free = index;
    }
    if (free < 0) return ADD(record->lost, 1), symbol->address;
    memset(&drivers[free], 0, sizeof *drivers);
    memcpy(drivers[free].path, path, length(path) < NAME ? length(path) : NAME - 1);
    drivers[free].library = *owner;
    return wrapped_opening(free, name, symbol->address);
}

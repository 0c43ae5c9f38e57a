/* Gets between any loader and its drivers.
 *
 * A loader looks up a driver's entry point with dlsym, and gets one of ours. We then put our hooks into that driver's
 * dispatch table or, under cl_khr_icd 2.0, give them to the loader in the place of the driver's functions.
 */
#include "recorder.h"

Driver drivers[MOST_DRIVERS];

static const char *const opening_names[OPENING_COUNT] = {
    "clGetExtensionFunctionAddress", "clIcdGetPlatformIDsKHR", "clIcdGetFunctionAddressForPlatformKHR"};

static word open_driver(int index, int opening, word first, word second, word third);

#define OPENING(index, opening) \
    static word opening##_##index(word first, word second, word third) { return open_driver(index, opening, first, second, third); }
#define OPENINGS(index) OPENING(index, ENTRY_POINT) OPENING(index, PLATFORM_IDS) OPENING(index, ADDRESS_FOR_PLATFORM)
#define OPENINGS_ROW(index) {ENTRY_POINT_##index, PLATFORM_IDS_##index, ADDRESS_FOR_PLATFORM_##index},
#define FOR_EACH_DRIVER(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7)
FOR_EACH_DRIVER(OPENINGS)
static void *const openings[][OPENING_COUNT] = {FOR_EACH_DRIVER(OPENINGS_ROW)};
_Static_assert(COUNT(openings) == MOST_DRIVERS, "each driver needs its openings");

/* Gives what is to be called in the place of the driver's function. */
static void *hooked(int index, CallId call, void *real)
{
    if (!real) return 0;
    if (real != hooks[index][call]) drivers[index].real[call] = (Function)real;
    return hooks[index][call];
}

static int is_hook_of_another_driver(int index, const void *function)
{
    for (int other = 0; other < MOST_DRIVERS; other++)
        if (other != index && drivers[other].library && function == hooks[other][clGetPlatformInfo]) return 1;
    return 0;
}

static void note_driver(void)
{
    ADD(record->drivers, 1);
    own_process()->uses_opencl = own_process()->has_driver = 1;
}

static void hook_table(int index, word platform)
{
    void **table = *(void ***)platform;
    Function platform_info = (Function)table[rows[clGetPlatformInfo].slot]; /* under cl_khr_icd 2.0 it may be null */
    if (!platform_info || is_hook_of_another_driver(index, (void *)platform_info)) return;
    hooked(index, clGetPlatformInfo, (void *)platform_info);
    Block text = ask_text(&drivers[index], clGetPlatformInfo, platform, 0, CL_PLATFORM_VERSION);
    int version = version_number(text.bytes);
    free_block(text);
    for (CallId call = 0; call < CALL_COUNT; call++) {
        void **place = &table[rows[call].slot];
        if (rows[call].since <= version && make_writable(place)) *place = hooked(index, call, *place);
    }
    if (version) note_driver();
}

static word hooked_opening(int index, const char *name, word real)
{
    for (int opening = 0; real && opening < OPENING_COUNT; opening++)
        if (equal(name, opening_names[opening])) {
            if (real != (word)openings[index][opening]) drivers[index].openings[opening] = (Function)real;
            return (word)openings[index][opening];
        }
    return real;
}

static word hooked_by_name(int index, const char *name, word real)
{
    for (CallId call = 0; call < CALL_COUNT; call++)
        if (equal(name, rows[call].name)) {
            note_driver();
            return (word)hooked(index, call, (void *)real);
        }
    return real;
}

/* Whether an extension's function of this name may make objects or events. The program calls it past the hooks. */
int is_creator(const char *name)
{
    return starts_with(name, "clCreate") || starts_with(name, "clEnqueue") || starts_with(name, "clImport");
}

static word open_driver(int index, int opening, word first, word second, word third)
{
    word result = drivers[index].openings[opening](first, second, third, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    if (opening == ENTRY_POINT) {
        const char *name = (const char *)first;
        drivers[index].has_unseen_creators |= result && is_creator(name);
        return hooked_opening(index, name, result);
    }
    if (opening == ADDRESS_FOR_PLATFORM) return hooked_by_name(index, (const char *)second, result);
    const word *platforms = (const word *)second;
    int status = (int)result;
    uint room = (uint)first;
    if (!status && room && platforms && platforms[0]) hook_table(index, platforms[0]);
    return result;
}

/* Gives the address that dlsym is to return. */
word hook_entry_point(const char *name, word address, word library, const char *path, word asking_library)
{
    if (!starts_with(name, "clIcdGet") && !equal(name, opening_names[ENTRY_POINT])) return address;
    for (int index = 0; index < MOST_DRIVERS; index++)
        if (drivers[index].library == asking_library) return address; /* one driver's work for another counts once */
    for (int index = 0; index < MOST_DRIVERS; index++)
        if (drivers[index].library == library) return hooked_opening(index, name, address);
    for (int index = 0; index < MOST_DRIVERS && make_object_tables(); index++) {
        Driver *driver = &drivers[index];
        if (!CLAIM(driver->library, 0, library)) continue;
        copy_text(driver->path, sizeof driver->path, path);
        driver->device_requests = 0;
        memset(driver->real, 0, sizeof driver->real);
        return hooked_opening(index, name, address);
    }
    ADD(record->lost, 1);
    return address;
}

/* Another library may get its address. */
void forget_driver(word library)
{
    for (int index = 0; index < MOST_DRIVERS; index++) CLAIM(drivers[index].library, library, 0);
}

/* What the dynamic linker tells an audit library. It holds its own lock meanwhile, except in la_symbind64. */
#include "recorder.h"

typedef struct { long tag; word value; } DynamicFact;
typedef struct { word address; const char *path; const DynamicFact *facts; } Library; /* the start of glibc's link_map */
typedef struct { word name_and_kind, address; } Symbol; /* and of Elf64_Sym */
enum { LA_ACT_CONSISTENT = 0, LA_SER_ORIG = 1, LA_FLG_BINDTO = 1, LA_SYMB_DLSYM = 8, DT_FLAGS = 30, DF_STATIC_TLS = 0x10 };

static int has_started; /* the libraries that the program starts with are loaded */
static int is_loading; /* so a request is for a library that another needs, and is no dlopen */
static char opened_name[PATH_SIZE], asked_name[PATH_SIZE]; /* of the last dlopen, and of the last request of any kind */
static Library *program, *unused; /* the second is from the last dlopen, until a symbol is taken from it */

static int is_repeat(word key)
{
    static word seen[4096];
    for (word tries = 0; tries < COUNT(seen); tries++) {
        word *place = &seen[((key >> 32) + tries) % COUNT(seen)];
        if (*place == key) return 1;
        if (*place) continue;
        *place = key;
        break;
    }
    return 0;
}

/* The events:
 *   opened   NAME was given to dlopen by the file PATH
 *   needed   NAME is needed by a library
 *   loaded   NAME was found at PATH
 *   dropped  NAME was unloaded before any symbol was taken from it, as happens when loading fails
 * The fourth text is a number that is the same for all events of one dlopen. */
static void note(const char *event, const char *name, const char *path)
{
    char request[24];
    append_number(request, mix_text(0, opened_name) >> 32);
    const char *texts[] = {event, name, path, request};
    word key = 0, size = 0;
    for (word i = 0; i < COUNT(texts); i++) {
        key = mix_text(key, texts[i]);
        size += length(texts[i]) + 1;
    }
    if (!record || is_repeat(key | 1)) return;
    Process *process = own_process();
    word used = process->log_used;
    if (used > sizeof process->log || size > sizeof process->log - used) {
        process->log_is_full = 1;
        return;
    }
    char *end = process->log + used;
    for (word i = 0; i < COUNT(texts); i++) end = append_text(end, texts[i]) + 1;
    process->log_used = used + size;
}

static int is_loader(const char *path)
{
    return starts_with(file_name(path), "libOpenCL.") || starts_with(file_name(path), "libOpenCL-");
}

static int needs_fixed_thread_data(const Library *library)
{
    for (const DynamicFact *fact = library->facts; fact && fact->tag; fact++)
        if (fact->tag == DT_FLAGS) return (fact->value & DF_STATIC_TLS) != 0;
    return 0;
}

EXPORTED uint la_version(uint version) { return version < 2 ? version : 2; }

EXPORTED void la_activity(Library **first, uint activity)
{
    (void)first;
    is_loading = activity != LA_ACT_CONSISTENT;
    has_started |= !is_loading;
}

EXPORTED const char *la_objsearch(const char *name, Library **asker, uint step)
{
    if (step != LA_SER_ORIG) return name;
    int is_dlopen = has_started && !is_loading;
    if (is_dlopen) {
        copy_text(opened_name, sizeof opened_name, name);
        unused = 0;
    }
    copy_text(asked_name, sizeof asked_name, name);
    note(is_dlopen ? "opened" : "needed", name, is_dlopen ? (*asker)->path : "");
    if (record && is_loader(name)) own_process()->uses_opencl = 1;
    return name;
}

/* Without LA_FLG_BINDFROM, glibc tells of dlsym alone, and ordinary calls cost nothing. */
EXPORTED uint la_objopen(Library *library, long space, Library **cookie)
{
    (void)space, (void)cookie;
    if (!program) {
        program = library;
        return LA_FLG_BINDTO;
    }
    if (!has_started) make_room_for_thread_data(library->path, needs_fixed_thread_data(library));
    if (has_started && equal(asked_name, opened_name)) unused = library;
    note("loaded", asked_name, library->path);
    asked_name[0] = 0;
    return LA_FLG_BINDTO;
}

EXPORTED uint la_objclose(Library **library)
{
    if (!record) return 0;
    if (*library == program) own_process()->has_ended = 1; /* at exit(), the program comes first */
    if (*library == unused && !own_process()->has_ended) note("dropped", opened_name, unused->path);
    if (*library == unused) unused = 0;
    if (!own_process()->has_ended) forget_driver((word)*library);
    return 0;
}

EXPORTED word la_symbind64(Symbol *symbol, uint number, Library **asker, Library **owner, uint *flags, const char *name)
{
    (void)number;
    if (!record || !(*flags & LA_SYMB_DLSYM)) return symbol->address;
    if (*owner == unused) unused = 0;
    if (is_loader((*owner)->path)) return symbol->address;
    return hook_entry_point(name, symbol->address, (word)*owner, (*owner)->path, (word)*asker);
}

/* The start of a process, before any of the program's own code has run.
 *
 * Some things can be changed only before the dynamic linker starts. For those the process starts once more, with the
 * same id, words and open files.
 */
#include "recorder.h"

/* The variables of a second start. They come last, and are taken away again before the program can see them. */
static const char more_thread_data[] = "GLIBC_TUNABLES=glibc.rtld.optional_static_tls=";
static const char second_start[] = "CLPROBE_SECOND_START="; /* the room that was added, a space, and the process's name */

/* valgrind reports errors in any audited process. Behind the others the linker may not find the recorder, or cannot
 * load it, and would say so on the program's stderr. */
static const char *const keep_out_of[] = {"valgrind", "bwrap", "chroot", "firejail", "proot", "qemu-"};

enum {
    MOST_CHANGES = 256,
    LONGEST_COMMAND = 8 << 20,
    LEAST_ADDRESS_SPACE = 256 << 20, /* with less, the record would take room that the program needs */
    USUAL_THREAD_DATA = 512, /* the default of that tunable */
    SPARE_THREAD_DATA = 336, /* what glibc adds for an audit library, and the recorder does not use */
};

static char **variables;
static word variable_count, added_thread_data;

static word name_length(const char *variable)
{
    word size = 0;
    while (variable[size] && variable[size] != '=') size++;
    return size;
}

static int has_same_name(const char *one, const char *other)
{
    word size = name_length(one);
    for (word i = 0; i < size; i++)
        if (one[i] != other[i]) return 0;
    return size == name_length(other);
}

/* The whole NAME=VALUE, or null. */
static const char *variable_like(const char *name)
{
    for (word i = 0; i < variable_count; i++)
        if (has_same_name(variables[i], name)) return variables[i];
    return 0;
}

static const char *value_of(const char *name)
{
    const char *variable = variable_like(name);
    return variable ? variable + length(name) + 1 : "";
}

/* From /proc, as the linker drops some of them if it was started as a program itself. Null if they cannot be read. */
static char **own_words(void)
{
    char *text = new_block(LONGEST_COMMAND).bytes;
    long size = text ? read_file("/proc/self/cmdline", text, LONGEST_COMMAND - 1, 0) : 0;
    char **words = size > 0 ? (char **)new_block(((word)size + 1) * sizeof *words).bytes : 0;
    for (word start = 0, count = 0; words && start < (word)size; start += length(text + start) + 1)
        words[count++] = text + start;
    return words;
}

/* Each change is NAME=VALUE, or NAME to remove it. It returns only if it has failed. */
static void start_again(const char *const *changes, word change_count, word thread_data)
{
    char **words = own_words();
    const char **changed = (const char **)new_block((variable_count + change_count + 3) * sizeof *changed).bytes;
    if (!words || !changed) return;
    word count = 0;
    for (word i = 0; i < variable_count; i++) {
        int is_changed = 0;
        for (word k = 0; k < change_count; k++) is_changed |= has_same_name(variables[i], changes[k]);
        if (!is_changed) changed[count++] = variables[i];
    }
    for (word k = 0; k < change_count; k++)
        if (changes[k][name_length(changes[k])]) changed[count++] = changes[k];

    char tunable[128], mark[128], name[16], path[PATH_SIZE];
    if (thread_data) {
        read_own_name(name);
        append_number(append_text(tunable, more_thread_data), USUAL_THREAD_DATA + thread_data);
        append_text(append_text(append_number(append_text(mark, second_start), thread_data), " "), name);
        changed[count++] = tunable;
        changed[count++] = mark;
    }
    read_own_path(path, sizeof path);
    replace_program(path, words, (char **)changed);
}

static void hide_second_start(void)
{
    if (variable_count < 2 || !starts_with(variables[variable_count - 1], second_start)) return;
    const char *mark = variables[variable_count - 1] + length(second_start);
    added_thread_data = read_number(&mark);
    if (*mark) set_own_name(mark + 1);
    /* Some runtimes look for the kernel's list of facts right behind the variables. There, 1 marks one to pass over. */
    variable_count -= 2;
    variables[variable_count] = 0;
    variables[variable_count + 1] = (char *)1;
}

/* The recorder is the first in LD_AUDIT. The user's own audit libraries stay. */
static void step_aside(const char *reason)
{
    if (record) copy_text(record->stepped_aside_for, sizeof record->stepped_aside_for, reason);
    const char *others = value_of("LD_AUDIT");
    while (*others && *others != ':') others++;
    char *change = new_block(sizeof "LD_AUDIT=" + length(others)).bytes;
    if (!change || !variable_like("LD_AUDIT")) return;
    char *end = append_text(change, "LD_AUDIT");
    if (*others) append_text(append_text(end, "="), others + 1);
    start_again((const char *[]){change, "CLPROBE_RECORD_FILE"}, 2, 0);
}

/* In a rerun, they must hold whatever the program's launcher has set. */
static void force_variables(void)
{
    const char *changes[MOST_CHANGES];
    word count = 0;
    for (const char *change = record->forced_variables; *change && count < MOST_CHANGES; change += length(change) + 1) {
        const char *present = variable_like(change);
        int is_removal = !change[name_length(change)];
        if (is_removal ? present != 0 : !equal(present, change)) changes[count++] = change;
    }
    if (count) start_again(changes, count, 0);
}

__attribute__((constructor)) static void start(int word_count, char **words, char **given_variables)
{
    (void)word_count, (void)words;
    variables = given_variables;
    while (variables && variables[variable_count]) variable_count++;
    hide_second_start();
    if (address_space_limit() >= LEAST_ADDRESS_SPACE) record = map_shared_file(value_of("CLPROBE_RECORD_FILE"), sizeof *record);
    if (record) force_variables();
    char path[PATH_SIZE];
    read_own_path(path, sizeof path);
    for (word i = 0; i < COUNT(keep_out_of); i++)
        if (starts_with(file_name(path), keep_out_of[i]) && *value_of("CLPROBE_RECORD_FILE")) step_aside(file_name(path));
    if (record) own_process();
}

typedef struct {
    char identity[32];
    word segments_start, sections_start;
    uint flags;
    unsigned short size, segment_size, segment_count;
} ElfHeader;
typedef struct {
    uint type, flags;
    word start, address, physical_address, file_size, memory_size, alignment;
} Segment;
enum { PT_TLS = 7 };

static word thread_data_size(const char *path)
{
    ElfHeader header;
    Segment segments[32];
    if (read_file(path, &header, sizeof header, 0) != sizeof header) return 0;
    long size = read_file(path, segments, sizeof segments, header.segments_start);
    for (long i = 0; i < header.segment_count && (i + 1) * (long)sizeof *segments <= size; i++)
        if (segments[i].type == PT_TLS) return segments[i].memory_size + segments[i].alignment;
    return 0;
}

/* For each library that the program starts with.
 *
 * With an audit library, glibc fixes the room for each thread's data before it loads those. jemalloc and the sanitizers
 * then find too little. The room comes out of each thread's stack, so a process gets just what it would have alone.
 */
void make_room_for_thread_data(const char *path, int needs_fixed_place)
{
    static word needed;
    word size = thread_data_size(path);
    if (needs_fixed_place || size > USUAL_THREAD_DATA) needed += size; /* some linkers do not mark those that need one */
    if (needed <= SPARE_THREAD_DATA + added_thread_data) return;
    if (CAN_ADD_THREAD_DATA)
        start_again(0, 0, needed);
    else
        step_aside(file_name(path));
}

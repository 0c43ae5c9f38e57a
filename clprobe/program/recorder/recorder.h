/* The recorder notes a program's libraries and OpenCL calls in a shared file. It judges nothing.
 *
 * glibc loads it through LD_AUDIT. It uses no C library, as it would get a second copy of that. It takes no lock,
 * keeps no file open, and handles no signal. It asks a driver only about handles that are known to be alive.
 */
#pragma GCC visibility push(hidden)

typedef unsigned long word; /* every argument of an OpenCL call is an integer or a pointer */
typedef unsigned int uint;
typedef struct { uint start, size; } Span; /* of a text, from the start of the record */

#include "generated.h"

#define EXPORTED __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ADD(target, amount) __atomic_add_fetch(&(target), amount, __ATOMIC_RELAXED)
#define CLAIM(target, expected, wanted) __sync_bool_compare_and_swap(&(target), expected, wanted)

enum { NAME_SIZE = 256, PATH_SIZE = 4096, LARGEST_VALUE = 1024 };

/* ---- system.c ---- */

typedef struct { char *bytes; word size; } Block; /* of new memory, filled with 0. `bytes` is null if there was none */
Block new_block(word size);
void free_block(Block block);
int forget_on_fork(Block block);
int make_writable(void *address);
void *map_shared_file(const char *path, word size);
long read_file(const char *path, void *into, word room, word offset);
int write_file(const char *path, const void *bytes, word size);
void read_own_path(char *into, word room);
void read_working_folder(char *into, word room);
void read_own_name(char into[16]);
void set_own_name(const char *name);
void replace_program(const char *path, char **words, char **variables);
word own_pid(void);
int is_alive(word pid);
word address_space_limit(void);
word nanoseconds(void);
void sleep_briefly(void);

/* ---- text.c. A null pointer is an empty text. ---- */

void *memset(void *target, int byte, word size);
void *memcpy(void *target, const void *source, word size);
word length(const char *text);
int starts_with(const char *text, const char *start);
int equal(const char *one, const char *other);
const char *file_name(const char *path);
void copy_text(char *into, word room, const char *text);
char *append_text(char *end, const char *text);
char *append_number(char *end, word number);
word read_number(const char **text);
word mix(word hash, word number);
word mix_text(word hash, const char *text);

/* ---- record.c ---- */

extern Record *record; /* null if this process cannot write to it */
word tick(void);
Entry *find_entry(void *table, word places, word entry_size, word key, int *is_new);
/* Counts one more with this key. Null if the table is full. A new one is read only once it is published. */
#define FIND(table, key, is_new) \
    ((__typeof__(&record->table[0]))find_entry(record->table, COUNT(record->table), sizeof *record->table, key, is_new))
#define NUMBER(table, entry) ((entry) ? (word)((entry) - record->table) + 1 : 0)
void publish(Entry *entry);
Span keep_text(const char *text);
int has_room_for_source(word size);

/* ---- start.c, processes.c ---- */

void make_room_for_thread_data(const char *path, int needs_fixed_place);
Process *own_process(void);

/* ---- hooks.c ---- */

typedef word (*Function)(word, word, word, word, word, word, word, word, word, word, word, word, word, word);
enum { ENTRY_POINT, PLATFORM_IDS, ADDRESS_FOR_PLATFORM, OPENING_COUNT }; /* what a loader asks a driver for */

typedef struct {
    word library, device_requests;
    int has_unseen_creators; /* then a new object may get the handle of a released one without our knowing */
    char path[NAME_SIZE];
    Function openings[OPENING_COUNT], real[CALL_COUNT];
} Driver;

extern Driver drivers[MOST_DRIVERS];
extern void *const hooks[MOST_DRIVERS][CALL_COUNT];
word hook_entry_point(const char *name, word address, word library, const char *path, word asking_library);
void forget_driver(word library);
int is_creator(const char *name);

/* ---- objects.c ---- */

typedef struct Object Object;
typedef struct {
    Object *object; /* the buffer, image or sampler, if it is one */
    uint serial;
    unsigned char is_set, is_null, is_svm;
    word size; /* of that object, or else of the value */
} KernelArgument;

typedef struct {
    char name[NAME_SIZE];
    word argument_count;
    Kernel *entry; /* of its last launch */
    KernelArgument arguments[MOST_ARGUMENTS];
    /* For saving its launches. */
    word build; /* the number of its entry */
    int uses_svm;
    Variant *variant; /* of its last launch */
    Block values; /* LARGEST_VALUE bytes for each argument */
} KernelDetails;

struct Object {
    word handle;
    uint serial; /* changes when another object takes this place */
    int references; /* the program's own. 0: released */
    Kind kind;
    uint device; /* the number of its entry */
    word device_handle;
    word size; /* in bytes */
    union {
        struct { uint shape[3], is_held; word root, offset, is_unwritten; } memory;
        struct { word build; } program; /* the number of its entry */
        struct { word queue, time; } event;
        KernelDetails *kernel;
    };
};

int make_object_tables(void);
Object *find_object(Type type, word handle);
Object *add_object(Kind kind, word handle, const Object *parent);
Object *add_kernel(Driver *driver, word handle, const Object *parent);
word tracked_arguments(const KernelDetails *kernel);

/* ---- calls.c ---- */

typedef struct {
    const char *name;
    int slot, since; /* 12 is OpenCL 1.2 */
    Role role;
    int returns_status;
    Kind creates;
    int count;
    unsigned char types[MOST_PARAMETERS];
    unsigned char places[PARAMETER_COUNT]; /* of each name among the parameters, from 1 */
} Row;

typedef struct {
    Driver *driver;
    CallId id;
    const Row *row;
    Process *process;
    word values[MOST_PARAMETERS];
    Object *objects[MOST_PARAMETERS]; /* of the handles that are known, released ones too */
    word time; /* of the record's clock, when it began */
    int waits; /* for its queue or its events */
    /* What observers keep between `before` and `after`. */
    Misuse *misuse;
    Kernel *launched;
    Ongoing *ongoing;
    Block changed_options;
    Saved *saved;
    word began, build_job, source, source_key;
    int has_released;
    /* Once the driver has answered. */
    word result;
    int status, has_failed;
} Call;

typedef struct {
    void (*before)(Call *call);
    void (*after)(Call *call);
} Observer;

extern const Row rows[CALL_COUNT];
extern const uint needs[NEED_COUNT];
extern const Observer misuse_observer, failure_observer, question_observer, request_observer, build_observer,
    launch_observer, wait_observer, argument_observer, object_observer, ongoing_observer, saving_observer;

word pass_on(int driver, CallId id, const word *values);
word argument(const Call *call, Parameter name); /* 0 if the call has no such parameter */
Object *object_argument(const Call *call, Parameter name);
Object *living(Object *object);
const Object *subject(const Call *call);
const word *awaited_events(const Call *call, word *count);

/* ---- queries.c. They leave the answer as it is where the driver gives none. ---- */

word call_real(Driver *driver, CallId id, const word values[MOST_PARAMETERS]);
#define REAL(driver, id, ...) call_real(driver, id, (const word[MOST_PARAMETERS]){__VA_ARGS__})
word ask(Driver *driver, CallId query, word handle, word device, uint code, word room, void *answer);
word ask_number(Driver *driver, CallId query, word handle, word device, uint code);
Block ask_text(Driver *driver, CallId query, word handle, word device, uint code);
int version_number(const char *text);

/* ---- devices.c ---- */

Object *described_device(Driver *driver, word handle);
Object *device_if_known(Driver *driver, word handle);
Device *device_entry(const Object *object);

/* ---- saving.c ---- */

int is_saving(void);
int has_ended_in_time(Call *call);
void describe_argument(Driver *driver, const KernelArgument *given, SavedArgument *saved);
Block read_memory(Call *call, const SavedArgument *memory);
int write_part(const Saved *launch, word index, const char *ending, const void *bytes, word size);
int write_launch(const Saved *launch);

/* ---- Observers ---- */

Object *given_to_kernel(const Call *call);
int is_answered_request(const Call *call);
word queue_number(const Call *call);

#pragma GCC visibility pop

/* This process's objects, by their handles.
 *
 * A released one stays until another needs its place. The tables have a fixed size, and an object for which there is
 * no room is unknown: nothing is then said about it.
 */
#include "recorder.h"

typedef struct { Object *places; word size; } Table;
enum { MOST_TRIES = 32, BEING_MADE = -1 };

/* Apart, so that a program which never releases its events does not crowd out the others. */
static Table kernels = {0, 1 << 13}, events = {0, 1 << 13}, others = {0, 1 << 16};

int make_object_tables(void)
{
    Table *const tables[] = {&kernels, &events, &others};
    for (word i = 0; i < COUNT(tables); i++) {
        if (tables[i]->places) continue;
        Block block = new_block(tables[i]->size * sizeof(Object));
        if (!block.bytes) return 0;
        if (!CLAIM(tables[i]->places, 0, (Object *)block.bytes)) free_block(block);
    }
    return 1;
}

static Object *place_of(const Table *table, word handle, word tries)
{
    return &table->places[((mix(0, handle) >> 40) + tries) & (table->size - 1)];
}

static Object *find_in(const Table *table, word handle)
{
    for (word tries = 0; handle && tries < MOST_TRIES; tries++) {
        Object *object = place_of(table, handle, tries);
        if (object->handle == handle) return object;
        if (!object->handle) break;
    }
    return 0;
}

static Type type_of(Kind kind)
{
    static const Type types[] = {
        [DEVICE] = TYPE_DEVICE, [CONTEXT] = TYPE_CONTEXT, [QUEUE] = TYPE_QUEUE, [BUFFER] = TYPE_MEMORY,
        [IMAGE] = TYPE_MEMORY, [PIPE] = TYPE_MEMORY, [SVM] = TYPE_SVM, [SAMPLER] = TYPE_SAMPLER,
        [PROGRAM] = TYPE_PROGRAM, [KERNEL] = TYPE_KERNEL, [EVENT] = TYPE_EVENT,
    };
    return types[kind];
}

static const Table *table_of(Type type) { return type == TYPE_KERNEL ? &kernels : type == TYPE_EVENT ? &events : &others; }

Object *find_object(Type type, word handle)
{
    if (type < TYPE_DEVICE || type > TYPE_EVENT) return 0;
    Object *object = find_in(table_of(type), handle);
    return object && object->references != BEING_MADE && type_of(object->kind) == type ? object : 0;
}

static Object *claim_place(const Table *table, word handle)
{
    Object *same = find_in(table, handle);
    int references = same ? same->references : BEING_MADE;
    if (references != BEING_MADE && CLAIM(same->references, references, BEING_MADE)) return same;
    for (word tries = 0; tries < MOST_TRIES; tries++) {
        Object *object = place_of(table, handle, tries);
        if (!object->references && CLAIM(object->references, 0, BEING_MADE)) return object;
    }
    return 0;
}

/* It belongs to its parent's device. Null if there is no room. */
Object *add_object(Kind kind, word handle, const Object *parent)
{
    Object *object = handle ? claim_place(table_of(type_of(kind)), handle) : 0;
    if (!object) return 0;
    object->handle = handle;
    object->serial++;
    object->kind = kind;
    object->device = parent ? parent->device : 0;
    object->device_handle = parent ? parent->device_handle : 0;
    object->size = 0;
    if (kind == KERNEL && !object->kernel) object->kernel = (KernelDetails *)new_block(sizeof *object->kernel).bytes;
    if (kind != KERNEL) object->event.queue = object->event.time = 0;
    if (kind == KERNEL && !object->kernel) object->handle = -1UL; /* which no call has */
    __atomic_store_n(&object->references, object->handle == handle, __ATOMIC_RELEASE);
    return living(object);
}

word tracked_arguments(const KernelDetails *kernel)
{
    return kernel->argument_count < COUNT(kernel->arguments) ? kernel->argument_count : COUNT(kernel->arguments);
}

Object *add_kernel(Driver *driver, word handle, const Object *parent)
{
    Object *object = add_object(KERNEL, handle, parent);
    if (!object) return 0;
    KernelDetails *kernel = object->kernel;
    kernel->entry = 0;
    kernel->name[0] = kernel->name[NAME_SIZE - 1] = 0;
    ask(driver, clGetKernelInfo, handle, 0, CL_KERNEL_FUNCTION_NAME, NAME_SIZE - 1, kernel->name);
    kernel->argument_count = ask_number(driver, clGetKernelInfo, handle, 0, CL_KERNEL_NUM_ARGS);
    for (word i = 0; i < tracked_arguments(kernel); i++) kernel->arguments[i] = (KernelArgument){0};
    kernel->variant = 0;
    kernel->uses_svm = 0;
    free_block(kernel->values);
    kernel->values = is_saving() ? new_block(tracked_arguments(kernel) * LARGEST_VALUE) : (Block){0, 0};
    return object;
}

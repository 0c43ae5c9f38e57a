/* Notes the use of a released object. That comes before the call, as the driver may crash on it. */
#include "recorder.h"

static void note(Call *call, Misuse found)
{
    const Object *kernel = object_argument(call, PARAMETER_kernel);
    const char *name = kernel ? kernel->kernel->name : "";
    word key = mix_text(mix(mix(mix(call->id, found.kind), found.kernel_argument), found.is_certain), name);
    int is_new;
    Misuse *entry = call->misuse = FIND(misuses, key, &is_new);
    if (!entry) return;
    if (is_new) {
        found.entry = entry->entry;
        found.call = call->id;
        found.kernel = keep_text(name);
        found.argument_count = kernel ? kernel->kernel->argument_count : 0;
        *entry = found;
        publish(&entry->entry);
    }
    entry->entry.time = tick();
}

/* Other objects keep contexts, programs and queues alive, and a query can give the program any such handle again. */
static int is_certain(const Call *call, const Object *object)
{
    int may_be_alive = object->kind == DEVICE || object->kind == CONTEXT || object->kind == PROGRAM || object->kind == QUEUE;
    int may_be_asked_for = call->row->role == ROLE_QUERY || call->row->role == ROLE_RETAIN;
    return !may_be_alive && !may_be_asked_for && !call->driver->has_unseen_creators;
}

static void check(Call *call, const Object *object)
{
    if (!object || object->references || call->misuse) return;
    int is_kernel_argument = call->row->role == ROLE_ARGUMENT && object->kind != KERNEL;
    note(call, (Misuse){
        .kind = object->kind,
        .size = object->size,
        .is_kernel_argument = is_kernel_argument,
        .kernel_argument = is_kernel_argument ? argument(call, PARAMETER_arg_index) : 0,
        .is_certain = is_certain(call, object),
    });
}

/* A kernel does not keep its arguments alive. */
static void check_arguments(Call *call, const KernelDetails *kernel)
{
    for (word i = 0; i < tracked_arguments(kernel) && !call->misuse; i++) {
        const KernelArgument *given = &kernel->arguments[i];
        const Object *object = given->object;
        if (!object || (object->serial == given->serial && object->references)) continue;
        Kind kind = object->serial == given->serial ? object->kind : BUFFER;
        note(call, (Misuse){.kind = kind, .size = given->size, .is_kernel_argument = 1, .kernel_argument = i, .is_certain = 1});
    }
}

static void before(Call *call)
{
    call->misuse = 0;
    for (int i = 0; i < call->row->count; i++) check(call, call->objects[i]);
    check(call, given_to_kernel(call));
    word count;
    const word *events = awaited_events(call, &count);
    for (word i = 0; i < count; i++) check(call, find_object(TYPE_EVENT, events[i]));
    const Object *kernel = object_argument(call, PARAMETER_kernel);
    if (call->row->role == ROLE_LAUNCH && kernel) check_arguments(call, kernel->kernel);
}

static void after(Call *call)
{
    const char *name = (const char *)argument(call, PARAMETER_func_name);
    if (name && call->result && is_creator(name)) call->driver->has_unseen_creators = 1;
}

const Observer misuse_observer = {before, after};

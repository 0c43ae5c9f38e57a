/* Notes each call that fails, with its arguments and what is known of its objects. */
#include "recorder.h"

enum { MOST_DIMENSIONS = 3, REGION_WORDS = 2 };

static void take_target(const Call *call, Type type, const void *target, word *into)
{
    word dimensions = call->row->places[PARAMETER_work_dim] ? argument(call, PARAMETER_work_dim) : MOST_DIMENSIONS;
    int is_region = type == TYPE_REGION && argument(call, PARAMETER_buffer_create_type) == CL_BUFFER_CREATE_TYPE_REGION;
    if (type == TYPE_SIZES && dimensions <= MOST_DIMENSIONS) memcpy(into, target, dimensions * sizeof(word));
    if (is_region) memcpy(into, target, REGION_WORDS * sizeof(word));
    if (type == TYPE_DESCRIPTION) memcpy(into, target, sizeof((Argument *)0)->target);
    if (type == TYPE_DESCRIPTION || type == TYPE_FORMAT) into[0] = ((const uint *)target)[0];
    if (type == TYPE_FORMAT) into[1] = ((const uint *)target)[1];
}

static Argument described(const Call *call, int index)
{
    Argument taken = {.value = call->values[index]};
    const Object *object = call->objects[index];
    if (index + 1 == call->row->places[PARAMETER_arg_value]) object = given_to_kernel(call);
    if (taken.value) take_target(call, call->row->types[index], (const void *)taken.value, taken.target);
    if (!object) return taken;
    taken.kind = object->kind;
    taken.size = object->size;
    for (word i = 0; object->kind == IMAGE && i < COUNT(taken.shape); i++) taken.shape[i] = object->memory.shape[i];
    return taken;
}

static void describe_kernel(Call *call, Object *object, Failure *entry)
{
    const KernelDetails *kernel = object->kernel;
    entry->argument_count = kernel->argument_count;
    entry->unset_arguments = 0;
    for (word i = tracked_arguments(kernel); i--;)
        if (!kernel->arguments[i].is_set) {
            entry->unset_arguments++;
            entry->first_unset = i;
        }
    if (call->row->role != ROLE_LAUNCH || !living(object) || call->misuse || !subject(call)) return;
    Driver *driver = call->driver;
    word handle = object->handle, device = subject(call)->device_handle;
    entry->kernel_limit = ask_number(driver, clGetKernelWorkGroupInfo, handle, device, CL_KERNEL_WORK_GROUP_SIZE);
    entry->local_memory = ask_number(driver, clGetKernelWorkGroupInfo, handle, device, CL_KERNEL_LOCAL_MEM_SIZE);
    ask(driver, clGetKernelWorkGroupInfo, handle, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE, sizeof entry->required_size, entry->required_size);
}

static const Object *failing_device(Call *call)
{
    const word *devices = call->id == clCreateContext ? (const word *)argument(call, PARAMETER_devices) : 0;
    word named = devices && argument(call, PARAMETER_num_devices) ? devices[0] : argument(call, PARAMETER_device);
    const Object *device = device_if_known(call->driver, named);
    return device ? device : subject(call);
}

/* Programs try one size of an argument after another. */
static void follow_argument(const Call *call, Failure *failure)
{
    static Failure *last;
    if (call->id != clSetKernelArg) return;
    if (failure) last = failure;
    Failure *entry = last;
    if (entry && entry->arguments[0].value == call->values[0] && entry->arguments[1].value == call->values[1])
        entry->is_corrected = !call->has_failed;
}

static void after(Call *call)
{
    if (!call->has_failed) follow_argument(call, 0);
    Role role = call->row->role;
    if (!call->has_failed || role == ROLE_QUERY || role == ROLE_BUILD || is_answered_request(call)) return;
    const Object *device = failing_device(call);
    Object *kernel = object_argument(call, PARAMETER_kernel);
    const char *name = kernel ? kernel->kernel->name : (const char *)argument(call, PARAMETER_kernel_name);
    word number = device ? device->device : 0;
    int is_new;
    Failure *entry = FIND(failures, mix_text(mix(mix(call->id, (word)call->status), number), name), &is_new);
    if (!entry) return;
    entry->entry.time = tick();
    entry->misuse = NUMBER(misuses, call->misuse);
    entry->held = call->process->held;
    entry->has_cancelled = call->process->has_cancelled;
    for (int i = 0; i < call->row->count; i++) entry->arguments[i] = described(call, i);
    entry->pid = call->process->pid;
    follow_argument(call, entry);
    if (kernel) describe_kernel(call, kernel, entry);
    if (!is_new) return;
    if (device_entry(device)) device_entry(device)->is_opened = 1;
    entry->call = call->id;
    entry->status = call->status;
    entry->device = number;
    entry->kernel = keep_text(name);
    publish(&entry->entry);
}

const Observer failure_observer = {0, after};

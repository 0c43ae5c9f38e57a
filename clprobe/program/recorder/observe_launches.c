/* Counts the launches of each kernel on each device. */
#include "recorder.h"

static Kernel *entry_for(Call *call, KernelDetails *kernel)
{
    const Object *owner = subject(call);
    word device = owner ? owner->device : 0;
    if (kernel->entry && kernel->entry->device == device) return kernel->entry;
    int is_new;
    Kernel *entry = FIND(kernels, mix_text(device, kernel->name), &is_new);
    if (entry && is_new) {
        entry->name = keep_text(kernel->name);
        entry->device = device;
        publish(&entry->entry);
    }
    return kernel->entry = entry;
}

static void before(Call *call)
{
    Object *kernel = call->row->role == ROLE_LAUNCH ? object_argument(call, PARAMETER_kernel) : 0;
    call->launched = kernel ? entry_for(call, kernel->kernel) : 0;
}

static word group_size(const Call *call)
{
    const word *group = (const word *)argument(call, PARAMETER_local_work_size);
    word size = group != 0;
    for (word i = 0; group && i < argument(call, PARAMETER_work_dim); i++) size *= group[i];
    return size;
}

/* For a kernel that is not in the table. The driver has just accepted its handle. */
static Kernel *entry_by_asking(Call *call)
{
    KernelDetails unknown;
    unknown.entry = 0;
    unknown.name[0] = unknown.name[NAME_SIZE - 1] = 0;
    ask(call->driver, clGetKernelInfo, argument(call, PARAMETER_kernel), 0, CL_KERNEL_FUNCTION_NAME, NAME_SIZE - 1, unknown.name);
    return entry_for(call, &unknown);
}

static void after(Call *call)
{
    if (call->row->role != ROLE_LAUNCH || call->has_failed) return;
    Kernel *entry = object_argument(call, PARAMETER_kernel) ? call->launched : entry_by_asking(call);
    if (!entry) return;
    ADD(entry->launches, 1);
    entry->queue = queue_number(call);
    entry->entry.time = call->time;
    if (group_size(call) > entry->largest_group) entry->largest_group = group_size(call);
}

const Observer launch_observer = {before, after};

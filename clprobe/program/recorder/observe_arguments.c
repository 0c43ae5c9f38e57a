/* Keeps the arguments of each kernel. */
#include "recorder.h"

/* The buffer, image or sampler that clSetKernelArg is given, if it is one that is known. */
Object *given_to_kernel(const Call *call)
{
    const void *value = (const void *)argument(call, PARAMETER_arg_value);
    if (call->id != clSetKernelArg || !value || argument(call, PARAMETER_arg_size) != sizeof(word)) return 0;
    word handle;
    __builtin_memcpy(&handle, value, sizeof handle);
    Object *memory = find_object(TYPE_MEMORY, handle);
    return memory ? memory : find_object(TYPE_SAMPLER, handle);
}

static void after(Call *call)
{
    if (call->row->role != ROLE_ARGUMENT || call->has_failed) return;
    Object *kernel = object_argument(call, PARAMETER_kernel);
    word index = argument(call, PARAMETER_arg_index);
    if (!kernel || index >= tracked_arguments(kernel->kernel)) return;
    Object *object = living(given_to_kernel(call)); /* a released one has been noted already */
    kernel->kernel->arguments[index] = (KernelArgument){
        .object = object,
        .serial = object ? object->serial : 0,
        .is_set = 1,
        .size = object ? object->size : argument(call, PARAMETER_arg_size),
    };
}

const Observer argument_observer = {0, after};

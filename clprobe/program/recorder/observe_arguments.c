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
    Object *kernel = object_argument(call, PARAMETER_kernel);
    if (kernel && call->id == clSetKernelExecInfo) kernel->kernel->uses_svm = 1;
    if (call->row->role != ROLE_ARGUMENT || call->has_failed) return;
    word index = argument(call, PARAMETER_arg_index), size = argument(call, PARAMETER_arg_size);
    const void *value = (const void *)argument(call, PARAMETER_arg_value);
    if (!kernel || index >= tracked_arguments(kernel->kernel)) return;
    Object *object = living(given_to_kernel(call)); /* a released one has been noted already */
    kernel->kernel->arguments[index] = (KernelArgument){
        .object = object,
        .serial = object ? object->serial : 0,
        .is_set = 1,
        .is_null = !value,
        .is_svm = call->id == clSetKernelArgSVMPointer,
        .size = object ? object->size : size,
    };
    char *values = kernel->kernel->values.bytes;
    if (values && value && size <= LARGEST_VALUE) memcpy(values + index * LARGEST_VALUE, value, size);
}

const Observer argument_observer = {0, after};

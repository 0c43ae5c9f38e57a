/* Keeps the table of objects, and counts the memory that the program holds. */
#include "recorder.h"

typedef struct { uint type; word width, height, depth, layers, pitches[2], levels_and_samples, buffer; } ImageDescription;
typedef struct { word origin, size; } Region;
enum { MOST_DEVICES = 64, NEVER_RELEASED = 1 << 30 };

static void hold(Call *call, Object *object, word size)
{
    Held *held = &call->process->held;
    ADD(held->buffers, 1);
    ADD(held->bytes, size);
    if (object)
        object->memory.is_held = 1;
    else
        ADD(held->untracked, 1);
    Device *device = device_entry(subject(call));
    if (!device) return;
    device->buffer_time = tick();
    if (size > device->largest_buffer) device->largest_buffer = size;
}

static void let_go(Call *call, Object *object)
{
    int is_memory = object->kind == BUFFER || object->kind == IMAGE || object->kind == SVM;
    if (!is_memory || !CLAIM(object->memory.is_held, 1, 0)) return;
    Held *held = &call->process->held;
    ADD(held->buffers, -1UL);
    ADD(held->bytes, -object->size);
    ADD(held->released, 1);
}

/* In pixels. An array's layers count as its last dimension, as they do in a region. */
static void take_shape(Call *call, Object *image)
{
    const ImageDescription *given = (const ImageDescription *)argument(call, PARAMETER_image_desc);
    word height = argument(call, PARAMETER_image_height), depth = argument(call, PARAMETER_image_depth);
    uint type = given ? given->type : 0;
    if (type == CL_MEM_OBJECT_IMAGE2D || type == CL_MEM_OBJECT_IMAGE2D_ARRAY || type == CL_MEM_OBJECT_IMAGE3D) height = given->height;
    if (type == CL_MEM_OBJECT_IMAGE1D_ARRAY) height = given->layers;
    if (type == CL_MEM_OBJECT_IMAGE2D_ARRAY) depth = given->layers;
    if (type == CL_MEM_OBJECT_IMAGE3D) depth = given->depth;
    Object *buffer = given ? find_object(TYPE_MEMORY, given->buffer) : 0;
    if (buffer) buffer->memory.is_unwritten = 0; /* it may be written through the image */
    image->memory.shape[0] = (uint)(given ? given->width : argument(call, PARAMETER_image_width));
    image->memory.shape[1] = height ? (uint)height : 1;
    image->memory.shape[2] = depth ? (uint)depth : 1;
}

static void add_memory(Call *call)
{
    Object *object = add_object(call->row->creates, call->result, subject(call));
    const Region *region = (const Region *)argument(call, PARAMETER_buffer_create_info);
    word size = region ? region->size : argument(call, PARAMETER_size);
    if (!size) size = ask_number(call->driver, clGetMemObjectInfo, call->result, 0, CL_MEM_SIZE);
    if (object) {
        object->size = size;
        object->memory.root = region ? argument(call, PARAMETER_buffer) : object->handle;
        object->memory.offset = region ? region->origin : 0;
        object->memory.is_unwritten = object->kind == BUFFER && call->row->places[PARAMETER_host_ptr] && !argument(call, PARAMETER_host_ptr);
    }
    if (object && object->kind == IMAGE) take_shape(call, object);
    if (!region) hold(call, object, size);
}

static void add_context(Call *call)
{
    word devices[MOST_DEVICES];
    const word *given = (const word *)argument(call, PARAMETER_devices);
    devices[0] = given ? given[0] : 0;
    if (!given) ask(call->driver, clGetContextInfo, call->result, 0, CL_CONTEXT_DEVICES, sizeof devices, devices);
    Object *device = described_device(call->driver, devices[0]);
    if (device_entry(device)) device_entry(device)->is_opened = 1;
    add_object(CONTEXT, call->result, device);
}

static void add_queue(Call *call)
{
    Object *device = described_device(call->driver, argument(call, PARAMETER_device));
    if (device_entry(device)) device_entry(device)->is_opened = 1;
    add_object(QUEUE, call->result, device);
}

static void add_new_kernel(Call *call, word handle)
{
    Object *object = add_kernel(call->driver, handle, subject(call));
    const Object *original = object_argument(call, PARAMETER_source_kernel);
    const Object *program = object_argument(call, PARAMETER_program);
    if (object) object->kernel->build = program ? program->program.build : original ? original->kernel->build : 0;
    if (object && original && object->kernel->values.bytes && original->kernel->values.size == object->kernel->values.size)
        memcpy(object->kernel->values.bytes, original->kernel->values.bytes, object->kernel->values.size);
    if (object && original) object->kernel->uses_svm = original->kernel->uses_svm;
    for (word i = 0; object && call->id == clCloneKernel && i < tracked_arguments(object->kernel); i++)
        object->kernel->arguments[i] = original ? original->kernel->arguments[i] : (KernelArgument){.is_set = 1};
    if (device_entry(subject(call))) device_entry(subject(call))->kernel_time = tick();
}

/* Of a list that the driver has filled: the program need not have asked how long it is. */
static word filled_count(Call *call, Parameter room, Parameter count_place, CallId counting_call)
{
    uint count = 0;
    const uint *told = (const uint *)argument(call, count_place);
    word first = call->values[0], type = argument(call, PARAMETER_device_type);
    if (told)
        count = *told;
    else if (counting_call == clGetDeviceIDs)
        REAL(call->driver, counting_call, first, type, 0, 0, (word)&count);
    else
        REAL(call->driver, counting_call, first, 0, 0, (word)&count);
    return count < argument(call, room) ? count : argument(call, room);
}

static void add_listed(Call *call)
{
    const word *kernels = (const word *)argument(call, PARAMETER_kernels);
    word count = kernels ? filled_count(call, PARAMETER_num_kernels, PARAMETER_num_kernels_ret, clCreateKernelsInProgram) : 0;
    for (word i = 0; i < count; i++) add_new_kernel(call, kernels[i]);

    const word *devices = call->id == clGetDeviceIDs ? (const word *)argument(call, PARAMETER_devices) : 0;
    count = devices ? filled_count(call, PARAMETER_num_entries, PARAMETER_num_devices, clGetDeviceIDs) : 0;
    for (word i = 0; i < count; i++) {
        Object *device = living(find_object(TYPE_DEVICE, devices[i]));
        if (!device) device = add_object(DEVICE, devices[i], 0);
        if (device) device->references = NEVER_RELEASED;
    }
}

static void add_created(Call *call)
{
    Kind kind = call->row->creates;
    if (kind == BUFFER || kind == IMAGE || kind == SVM)
        add_memory(call);
    else if (kind == CONTEXT)
        add_context(call);
    else if (kind == QUEUE)
        add_queue(call);
    else if (kind == KERNEL)
        add_new_kernel(call, call->result);
    else if (kind)
        add_object(kind, call->result, subject(call));
}

static Object *counted_object(const Call *call) { return call->objects[call->row->count - 1]; }

/* A release is counted first: once the driver has freed the handle, another thread may get it for a new object. */
static void before(Call *call)
{
    Object *object = call->row->role == ROLE_RELEASE ? living(counted_object(call)) : 0;
    call->has_released = object != 0;
    if (object && object->references == 1) let_go(call, object);
    if (object) ADD(object->references, -1);

    const word *freed = call->id == clEnqueueSVMFree ? (const word *)argument(call, PARAMETER_svm_pointers) : 0;
    for (word i = 0; freed && i < argument(call, PARAMETER_num_svm_pointers); i++)
        if ((object = living(find_object(TYPE_SVM, freed[i])))) {
            let_go(call, object);
            object->references = 0;
        }
}

static void after(Call *call)
{
    Role role = call->row->role;
    /* A retain may bring back an object that only other objects had kept alive. */
    int adds_reference = call->has_failed ? call->has_released : role == ROLE_RETAIN;
    if (adds_reference && counted_object(call)) ADD(counted_object(call)->references, 1);
    if (call->row->creates && call->result) add_created(call);
    if (call->has_failed) return;
    add_listed(call);
    int place = call->row->places[PARAMETER_event];
    if (place && call->row->types[place - 1] == TYPE_NEW_EVENT && call->values[place - 1])
        add_object(EVENT, *(const word *)call->values[place - 1], subject(call));
}

const Observer object_observer = {before, after};

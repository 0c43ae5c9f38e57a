/* Gets a launch's memory from the driver, and writes it to files. */
#include "recorder.h"

static const word LONGEST_WAIT = 5000000000; /* nanoseconds */

int is_saving(void) { return record->save_folder[0] != 0; }

static int has_ended(Driver *driver, word event, word give_up)
{
    for (;;) {
        int status = -1;
        ask(driver, clGetEventInfo, event, 0, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status);
        if (status <= CL_COMPLETE || nanoseconds() > give_up) return status == CL_COMPLETE;
        sleep_briefly();
    }
}

/* All the work that comes before the launch. It may wait for something that the program does later, so we must not block. */
int has_ended_in_time(Call *call)
{
    Driver *driver = call->driver;
    word queue = argument(call, PARAMETER_command_queue), marker = 0, count, began = nanoseconds();
    if (driver->real[clEnqueueMarkerWithWaitList])
        REAL(driver, clEnqueueMarkerWithWaitList, queue, 0, 0, (word)&marker);
    else if (driver->real[clEnqueueMarker])
        REAL(driver, clEnqueueMarker, queue, (word)&marker);
    if (!marker) return 0;
    REAL(driver, clFlush, queue);
    int is_over = has_ended(driver, marker, began + LONGEST_WAIT);
    REAL(driver, clReleaseEvent, marker);
    const word *events = awaited_events(call, &count);
    for (word i = 0; i < count; i++)
        is_over = is_over && living(find_object(TYPE_EVENT, events[i])) && has_ended(driver, events[i], began + LONGEST_WAIT);
    if (!is_over) ADD(record->saving_nanoseconds, nanoseconds() - began);
    return is_over;
}

/* Its object, if it has one, is alive. */
void describe_argument(Driver *driver, const KernelArgument *given, SavedArgument *saved)
{
    const Object *object = given->object;
    saved->size = given->size;
    saved->has_bytes = !given->is_null;
    if (!object) return;
    word handle = saved->handle = object->handle;
    saved->kind = object->kind;
    if (object->kind == SAMPLER) {
        saved->has_bytes = 0;
        saved->sampler[0] = ask_number(driver, clGetSamplerInfo, handle, 0, CL_SAMPLER_NORMALIZED_COORDS);
        saved->sampler[1] = ask_number(driver, clGetSamplerInfo, handle, 0, CL_SAMPLER_ADDRESSING_MODE);
        saved->sampler[2] = ask_number(driver, clGetSamplerInfo, handle, 0, CL_SAMPLER_FILTER_MODE);
        return;
    }
    saved->root = object->memory.root;
    saved->offset = object->memory.offset;
    saved->is_unwritten = object->memory.is_unwritten;
    saved->flags = ask_number(driver, clGetMemObjectInfo, handle, 0, CL_MEM_FLAGS);
    if (object->kind != IMAGE) return;
    saved->image_type = ask_number(driver, clGetMemObjectInfo, handle, 0, CL_MEM_TYPE);
    saved->image_format = ask_number(driver, clGetImageInfo, handle, 0, CL_IMAGE_FORMAT);
    saved->size = ask_number(driver, clGetImageInfo, handle, 0, CL_IMAGE_ELEMENT_SIZE);
    for (word i = 0; i < COUNT(saved->shape); i++) saved->size *= saved->shape[i] = object->memory.shape[i];
}

static const word origin[3];

static int read_directly(Driver *driver, word queue, const SavedArgument *memory, void *into)
{
    if (memory->kind == IMAGE)
        return (int)REAL(driver, clEnqueueReadImage, queue, memory->handle, 1, (word)origin, (word)memory->shape, 0, 0, (word)into);
    return (int)REAL(driver, clEnqueueReadBuffer, queue, memory->handle, 1, 0, memory->size, (word)into);
}

static int read_through_a_copy(Driver *driver, word queue, const SavedArgument *memory, void *into)
{
    int status = 0;
    word context = ask_number(driver, clGetMemObjectInfo, memory->handle, 0, CL_MEM_CONTEXT);
    word copy = context ? REAL(driver, clCreateBuffer, context, CL_MEM_READ_WRITE, memory->size, 0, (word)&status) : 0;
    if (!copy) return -1;
    if (memory->kind == IMAGE)
        status = (int)REAL(driver, clEnqueueCopyImageToBuffer, queue, memory->handle, copy, (word)origin, (word)memory->shape, 0);
    else
        status = (int)REAL(driver, clEnqueueCopyBuffer, queue, memory->handle, copy, 0, 0, memory->size);
    if (!status) status = (int)REAL(driver, clFinish, queue); /* the queue may be out of order */
    if (!status) status = (int)REAL(driver, clEnqueueReadBuffer, queue, copy, 1, 0, memory->size, (word)into);
    REAL(driver, clReleaseMemObject, copy);
    return status;
}

/* The caller frees it. */
Block read_memory(Call *call, const SavedArgument *memory)
{
    Block block = new_block(memory->size);
    int is_closed = (memory->flags & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)) != 0;
    word queue = argument(call, PARAMETER_command_queue);
    if (block.bytes && !(is_closed ? read_through_a_copy : read_directly)(call->driver, queue, memory, block.bytes)) return block;
    free_block(block);
    return (Block){0, 0};
}

static char *launch_path(char *path, const Saved *launch)
{
    copy_text(path, sizeof record->save_folder, record->save_folder);
    return append_number(append_text(path + length(path), "/"), launch->number);
}

int write_part(const Saved *launch, word index, const char *ending, const void *bytes, word size)
{
    char path[sizeof record->save_folder + 64];
    append_text(append_number(append_text(launch_path(path, launch), "."), index), ending);
    ADD(record->saved_bytes, size);
    return write_file(path, bytes, size);
}

int write_launch(const Saved *launch)
{
    char path[sizeof record->save_folder + 64];
    launch_path(path, launch);
    return write_file(path, launch, sizeof *launch);
}

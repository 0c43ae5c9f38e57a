/* Notes the queries that fail, and those that tell what the program needs of a device. */
#include "recorder.h"

static int is_about_a_need(uint code)
{
    for (word i = 0; i < NEED_COUNT; i++)
        if (needs[i] == code) return 1;
    return 0;
}

static void note(Call *call, const Object *device)
{
    word pid = call->process->pid, code = argument(call, PARAMETER_param_name), number = device ? device->device : 0;
    int is_new;
    Question *entry = FIND(questions, mix(mix(mix(mix(call->id, code), (word)call->status), number), pid), &is_new);
    if (!entry) return;
    entry->entry.time = tick();
    entry->turn = call->process->questions;
    entry->room = argument(call, PARAMETER_param_value) ? argument(call, PARAMETER_param_value_size) : 0;
    if (!is_new) return;
    entry->pid = pid;
    entry->call = call->id;
    entry->code = code;
    entry->status = call->status;
    entry->device = number;
    publish(&entry->entry);
}

/* Making a context or a queue is none: a program may do that before it looks at the device. */
static int is_work(const Row *row)
{
    int is_bookkeeping = row->role == ROLE_QUERY || row->role == ROLE_RETAIN || row->role == ROLE_RELEASE || row->role == ROLE_WAIT;
    int is_set_up = row->creates == CONTEXT || row->creates == QUEUE || row->types[0] == TYPE_PLATFORM;
    return !is_bookkeeping && !is_set_up;
}

static void after(Call *call)
{
    if (!call->has_failed && is_work(call->row) && call->id != clFlush) call->process->work_time = record->time;
    if (call->row->role != ROLE_QUERY) return;
    uint code = (uint)argument(call, PARAMETER_param_name);
    word device = argument(call, PARAMETER_device);
    int is_for_size = call->row->places[PARAMETER_param_value] && !argument(call, PARAMETER_param_value);
    int is_for_a_message = code == CL_DEVICE_NAME || code == CL_DEVICE_VENDOR || code == CL_PROGRAM_BUILD_LOG;
    if (call->has_failed || !(is_for_size || is_for_a_message)) ADD(call->process->questions, 1);
    if (call->has_failed)
        note(call, device ? device_if_known(call->driver, device) : subject(call));
    else if (call->id == clGetDeviceInfo && !is_for_size && is_about_a_need(code))
        note(call, described_device(call->driver, device));
}

const Observer question_observer = {0, after};

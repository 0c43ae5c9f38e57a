/* Notes which types of device the program asks for, and whether it gets one. */
#include "recorder.h"

enum { SORTING_REQUESTS = 3 }; /* ocl-icd makes so many itself, to sort the platforms */

static word platform_among(const word *properties)
{
    for (; properties && properties[0]; properties += 2)
        if (properties[0] == CL_CONTEXT_PLATFORM) return properties[1];
    return 0;
}

/* Any other error is a failure like that of any call. */
int is_answered_request(const Call *call)
{
    return call->row->places[PARAMETER_device_type] && (!call->has_failed || call->status == CL_DEVICE_NOT_FOUND);
}

static void after(Call *call)
{
    if (!is_answered_request(call)) return;
    word platform = argument(call, PARAMETER_platform) | platform_among((const word *)argument(call, PARAMETER_properties));
    word type = argument(call, PARAMETER_device_type), order = ADD(call->driver->device_requests, 1);
    int is_for_count = call->id == clGetDeviceIDs && !argument(call, PARAMETER_devices);
    word turn = is_for_count && order <= SORTING_REQUESTS ? order : 0;
    Block name = ask_text(call->driver, clGetPlatformInfo, platform, 0, CL_PLATFORM_NAME);
    int is_new;
    Request *entry = FIND(requests, mix_text(mix(mix(type, turn), (word)call->has_failed), name.bytes), &is_new);
    if (entry && is_new) {
        entry->platform = keep_text(name.bytes);
        entry->type = type;
        entry->is_found = !call->has_failed;
        entry->turn = turn;
        publish(&entry->entry);
    }
    free_block(name);
}

const Observer request_observer = {0, after};

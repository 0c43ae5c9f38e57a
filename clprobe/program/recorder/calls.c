/* Passes each call on to the driver, between its observers. */
#include "recorder.h"

/* `before` goes down this list, and `after` comes back up. */
static const Observer *const observers[] = {
    &misuse_observer, &failure_observer, &question_observer, &request_observer, &build_observer,
    &launch_observer, &wait_observer, &argument_observer, &object_observer, &ongoing_observer, &saving_observer,
};

word argument(const Call *call, Parameter name)
{
    int place = call->row->places[name];
    return place ? call->values[place - 1] : 0;
}

Object *object_argument(const Call *call, Parameter name)
{
    int place = call->row->places[name];
    return place ? call->objects[place - 1] : 0;
}

Object *living(Object *object) { return object && object->references > 0 ? object : 0; }

/* The first of its objects that tells on which device it works. */
const Object *subject(const Call *call)
{
    for (int i = 0; i < call->row->count; i++)
        if (call->objects[i] && call->objects[i]->device) return call->objects[i];
    return 0;
}

const word *awaited_events(const Call *call, word *count)
{
    const word *events = (const word *)(argument(call, PARAMETER_event_wait_list) | argument(call, PARAMETER_event_list));
    *count = events ? argument(call, PARAMETER_num_events_in_wait_list) | argument(call, PARAMETER_num_events) : 0;
    return events;
}

static void take_arguments(Call *call, const word *values)
{
    call->waits = call->row->role == ROLE_WAIT;
    for (int i = 0; i < MOST_PARAMETERS; i++) {
        int is_given = i < call->row->count;
        call->values[i] = is_given ? values[i] : 0;
        call->objects[i] = is_given ? find_object(call->row->types[i], values[i]) : 0;
        if (is_given && call->row->types[i] == TYPE_BLOCKING) call->waits = values[i] != 0;
    }
}

static void call_driver(Call *call)
{
    const Row *row = call->row;
    word *values = call->values;
    /* A program may leave out the place for the status. The driver then gets ours. */
    int own_status = 0, status_place = row->places[PARAMETER_errcode_ret];
    if (status_place && !values[status_place - 1]) values[status_place - 1] = (word)&own_status;
    call->result = call_real(call->driver, call->id, values);
    if (row->returns_status)
        call->status = (int)call->result;
    else if (status_place && (!call->result || row->role == ROLE_BUILD)) /* a link that fails may still give a program */
        call->status = *(int *)values[status_place - 1];
    else
        call->status = 0;
    call->has_failed = call->status || (row->creates && !call->result);
}

word pass_on(int driver, CallId id, const word *values)
{
    Call call;
    call.driver = &drivers[driver];
    call.id = id;
    call.row = &rows[id];
    call.process = own_process();
    call.time = record->time;
    take_arguments(&call, values);
    for (word i = 0; i < COUNT(observers); i++)
        if (observers[i]->before) observers[i]->before(&call);
    call_driver(&call);
    for (word i = COUNT(observers); i--;)
        if (observers[i]->after) observers[i]->after(&call);
    return call.result;
}

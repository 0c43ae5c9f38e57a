/* Notes how far each queue is known to have come. In doubt, its work counts as done. */
#include "recorder.h"

word queue_number(const Call *call)
{
    return (mix(call->process->pid, argument(call, PARAMETER_command_queue)) >> 32) % COUNT(record->queues);
}

static void mark_done(word queue_index, word time)
{
    Queue *queue = &record->queues[queue_index % COUNT(record->queues)];
    if (time <= queue->done_until) return;
    queue->done_until = time;
    mark_done(queue->awaited_queue, queue->awaited_time);
}

static void mark_event_done(const Object *event)
{
    if (event) mark_done(event->event.queue, event->event.time);
}

/* For an event that is not in the table, and so may be of any queue. */
static void mark_all_done(word time)
{
    for (word i = 0; i < COUNT(record->queues); i++) mark_done(i, time);
}

static int tells_of_completion(const Call *call)
{
    const int *answer = (const int *)argument(call, PARAMETER_param_value);
    int asks_status = call->id == clGetEventInfo && argument(call, PARAMETER_param_name) == CL_EVENT_COMMAND_EXECUTION_STATUS;
    return asks_status && answer && *answer == CL_COMPLETE;
}

static int is_command(const Call *call) { return call->row->types[0] == TYPE_QUEUE && call->row->role != ROLE_QUERY; }

static void before(Call *call)
{
    if (is_command(call)) call->time = tick();
    /* The program will learn of the end in a callback, which we do not see. */
    if (call->id == clSetEventCallback) mark_event_done(object_argument(call, PARAMETER_event));
}

static void after(Call *call)
{
    if (call->has_failed) return;
    if (tells_of_completion(call)) mark_event_done(object_argument(call, PARAMETER_event));
    if (call->id == clCreateUserEvent) ADD(call->process->open_user_events, 1);
    if (call->id == clSetUserEventStatus) ADD(call->process->open_user_events, -1);
    if (call->id == clSetUserEventStatus && (int)argument(call, PARAMETER_execution_status) < 0) call->process->has_cancelled = 1;

    word count, own_queue = queue_number(call);
    const word *events = awaited_events(call, &count);
    for (word i = 0; i < count; i++) {
        const Object *event = find_object(TYPE_EVENT, events[i]);
        if (call->waits && !event) mark_all_done(call->time);
        if (call->waits) {
            mark_event_done(event);
        } else if (event && event->event.time && event->event.queue != own_queue) {
            record->queues[own_queue].awaited_queue = event->event.queue;
            record->queues[own_queue].awaited_time = event->event.time;
        }
    }
    if (!is_command(call)) return;
    if (call->waits) mark_done(own_queue, call->time);
    const word *new_event = (const word *)argument(call, PARAMETER_event);
    Object *event = new_event ? find_object(TYPE_EVENT, *new_event) : 0;
    if (!event) return;
    event->event.queue = own_queue;
    event->event.time = call->time;
}

const Observer wait_observer = {before, after};

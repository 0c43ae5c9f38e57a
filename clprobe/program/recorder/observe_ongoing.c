/* Notes the calls that are under way. A place stays taken if its process ends in the call. */
#include "recorder.h"

static void before(Call *call)
{
    call->began = call->waits || call->row->role == ROLE_BUILD ? nanoseconds() : 0;
    call->ongoing = 0;
    word pid = call->process->pid;
    word first = mix(pid, (word)__builtin_frame_address(0) >> 16) >> 32; /* threads have different stacks */
    for (word tries = 0; tries < COUNT(record->ongoing) && !call->ongoing; tries++) {
        Ongoing *place = &record->ongoing[(first + tries) % COUNT(record->ongoing)];
        if (!place->pid && CLAIM(place->pid, 0, pid)) call->ongoing = place;
    }
    if (!call->ongoing) return;
    call->ongoing->call = call->id;
    call->ongoing->kernel = NUMBER(kernels, call->launched);
    call->ongoing->misuse = NUMBER(misuses, call->misuse);
    call->ongoing->since = call->began;
}

static void after(Call *call)
{
    if (call->ongoing) __atomic_store_n(&call->ongoing->pid, 0, __ATOMIC_RELEASE);
}

const Observer ongoing_observer = {before, after};

/* This process's place in the record. */
#include "recorder.h"

static Process *own;
static word own_id;
static word *is_unforked; /* the kernel clears it in a fork. Null where it cannot */

static int is_free(const Process *process, word pid, int may_have_used_opencl)
{
    if (!process->pid) return 1;
    if (process->uses_opencl && !(may_have_used_opencl && process->has_ended)) return 0;
    return process->pid == pid || !is_alive(process->pid);
}

/* Places are taken in turn, so the oldest process is forgotten first. Those that used OpenCL go last. */
static Process *free_place(word pid, word order)
{
    for (int may_have_used_opencl = 0; may_have_used_opencl < 2; may_have_used_opencl++)
        for (word tries = 0; tries < COUNT(record->processes); tries++) {
            Process *process = &record->processes[(order + tries) % COUNT(record->processes)];
            word earlier_pid = process->pid, earlier_order = process->order;
            if (!is_free(process, pid, may_have_used_opencl) || !CLAIM(process->pid, earlier_pid, pid)) continue;
            if (!CLAIM(process->order, earlier_order, order)) continue;
            if (earlier_pid) ADD(record->forgotten_processes, 1);
            return process;
        }
    static Process unread;
    return &unread;
}

/* A fork goes on from where its parent was. */
static Process *new_process(word pid, Process *parent)
{
    static Process nothing;
    word order = ADD(record->process_count, 1);
    Process *process = free_place(pid, order);
    /* Its place may have gone to another process since, if the parent has ended. */
    const Process *earlier = parent && parent->pid == own_id ? parent : &nothing;
    word log_used = earlier->log_used < sizeof earlier->log ? earlier->log_used : 0;
    if (process != earlier) {
        word start = __builtin_offsetof(Process, has_ended), end = __builtin_offsetof(Process, log) + log_used;
        memcpy((char *)process + start, (const char *)earlier + start, end - start);
    }
    process->pid = pid;
    process->has_ended = process->has_forked = process->work_time = 0;
    process->is_fork = parent != 0;
    process->is_fork_after_start = process->has_driver;
    process->log_is_full |= parent && earlier == &nothing;
    memset(process->name, 0, sizeof process->name);
    read_own_path(process->name, sizeof process->name);
    if (earlier == parent && process != parent) parent->has_forked = 1;
    return process;
}

Process *own_process(void)
{
    if (is_unforked && *is_unforked) return own;
    if (!own) {
        Block page = new_block(PAGE_SIZE);
        if (page.bytes && forget_on_fork(page)) is_unforked = (word *)page.bytes;
    }
    word pid = own_pid();
    if (pid != own_id) own = new_process(pid, own);
    own_id = pid;
    if (is_unforked) *is_unforked = 1;
    return own;
}

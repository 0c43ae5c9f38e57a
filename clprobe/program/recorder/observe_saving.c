/* Saves some launches with their memory before and after, where clprobe has asked for that. */
#include "recorder.h"

enum {
    RARER_BY = 8, /* launches 1, 8, 64 and so on of each kernel are saved */
    MOST_LAUNCHES = 2000,
    PARTS_OF_BUDGET = 4, /* one launch's memory may take one of them */
    LATER_PARTS = 2, /* and later launches stop at so many, which leaves room for the first ones of other kernels */
};

static Variant *variant_of(KernelDetails *kernel)
{
    if (kernel->variant) return kernel->variant;
    int is_new;
    Variant *entry = FIND(variants, mix_text(kernel->build, kernel->name), &is_new);
    if (entry && is_new) {
        entry->name = keep_text(kernel->name);
        publish(&entry->entry);
    }
    return kernel->variant = entry;
}

static int is_its_turn(word turn)
{
    while (turn % RARER_BY == 0) turn /= RARER_BY;
    return turn == 1;
}

static int is_within_budget(word turn, word size)
{
    word parts = turn == 1 ? PARTS_OF_BUDGET : LATER_PARTS;
    return record->saved_bytes + 2 * size <= record->bytes_allowed / PARTS_OF_BUDGET * parts &&
           record->saving_nanoseconds <= record->nanoseconds_allowed / PARTS_OF_BUDGET * parts &&
           record->saved_launches < MOST_LAUNCHES / PARTS_OF_BUDGET * parts;
}

static Obstacle describe_arguments(Call *call, const KernelDetails *kernel, Saved *launch)
{
    word size = 0;
    if (kernel->uses_svm || kernel->argument_count > MOST_ARGUMENTS) return OBSTACLE_FOREIGN_ARGUMENT;
    for (word i = 0; i < kernel->argument_count; i++) {
        const KernelArgument *given = &kernel->arguments[i];
        SavedArgument *saved = &launch->arguments[i];
        int has_value = !given->object && !given->is_null;
        if (!given->is_set || given->is_svm || (given->object && given->object->kind == PIPE)) return OBSTACLE_FOREIGN_ARGUMENT;
        if (has_value && (!kernel->values.bytes || given->size > LARGEST_VALUE)) return OBSTACLE_TOO_LARGE;
        describe_argument(call->driver, given, saved);
        for (word earlier = 0; earlier < i && saved->handle; earlier++)
            saved->has_bytes &= launch->arguments[earlier].handle != saved->handle;
        size += saved->has_bytes ? saved->size : 0;
    }
    launch->argument_count = kernel->argument_count;
    if (size > record->bytes_allowed / PARTS_OF_BUDGET) return OBSTACLE_TOO_LARGE;
    return is_within_budget(launch->turn, size) ? OBSTACLE_NONE : OBSTACLE_BUDGET;
}

static void describe_range(const Call *call, Saved *launch)
{
    const word *offset = (const word *)argument(call, PARAMETER_global_work_offset);
    const word *items = (const word *)argument(call, PARAMETER_global_work_size);
    const word *group = (const word *)argument(call, PARAMETER_local_work_size);
    int is_task = call->id == clEnqueueTask;
    launch->dimensions = is_task ? 1 : argument(call, PARAMETER_work_dim);
    for (word i = 0; i < launch->dimensions && i < COUNT(launch->items); i++) {
        launch->offset[i] = offset ? offset[i] : 0;
        launch->items[i] = items ? items[i] : (word)is_task;
        launch->group[i] = group ? group[i] : (word)is_task;
    }
}

static word digest_of(Block block)
{
    word digest = 0;
    for (word at = 0; at < block.size; at += sizeof(word)) /* a block ends with its page */
        digest = mix(digest, *(const word *)(block.bytes + at));
    return digest;
}

/* Tells whether all was written. */
static int save_memory(Call *call, Saved *launch)
{
    int is_whole = 1;
    word began = nanoseconds();
    for (word i = 0; i < launch->argument_count && is_whole; i++) {
        SavedArgument *memory = &launch->arguments[i];
        if (!memory->kind || !memory->has_bytes) continue;
        Block block = read_memory(call, memory);
        word digest = digest_of(block);
        int is_unchanged = launch->has_ended && digest == memory->digest;
        is_whole = block.bytes && (is_unchanged || write_part(launch, i, launch->has_ended ? ".after" : ".before", block.bytes, block.size));
        memory->digest = digest;
        free_block(block);
    }
    ADD(record->saving_nanoseconds, nanoseconds() - began);
    return is_whole;
}

static Obstacle save_start(Call *call, const KernelDetails *kernel, Saved *launch)
{
    const Build *build = kernel->build ? &record->builds[kernel->build - 1] : 0;
    if (!build || !build->source || build->source > COUNT(record->sources) || !record->sources[build->source - 1].text.size)
        return OBSTACLE_NO_SOURCE;
    Obstacle obstacle = describe_arguments(call, kernel, launch);
    if (obstacle) return obstacle;
    /* Work that waits for a user event may never end before the launch has returned. */
    if (call->process->open_user_events > 0 || !has_ended_in_time(call)) return OBSTACLE_WAITING;
    launch->number = ADD(record->saved_launches, 1);
    launch->job = build->job;
    launch->device = subject(call)->device;
    copy_text(launch->name, sizeof launch->name, kernel->name);
    describe_range(call, launch);
    for (word i = 0; i < launch->argument_count; i++) {
        const SavedArgument *value = &launch->arguments[i];
        if (!value->kind && value->has_bytes && !write_part(launch, i, ".before", kernel->values.bytes + i * LARGEST_VALUE, value->size))
            return OBSTACLE_UNREADABLE;
    }
    return save_memory(call, launch) && write_launch(launch) ? OBSTACLE_NONE : OBSTACLE_UNREADABLE;
}

static void consider(Call *call, KernelDetails *kernel)
{
    Variant *variant = variant_of(kernel);
    word turn = variant ? ADD(variant->launches, 1) : 0;
    if (!turn || !is_its_turn(turn)) return;
    Block block = new_block(sizeof(Saved));
    if (!block.bytes) return;
    Saved *launch = (Saved *)block.bytes;
    launch->turn = turn;
    variant->obstacle = save_start(call, kernel, launch);
    if (variant->obstacle) {
        free_block(block);
        return;
    }
    ADD(variant->saved, 1);
    call->saved = launch;
}

static void before(Call *call)
{
    call->saved = 0;
    if (!is_saving() || call->row->role != ROLE_LAUNCH || call->misuse) return;
    Object *kernel = living(object_argument(call, PARAMETER_kernel));
    if (kernel && subject(call)) consider(call, kernel->kernel);
}

static void note_writes(const Call *call)
{
    Role role = call->row->role;
    for (int i = 0; i < call->row->count && role == ROLE_OTHER; i++)
        if (call->objects[i] && call->objects[i]->kind == BUFFER) call->objects[i]->memory.is_unwritten = 0;
    const Object *kernel = role == ROLE_LAUNCH ? object_argument(call, PARAMETER_kernel) : 0;
    for (word i = 0; kernel && i < tracked_arguments(kernel->kernel); i++) {
        Object *given = kernel->kernel->arguments[i].object;
        if (given && given->kind == BUFFER) given->memory.is_unwritten = 0;
    }
}

/* Another thread may then have changed the launch's memory. */
static int has_other_work_begun(const Call *call) { return record->time != call->time; }

static void after(Call *call)
{
    if (!is_saving()) return;
    note_writes(call);
    Saved *launch = call->saved;
    if (!launch) return;
    if (call->has_failed)
        launch->dimensions = 0; /* it did not run */
    else
        launch->status = (int)REAL(call->driver, clFinish, argument(call, PARAMETER_command_queue));
    launch->has_ended = 1;
    launch->has_result = !call->has_failed && !launch->status && save_memory(call, launch) && !has_other_work_begun(call);
    write_launch(launch);
    free_block((Block){(char *)launch, sizeof *launch});
}

const Observer saving_observer = {before, after};

/* Notes each build with its source. It gets an entry before it starts, as it may never return. */
#include "recorder.h"

enum { LONGEST_LOG = 16 << 10 };

/* The first device that it is for. */
static const Object *build_device(Call *call)
{
    const word *devices = (const word *)argument(call, PARAMETER_device_list);
    const Object *named = devices && argument(call, PARAMETER_num_devices) ? device_if_known(call->driver, devices[0]) : 0;
    return named ? named : subject(call);
}

/* 0 unless it is known to be alive. */
static word given_program(const Call *call)
{
    const Object *program = living(object_argument(call, PARAMETER_program));
    return program ? program->handle : 0;
}

static word keep_source(Call *call, int is_needed)
{
    Block source = ask_text(call->driver, clGetProgramInfo, given_program(call), 0, CL_PROGRAM_SOURCE);
    call->source_key = length(source.bytes) ? mix_text(0, source.bytes) : 0;
    int is_new;
    Source *entry = call->source_key ? FIND(sources, call->source_key, &is_new) : 0;
    if (entry && !entry->text.size) {
        if (is_needed || has_room_for_source(source.size))
            entry->text = keep_text(source.bytes);
        else
            ADD(record->lost, 1);
        publish(&entry->entry);
    }
    free_block(source);
    return NUMBER(sources, entry);
}

static Span keep_log(Call *call, const Object *device)
{
    word program = call->id == clLinkProgram ? call->result : given_program(call);
    Block log = ask_text(call->driver, clGetProgramBuildInfo, device ? program : 0, device ? device->device_handle : 0, CL_PROGRAM_BUILD_LOG);
    if (log.bytes && log.size > LONGEST_LOG) log.bytes[LONGEST_LOG] = 0;
    Span kept = call->status || has_room_for_source(log.size) ? keep_text(log.bytes) : (Span){0, 0};
    free_block(log);
    return kept;
}

static void describe(Call *call, Build *entry, word source)
{
    const Object *device = build_device(call);
    Block folder = new_block(PATH_SIZE);
    if (folder.bytes) read_working_folder(folder.bytes, folder.size);
    if (device_entry(device)) device_entry(device)->is_opened = 1;
    entry->job = call->build_job;
    entry->device = device ? device->device : 0;
    entry->source = source;
    entry->source_key = call->source_key;
    entry->options = keep_text((const char *)argument(call, PARAMETER_options));
    entry->folder = keep_text(folder.bytes);
    free_block(folder);
}

static Block header_text(Call *call, word index)
{
    const word *headers = (const word *)argument(call, PARAMETER_input_headers);
    const Object *header = headers ? living(find_object(TYPE_PROGRAM, headers[index])) : 0;
    return ask_text(call->driver, clGetProgramInfo, header ? header->handle : 0, 0, CL_PROGRAM_SOURCE);
}

/* With other headers, the same source is another job. */
static void keep_headers(Call *call)
{
    const char *const *names = (const char *const *)argument(call, PARAMETER_header_include_names);
    word count = names ? argument(call, PARAMETER_num_input_headers) : 0;
    for (word i = 0; i < count; i++) {
        Block text = header_text(call, i);
        call->build_job = mix_text(mix_text(call->build_job, names[i]), text.bytes);
        free_block(text);
    }
    for (word i = 0; i < count; i++) {
        int is_new;
        Header *entry = FIND(headers, mix(call->build_job, i), &is_new);
        if (!entry || !is_new) continue;
        Block text = header_text(call, i);
        entry->job = call->build_job;
        entry->name = keep_text(names[i]);
        entry->text = keep_text(text.bytes);
        publish(&entry->entry);
        free_block(text);
    }
}

/* A link of one part has the source of that part. */
static void tie_to_program(Call *call, word build)
{
    const word *parts = (const word *)argument(call, PARAMETER_input_programs);
    const Object *part = parts && argument(call, PARAMETER_num_input_programs) == 1 ? find_object(TYPE_PROGRAM, parts[0]) : 0;
    Object *program = parts ? find_object(TYPE_PROGRAM, call->result) : object_argument(call, PARAMETER_program);
    if (program) program->program.build = !parts ? build : part ? part->program.build : 0;
}

/* For a rerun that the user has asked for. Otherwise no argument is ever changed. */
static void switch_optimiser_off(Call *call)
{
    static const char option[] = " -cl-opt-disable";
    word *options = &call->values[call->row->places[PARAMETER_options] - 1];
    call->changed_options = new_block(length((const char *)*options) + sizeof option);
    if (!call->changed_options.bytes) return;
    append_text(append_text(call->changed_options.bytes, (const char *)*options), option);
    *options = (word)call->changed_options.bytes;
}

static void before(Call *call)
{
    if (call->row->role != ROLE_BUILD) return;
    call->changed_options = (Block){0, 0};
    if (record->switches_optimiser_off && call->id != clLinkProgram) switch_optimiser_off(call);
    const Object *device = build_device(call);
    call->source = keep_source(call, 0);
    call->build_job = mix_text(mix(mix(call->id, call->source_key), device ? device->device : 0), (const char *)argument(call, PARAMETER_options));
    keep_headers(call);
    int is_new;
    Build *entry = FIND(builds, call->build_job, &is_new);
    if (!entry) return;
    entry->entry.time = tick();
    if (!is_new) return;
    describe(call, entry, call->source);
    publish(&entry->entry);
}

static void after(Call *call)
{
    if (call->row->role != ROLE_BUILD) return;
    int is_new;
    word key = mix(call->build_job, (word)call->status + 1);
    Build *entry = call->status ? FIND(failed_builds, key, &is_new) : FIND(builds, key, &is_new);
    if (entry) {
        entry->entry.time = tick();
        entry->pid = call->process->pid;
        ADD(entry->nanoseconds, nanoseconds() - call->began);
    }
    if (entry && is_new) {
        describe(call, entry, call->status ? keep_source(call, 1) : call->source);
        entry->has_ended = 1;
        entry->status = call->status;
        entry->log = keep_log(call, build_device(call));
        publish(&entry->entry);
    }
    if (!call->status) tie_to_program(call, NUMBER(builds, entry));
    free_block(call->changed_options);
}

const Observer build_observer = {before, after};

/* Follows processes and threads through forks and execs. */
#include <string.h>

#include "jitfiles/file_names.h"
#include "resolve/evidence.h"

/* Starts an address space, in place of any other with its pid. */
static uint32_t add_process(struct recording *recording, struct profile_process process)
{
    struct profile *profile = &recording->profile;
    uint32_t id = (uint32_t)profile->processes.count;
    uint64_t replaced = number_map_set(&recording->latest_processes, process.pid, id + 1);
    bool pid_had_marker = replaced && recording->states.items[replaced - 1].pid_had_marker;
    if (replaced)
        recording->states.items[replaced - 1].replaced = true;
    process.name = intern(&profile->strings, process.name);
    *vec_push(&profile->processes) = process;
    struct process_state state = {.generation = ++recording->generations,
                                  .runtime = runtime_recognise(process.name),
                                  .pid_had_marker = pid_had_marker};
    if (process.parent != PROFILE_NONE) {
        const struct process_state *parent = &recording->states.items[process.parent];
        state.runtime = parent->runtime;
        state.has_mappings = parent->has_mappings;
        state.has_library = parent->has_library;
    }
    *vec_push(&recording->states) = state;
    return id;
}

uint32_t recording_process(struct recording *recording, uint32_t pid)
{
    uint64_t latest = number_map_get(&recording->latest_processes, pid);
    if (latest)
        return (uint32_t)(latest - 1);
    return add_process(recording, (struct profile_process){.pid = pid,
                                                           .parent = PROFILE_NONE,
                                                           .name = pid ? "[unknown]" : "[idle]"});
}

static uint32_t thread_of(struct recording *recording, uint32_t process, uint32_t tid)
{
    struct profile *profile = &recording->profile;
    uint64_t hash = hash_word(process, tid);
    struct index_probe probe = index_probe(&recording->thread_index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id))
        if (profile->threads.items[id].tid == tid && profile->threads.items[id].process == process)
            return id;
    id = (uint32_t)profile->threads.count;
    if (id == recording->options.max_threads) {
        recording->too_large = true;
        return 0;
    }
    *vec_push(&profile->threads) =
        (struct profile_thread){tid, process, profile->processes.items[process].name};
    index_add(&recording->thread_index, hash, id);
    return id;
}

static void name_thread(struct recording *recording, uint32_t process, uint32_t tid,
                        const char *name)
{
    uint32_t thread = thread_of(recording, process, tid);
    recording->profile.threads.items[thread].name = name;
    if (recording->profile.processes.items[process].pid == tid)
        recording->profile.processes.items[process].name = name;
}

static uint32_t play_fork(struct recording *recording, const struct perfdata_change *change)
{
    uint32_t process = recording_process(recording, change->parent_pid);
    uint32_t creator = thread_of(recording, process, change->parent_tid);
    const char *name = recording->profile.threads.items[creator].name;
    if (change->pid != change->parent_pid)
        process = add_process(recording, (struct profile_process){.pid = change->pid,
                                                                  .parent = process,
                                                                  .name = name,
                                                                  .start_time = change->time});
    name_thread(recording, process, change->tid, name);
    return process;
}

static void add_marker(struct recording *recording, struct process_state *state,
                       const struct perfdata_change *change, size_t length)
{
    const char *path = intern_n(&recording->profile.strings, change->name, length);
    /* Protecting or remapping a marker repeats it. */
    if (state->markers.count && state->markers.items[state->markers.count - 1].path == path)
        return;
    state->pid_had_marker = true;
    *vec_push(&state->markers) = (struct marker){path, change->inode, change->time};
}

static void note_mapping(struct recording *recording, uint32_t process,
                         const struct perfdata_change *change)
{
    static const char deleted[] = ".dump (deleted)";
    struct process_state *state = &recording->states.items[process];
    const char *name = change->name, *gone = strstr(name, deleted);
    size_t length = gone ? (size_t)(gone - name) + strlen(".dump") : strlen(name);
    if (path_dump_pid(gone ? intern_n(&recording->profile.strings, name, length) : name)) {
        add_marker(recording, state, change, length);
        return;
    }
    state->has_mappings = true;
    if (mapping_name_is_anonymous(name)) {
        state->has_anonymous_code = true;
        return;
    }
    const struct runtime *runtime = runtime_recognise(name);
    state->has_library |= runtime == runtime_library();
    state->runtime = runtime_prefer(state->runtime, runtime);
    if (!state->searched)
        *vec_push(&state->file_mappings) =
            (struct offline_mapping){name, change->start, change->length, change->offset};
}

static void play_change(struct recording *recording, struct queued_change *queued)
{
    const struct perfdata_change *change = &queued->change;
    if (change->kernel) {
        if (strncmp(change->name, "[kernel.kallsyms", 16) == 0)
            recording->kernel_mapping = *change;
        return;
    }
    if (change->type == PERFDATA_FORK)
        queued->process = play_fork(recording, change);
    else if (change->type == PERFDATA_EXEC)
        queued->process = add_process(recording, (struct profile_process){
                                                     .pid = change->pid,
                                                     .parent = PROFILE_NONE,
                                                     .name = change->name,
                                                     .start_time = change->time,
                                                 });
    else
        queued->process = recording_process(recording, change->pid);

    if (change->type == PERFDATA_MAP)
        note_mapping(recording, queued->process, change);
    else if (change->type != PERFDATA_FORK)
        name_thread(recording, queued->process, change->tid,
                    intern(&recording->profile.strings, change->name));
}

static void want(struct recording *recording, uint32_t process)
{
    for (; process != PROFILE_NONE && !recording->states.items[process].wanted;
         process = recording->profile.processes.items[process].parent)
        recording->states.items[process].wanted = true;
}

static void play_sample(struct recording *recording, struct queued_sample *sample)
{
    struct profile *profile = &recording->profile;
    struct chain *chain = &recording->queue.chains.items[sample->chain];
    if (chain->thread == PROFILE_NONE ||
        recording->states.items[profile->threads.items[chain->thread].process].replaced) {
        uint32_t process = recording_process(recording, chain->pid);
        chain->thread = thread_of(recording, process, chain->tid);
        if (recording_ids_select(&recording->options.pids, chain->pid))
            want(recording, process);
    }
    sample->thread = chain->thread;
    profile->events.items[chain->event].samples++;
    if (!profile->start_time || sample->time < profile->start_time)
        profile->start_time = sample->time;
    if (sample->time > profile->end_time)
        profile->end_time = sample->time;
}

void recording_play_tasks(struct recording *recording)
{
    struct queue *queue = &recording->queue;
    size_t next = 0;
    for (size_t i = 0; i < queue->samples.count; i++) {
        struct queued_sample *sample = &queue->samples.items[i];
        while (next < queue->changes.count &&
               queue->changes.items[next].change.time <= sample->time)
            play_change(recording, &queue->changes.items[next++]);
        queue_prefetch(queue, i);
        play_sample(recording, sample);
    }
    while (next < queue->changes.count)
        play_change(recording, &queue->changes.items[next++]);
}

#include "resolve/processes.h"

#include <stdlib.h>
#include <string.h>

#include "jitfiles/file_names.h"
#include "model/mappings.h"

enum {
    KERNEL_NAME_LENGTH = 15
};

enum thread_state {
    THREAD_NEW,
    THREAD_SAMPLED,
    THREAD_RENAMED
};

/* Starts an address space, in place of any other with its pid. */
static uint32_t add_process(struct processes *processes, struct profile_process process)
{
    struct profile *profile = processes->profile;
    uint32_t id = (uint32_t)profile->processes.count;
    uint64_t replaced = number_map_set(&processes->latest, process.pid, id + 1);
    bool pid_had_marker = replaced && processes->facts.items[replaced - 1].pid_had_marker;
    if (replaced)
        processes->facts.items[replaced - 1].replaced = true;
    process.name = intern(&profile->strings, process.name);
    process.runtime = process.parent == PROFILE_NONE
                          ? runtime_recognise(process.name)
                          : profile->processes.items[process.parent].runtime;
    *vec_push(&profile->processes) = process;
    struct process_facts facts = {.pid_had_marker = pid_had_marker};
    if (process.parent != PROFILE_NONE) {
        const struct process_facts *parent = &processes->facts.items[process.parent];
        facts.has_mappings = parent->has_mappings;
        facts.has_library = parent->has_library;
    }
    *vec_push(&processes->facts) = facts;
    return id;
}

uint32_t processes_find(struct processes *processes, uint32_t pid)
{
    uint64_t latest = number_map_get(&processes->latest, pid);
    if (latest)
        return (uint32_t)(latest - 1);
    return add_process(processes, (struct profile_process){.pid = pid,
                                                           .parent = PROFILE_NONE,
                                                           .name = pid ? "[unknown]" : "[idle]"});
}

static uint64_t thread_key(uint32_t process, uint32_t tid)
{
    return (uint64_t)process << 32 | tid;
}

/* Replaces any other with its tid. */
static uint32_t add_thread(struct processes *processes, struct profile_thread thread)
{
    struct profile *profile = processes->profile;
    if (profile->threads.count == processes->options->max_threads) {
        processes->too_many_threads = true;
        return 0;
    }
    *vec_push(&profile->threads) = thread;
    *vec_push(&processes->thread_states) = THREAD_NEW;
    number_map_set(&processes->threads, thread_key(thread.process, thread.tid),
                   profile->threads.count);
    return (uint32_t)profile->threads.count - 1;
}

static uint32_t thread_of(struct processes *processes, uint32_t process, uint32_t tid)
{
    uint64_t known = number_map_get(&processes->threads, thread_key(process, tid));
    const char *name = processes->profile->processes.items[process].name;
    return known ? (uint32_t)(known - 1)
                 : add_thread(processes, (struct profile_thread){tid, process, name});
}

/* The kernel keeps only the start of a name, and a runtime's reader gives all of it a little later.
 */
static bool is_same_name(const char *old, const char *new)
{
    size_t length = strnlen(old, KERNEL_NAME_LENGTH + 1);
    return strcmp(old, "[unknown]") == 0 || strcmp(old, new) == 0 ||
           (length == KERNEL_NAME_LENGTH && strncmp(old, new, length) == 0);
}

/* Samples keep the name that their thread had then. */
static void name_thread(struct processes *processes, uint32_t process, uint32_t tid,
                        const char *name)
{
    struct profile *profile = processes->profile;
    uint32_t thread = thread_of(processes, process, tid);
    if (processes->thread_states.items[thread] == THREAD_SAMPLED &&
        !is_same_name(profile->threads.items[thread].name, name)) {
        processes->thread_states.items[thread] = THREAD_RENAMED;
        thread = add_thread(processes, profile->threads.items[thread]);
    }
    profile->threads.items[thread].name = name;
    if (profile->processes.items[process].pid == tid)
        profile->processes.items[process].name = name;
}

static uint32_t follow_fork(struct processes *processes, const struct perfdata_change *change)
{
    uint32_t process = processes_find(processes, change->parent_pid);
    uint32_t creator = thread_of(processes, process, change->parent_tid);
    const char *name = processes->profile->threads.items[creator].name;
    if (change->pid != change->parent_pid)
        process = add_process(processes, (struct profile_process){.pid = change->pid,
                                                                  .parent = process,
                                                                  .name = name,
                                                                  .start_time = change->time});
    name_thread(processes, process, change->tid, name);
    return process;
}

static void add_marker(struct processes *processes, struct process_facts *facts,
                       const struct perfdata_change *change, size_t length)
{
    const char *path = intern_n(&processes->profile->strings, change->name, length);
    /* Protecting or remapping a marker repeats it. */
    if (facts->markers.count && facts->markers.items[facts->markers.count - 1].path == path)
        return;
    facts->pid_had_marker = true;
    *vec_push(&facts->markers) = (struct marker){path, change->inode, change->time};
}

static void note_mapping(struct processes *processes, uint32_t process,
                         const struct perfdata_change *change)
{
    static const char deleted[] = ".dump (deleted)";
    struct process_facts *facts = &processes->facts.items[process];
    const char *name = change->name, *gone = strstr(name, deleted);
    size_t length = gone ? (size_t)(gone - name) + strlen(".dump") : strlen(name);
    if (path_dump_pid(gone ? intern_n(&processes->profile->strings, name, length) : name)) {
        add_marker(processes, facts, change, length);
        return;
    }
    facts->has_mappings = true;
    if (mapping_name_is_anonymous(name)) {
        facts->has_anonymous_code = true;
        return;
    }
    const struct runtime *runtime = runtime_recognise(name);
    facts->has_library |= runtime == runtime_library();
    struct profile_process *owner = &processes->profile->processes.items[process];
    owner->runtime = runtime_prefer(owner->runtime, runtime);
    *vec_push(&facts->file_mappings) =
        (struct offline_mapping){name, change->start, change->length, change->offset};
}

static void extend_run(struct processes *processes, uint64_t time)
{
    if (time && (!processes->first_time || time < processes->first_time))
        processes->first_time = time;
    if (time > processes->first_time + processes->profile->run_length)
        processes->profile->run_length = time - processes->first_time;
}

static void follow_change(struct processes *processes, struct queued_change *queued)
{
    const struct perfdata_change *change = &queued->change;
    if (change->type != PERFDATA_FORK) /* each period repeats the forks of its processes */
        extend_run(processes, change->time);
    if (change->kernel) {
        if (strncmp(change->name, "[kernel.kallsyms", 16) == 0)
            processes->kernel_mapping = *change;
        return;
    }
    if (change->type == PERFDATA_FORK)
        queued->process = follow_fork(processes, change);
    else if (change->type == PERFDATA_EXEC)
        queued->process = add_process(processes, (struct profile_process){
                                                     .pid = change->pid,
                                                     .parent = PROFILE_NONE,
                                                     .name = change->name,
                                                     .start_time = change->time,
                                                 });
    else
        queued->process = processes_find(processes, change->pid);

    if (change->type == PERFDATA_MAP)
        note_mapping(processes, queued->process, change);
    else if (change->type != PERFDATA_FORK)
        name_thread(processes, queued->process, change->tid,
                    intern(&processes->profile->strings, change->name));
}

static void want(struct processes *processes, uint32_t process)
{
    for (; process != PROFILE_NONE && !processes->facts.items[process].wanted;
         process = processes->profile->processes.items[process].parent)
        processes->facts.items[process].wanted = true;
}

static void follow_sample(struct processes *processes, struct queue *queue,
                          struct queued_sample *sample)
{
    struct profile *profile = processes->profile;
    struct chain *chain = &queue->chains.items[sample->chain];
    if (chain->thread == PROFILE_NONE ||
        processes->thread_states.items[chain->thread] == THREAD_RENAMED ||
        processes->facts.items[profile->threads.items[chain->thread].process].replaced) {
        uint32_t process = processes_find(processes, chain->pid);
        chain->thread = thread_of(processes, process, chain->tid);
        processes->thread_states.items[chain->thread] = THREAD_SAMPLED;
        if (recording_ids_select(&processes->options->pids, chain->pid))
            want(processes, process);
    }
    sample->thread = chain->thread;
    extend_run(processes, sample->time);
    profile->events.items[chain->event].samples++;
    if (!profile->start_time || sample->time < profile->start_time)
        profile->start_time = sample->time;
    if (sample->time > profile->end_time)
        profile->end_time = sample->time;
}

void processes_follow(struct processes *processes, struct queue *queue)
{
    size_t next = 0;
    for (size_t i = 0; i < queue->samples.count; i++) {
        struct queued_sample *sample = &queue->samples.items[i];
        while (next < queue->changes.count &&
               queue->changes.items[next].change.time <= sample->time)
            follow_change(processes, &queue->changes.items[next++]);
        follow_sample(processes, queue, sample);
    }
    while (next < queue->changes.count)
        follow_change(processes, &queue->changes.items[next++]);
}

void processes_free(struct processes *processes)
{
    for (size_t i = 0; i < processes->facts.count; i++) {
        free(processes->facts.items[i].markers.items);
        free(processes->facts.items[i].file_mappings.items);
    }
    free(processes->facts.items);
    number_map_free(&processes->latest);
    number_map_free(&processes->threads);
    free(processes->thread_states.items);
}

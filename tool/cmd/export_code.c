#include "cmd/export_code.h"

#include <stdlib.h>
#include <string.h>

#include "base/archive.h"
#include "base/message.h"
#include "jitfiles/jitdump.h"
#include "jitfiles/perfmap.h"
#include "perfdata/reader.h"

enum file_type {
    OTHER_FILE,
    JITDUMP_FILE,
    MAP_FILE
};

static enum file_type type_of(const char *path)
{
    struct input *input = input_open(path, "file", INPUT_QUIET);
    enum file_type type = OTHER_FILE;
    if (input && jitdump_recognise(input))
        type = JITDUMP_FILE;
    else if (input && !perfdata_recognise(input) && perfmap_recognise(input))
        type = MAP_FILE;
    input_close(input);
    return type;
}

bool export_code_is_file(const char *path)
{
    return !archive_recognise(path) && type_of(path) != OTHER_FILE;
}

struct code_table *export_code_of_file(const char *path)
{
    struct code_table *table = code_table_new();
    if (type_of(path) == JITDUMP_FILE ? jitdump_read(table, path, NULL, NULL)
                                      : perfmap_read(table, path, NULL))
        return table;
    code_table_free(table);
    return NULL;
}

/* Adds what happened to a process's own code up to a time, which is on the samples' clock. Events
 * are renumbered from `*order`, since processes may have different clocks. */
static void copy_code(struct code_table *table, const struct profile_process *process,
                      uint64_t until, uint64_t *order)
{
    size_t count = code_table_count(process->code);
    for (size_t i = 0; i < count; i++) {
        const struct code *code = code_table_at(process->code, i);
        uint32_t timeless = code->flags & (CODE_FROM_MAP | CODE_FROM_IMAGE);
        if (timeless)
            code_table_map_line(table, code->start, code->length, code->name, strlen(code->name),
                                timeless);
    }
    const struct code_event *events = code_table_events(process->code, &count);
    for (const struct code_event *event = events; count > 0; event++, count--) {
        if (event->time - (uint64_t)process->clock_offset > until)
            continue;
        if (event->code)
            code_table_load(table, ++*order, event->start, event->length, event->code->name,
                            strlen(event->code->name));
        else
            code_table_unload(table, ++*order, event->start, event->length);
    }
}

static struct code_table *code_with_ancestors(const struct profile *profile, uint32_t id)
{
    const struct profile_process *processes = profile->processes.items;
    VEC(uint32_t) line = {0}; /* the process, its parent, and so on */
    for (; id != PROFILE_NONE && line.count < profile->processes.count; id = processes[id].parent)
        *vec_push(&line) = id;
    struct code_table *table = code_table_new();
    uint64_t order = 0;
    for (size_t i = line.count; i-- > 0;) {
        uint64_t until = i > 0 ? processes[line.items[i - 1]].start_time : UINT64_MAX;
        if (processes[line.items[i]].code)
            copy_code(table, &processes[line.items[i]], until, &order);
    }
    free(line.items);
    return table;
}

/* For each process, 0 if it is no candidate; otherwise more for more samples in JIT code. */
static uint64_t *score_processes(const struct profile *profile, const struct recording_ids *pids)
{
    uint64_t *scores = xcalloc(profile->processes.count, sizeof *scores);
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        scores[i] = recording_ids_select(pids, process->pid) && process->code &&
                    code_table_count(process->code) > 0;
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        uint32_t stack = sample->stack;
        while (stack != PROFILE_NONE && !profile_stack_frame(profile, stack)->code)
            stack = profile->stacks.items[stack].caller;
        scores[profile->threads.items[sample->thread].process] += stack != PROFILE_NONE;
    }
    return scores;
}

struct code_table *export_code_of_recording(struct recording *recording,
                                            const struct recording_ids *pids)
{
    const struct profile *profile = recording_profile(recording);
    uint64_t *scores = score_processes(profile, pids);
    uint32_t best = 0, candidates = 0;
    for (uint32_t i = 0; i < profile->processes.count; i++) {
        candidates += scores[i] > 0;
        best = scores[i] > scores[best] ? i : best;
    }
    free(scores);
    if (candidates == 0) {
        message_fail("%s: no %sprocess has JIT code to put in a map; `jitscope report` says why",
                     recording_path(recording), pids->count > 0 ? "chosen " : "");
        return NULL;
    }
    if (candidates > 1)
        message_note("%u processes have JIT code, and this is the map of pid %u; choose another "
                     "with --pid",
                     candidates, profile->processes.items[best].pid);
    return code_with_ancestors(profile, best);
}

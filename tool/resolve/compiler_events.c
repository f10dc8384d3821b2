#include "resolve/compiler_events.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "source/url.h"

enum {
    MOST_NAMESAKES = 4096 /* that are looked at for one event */
};

/* A module's file is named by a URL. */
static const char *keep_file(struct profile *profile, const char *file)
{
    char *path = url_to_path(file);
    return path ? intern_take(&profile->strings, path) : intern(&profile->strings, file);
}

void compiler_events_add(struct profile *profile, uint32_t process, struct compiler_event event)
{
    event.process = process;
    event.function = PROFILE_NONE;
    event.name = intern(&profile->strings, event.name);
    event.tier = intern(&profile->strings, event.tier);
    event.reason = intern(&profile->strings, event.reason);
    event.file = keep_file(profile, event.file);
    event.function_file = keep_file(profile, event.function_file);
    *vec_push(&profile->compiler_events) = event;
}

/* ---- Functions ---- */

static uint64_t hash_place(const char *name, uint32_t line)
{
    return hash_word((uintptr_t)name, line);
}

/* Each JIT function is in it by its name and line, and by its name and 0. */
static struct index index_functions(const struct profile *profile)
{
    struct index index = {0};
    for (uint32_t i = 0; i < profile->functions.count; i++) {
        const struct profile_function *function = &profile->functions.items[i];
        if (function->kind != FRAME_JIT)
            continue;
        if (function->line)
            index_add(&index, hash_place(function->name, function->line), i);
        struct index_probe probe = index_probe(&index, hash_place(function->name, 0));
        size_t namesakes = 0;
        for (uint32_t id; namesakes < 2 && index_next(&probe, &id);)
            namesakes += profile->functions.items[id].name == function->name;
        if (namesakes < 2) /* two are enough to show that the name alone will not do */
            index_add(&index, hash_place(function->name, 0), i);
    }
    return index;
}

static bool may_be(const struct profile_function *function, const struct compiler_event *event)
{
    if (*event->function_file && function->file != event->function_file)
        return false;
    return !event->function_line ||
           (function->line == event->function_line && function->column == event->function_column);
}

/* An event that does not say where its function is defined gets one only if the name is unique. */
static uint32_t find_function(const struct profile *profile, const struct index *index,
                              const struct compiler_event *event)
{
    struct index_probe probe = index_probe(index, hash_place(event->name, event->function_line));
    uint32_t found = PROFILE_NONE;
    size_t namesakes = 0;
    for (uint32_t id; namesakes < MOST_NAMESAKES && index_next(&probe, &id);) {
        const struct profile_function *function = &profile->functions.items[id];
        namesakes += function->name == event->name;
        if (function->name == event->name && may_be(function, event))
            found = id;
    }
    return event->function_line || namesakes == 1 ? found : PROFILE_NONE;
}

/* ---- Filters ---- */

static bool is_of_thread(const struct profile *profile, const struct compiler_event *event,
                         const char *name)
{
    for (size_t i = 0; i < profile->threads.count; i++)
        if (profile->threads.items[i].tid == event->tid &&
            strcmp(profile->threads.items[i].name, name) == 0)
            return true;
    return false;
}

static bool is_kept(const struct profile *profile, const struct recording_options *options,
                    const struct compiler_event *event)
{
    const struct profile_process *process = &profile->processes.items[event->process];
    uint64_t elapsed = event->time - number_min(event->time, profile->start_time);
    /* A child inherits its parent's ring of events. */
    if (event->time < process->start_time && process->clock_offset == 0)
        return false;
    if (elapsed < options->from || (options->until && elapsed >= options->until))
        return false;
    if (event->tid &&
        (!recording_ids_select(&options->tids, event->tid) ||
         (options->thread_name && !is_of_thread(profile, event, options->thread_name))))
        return false;
    return recording_ids_select(&options->pids, process->pid);
}

static int earliest_first(const void *left, const void *right)
{
    const struct compiler_event *a = left, *b = right;
    if (a->time != b->time)
        return number_compare(a->time, b->time);
    return a->kind != b->kind ? number_compare(a->kind, b->kind) : strcmp(a->name, b->name);
}

void compiler_events_resolve(struct profile *profile, const struct recording_options *options)
{
    if (profile->compiler_events.count == 0)
        return;
    struct compiler_event *events = profile->compiler_events.items;
    struct index functions = index_functions(profile);
    size_t kept = 0;
    for (size_t i = 0; i < profile->compiler_events.count; i++) {
        struct compiler_event event = events[i];
        event.time -= (uint64_t)profile->processes.items[event.process].clock_offset;
        event.function = find_function(profile, &functions, &event);
        if (is_kept(profile, options, &event))
            events[kept++] = event;
    }
    profile->compiler_events.count = kept;
    qsort(events, kept, sizeof *events, earliest_first);
    index_free(&functions);
}

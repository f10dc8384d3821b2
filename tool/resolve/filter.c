#include "resolve/filter.h"

#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "model/code.h"

/* Builtins and stubs work for their caller. So does an interpreter, but only if the function that
 * it runs has a frame: else the next one is some compiled function further out. */
static uint32_t nearest_jit_frame(const struct profile *profile, uint32_t stack)
{
    uint32_t interpreter = PROFILE_NONE;
    for (uint32_t at = stack; at != PROFILE_NONE; at = profile->stacks.items[at].caller) {
        const struct profile_symbol *symbol = profile_stack_symbol(profile, at);
        if (symbol->kind != FRAME_JIT || symbol->role == ROLE_HELPER)
            continue;
        if (symbol->role == ROLE_INTERPRETER) {
            interpreter = interpreter == PROFILE_NONE ? at : interpreter;
            continue;
        }
        bool is_run = interpreter == PROFILE_NONE ||
                      code_address_is_made_up(profile_stack_frame(profile, at)->address) ||
                      symbol->tier == profile_stack_symbol(profile, interpreter)->tier;
        return is_run ? at : interpreter;
    }
    return interpreter == PROFILE_NONE ? stack : interpreter;
}

bool filter_event_matches(const char *name, const char *wanted)
{
    size_t length = strlen(wanted);
    return strncmp(name, wanted, length) == 0 && strchr(":/", name[length]);
}

uint32_t filter_stack(const struct recording_options *options, const struct profile *profile,
                      uint32_t stack)
{
    return options->credit_jit ? nearest_jit_frame(profile, stack) : stack;
}

bool filter_keeps(const struct recording_options *options, const struct profile *profile,
                  const struct profile_sample *sample)
{
    const struct profile_thread *thread = &profile->threads.items[sample->thread];
    uint64_t elapsed = sample->time - profile->start_time;
    if (elapsed < options->from || (options->until && elapsed >= options->until))
        return false;
    if (options->event &&
        !filter_event_matches(profile->events.items[sample->event].name, options->event))
        return false;
    if (options->thread_name && strcmp(options->thread_name, thread->name) != 0)
        return false;
    return recording_ids_select(&options->pids, profile->processes.items[thread->process].pid) &&
           recording_ids_select(&options->tids, thread->tid);
}

bool filter_check_event(const struct recording_options *options, const struct profile *profile,
                        const char *path)
{
    char *names = xstrdup("");
    bool found = !options->event;
    for (size_t i = 0; i < profile->events.count && !found; i++) {
        const char *name = profile->events.items[i].name;
        found = filter_event_matches(name, options->event);
        if (i > 0 && name == profile->events.items[i - 1].name) /* for another kind of core */
            continue;
        char *longer = xformat("%s%s%s", names, i ? ", " : "", name);
        free(names);
        names = longer;
    }
    if (!found)
        message_fail("%s has no event '%s'; it has %s", path, options->event, names);
    free(names);
    return found;
}

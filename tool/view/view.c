#include "view/view.h"

#include <stdlib.h>

#include "view/program.h"

static bool matches(const regex_t *pattern, const char *text)
{
    return text && regexec(pattern, text, 0, NULL, 0) == 0;
}

/* A flag for each symbol whose name, file or module matches. */
static bool *match_symbols(const struct profile *profile, const regex_t *pattern)
{
    bool *marks = xcalloc(profile->symbols.count, sizeof *marks);
    for (size_t i = 0; i < profile->symbols.count; i++) {
        const struct profile_symbol *symbol = &profile->symbols.items[i];
        const struct profile_function *function = &profile->functions.items[symbol->function];
        marks[i] = matches(pattern, function->name) || matches(pattern, function->file) ||
                   matches(pattern, function->module) || matches(pattern, symbol->name);
    }
    return marks;
}

/* Sets the flag of each sample that has a matching frame. */
static void mark_samples(const struct profile *profile, const regex_t *pattern, bool *samples)
{
    bool *symbols = match_symbols(profile, pattern);
    bool *stacks = xcalloc(profile->stacks.count, sizeof *stacks);
    for (uint32_t i = 0; i < profile->stacks.count; i++) {
        uint32_t caller = profile->stacks.items[i].caller;
        stacks[i] = symbols[profile_stack_frame(profile, i)->symbol] ||
                    (caller != PROFILE_NONE && stacks[caller]);
    }
    for (size_t i = 0; i < profile->samples.count; i++)
        samples[i] |= stacks[profile->samples.items[i].stack];
    free(stacks);
    free(symbols);
}

static void keep_marked(struct profile *profile, const bool *marks)
{
    size_t kept = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        if (marks[i])
            profile->samples.items[kept++] = profile->samples.items[i];
    profile->samples.count = kept;
}

/* As in pprof, a sample with no frame left is dropped. */
static void hide(struct profile *profile, const regex_t *pattern)
{
    bool *hidden = match_symbols(profile, pattern), *used = profile_used_stacks(profile);
    size_t count = profile->stacks.count, kept = 0;
    uint32_t *shown = xreallocarray(NULL, count, sizeof *shown);
    for (size_t i = 0; i < count; i++) {
        struct profile_stack stack = profile->stacks.items[i];
        shown[i] = stack.caller == PROFILE_NONE ? PROFILE_NONE : shown[stack.caller];
        if (used[i] && !hidden[profile->frames.items[stack.frame].symbol])
            shown[i] = profile_add_stack(profile, shown[i], stack.frame);
    }
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct profile_sample sample = profile->samples.items[i];
        sample.stack = shown[sample.stack];
        if (sample.stack != PROFILE_NONE)
            profile->samples.items[kept++] = sample;
    }
    profile->samples.count = kept;
    free(shown);
    free(used);
    free(hidden);
}

static bool is_program_where_read(const struct view_options *options)
{
    return options->frames == FRAMES_PROGRAM ||
           (options->frames == FRAMES_DEFAULT && options->for_people);
}

bool view_is_program(const struct profile *profile, const struct view_options *options)
{
    for (size_t i = 0; i < profile->processes.count; i++)
        if (profile->processes.items[i].is_read)
            return is_program_where_read(options);
    return options->frames == FRAMES_PROGRAM;
}

bool view_drops_kernel_frames(const struct view_options *options)
{
    return is_program_where_read(options) && !options->focus;
}

void view_apply(struct profile *profile, const struct view_options *options)
{
    /* The focus may be on a frame that the program's view takes out, or on one that it adds. */
    bool *focused = options->focus ? xcalloc(profile->samples.count, sizeof *focused) : NULL;
    if (focused)
        mark_samples(profile, options->focus, focused);
    if (view_is_program(profile, options)) {
        program_view(profile,
                     options->frames == FRAMES_PROGRAM ? PROGRAM_EVERYWHERE : PROGRAM_WHERE_READ);
        if (focused)
            mark_samples(profile, options->focus, focused);
    } else if (options->needs_activity) {
        program_view(profile, PROGRAM_NOWHERE);
    }
    if (focused)
        keep_marked(profile, focused);
    free(focused);
    if (options->hide)
        hide(profile, options->hide);
}

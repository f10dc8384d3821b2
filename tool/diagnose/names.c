#include "diagnose/names.h"

#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "base/text.h"

enum {
    MAX_JIT_LINES = 5,
    MAX_NATIVE_LINES = 3
};

/* Samples that share one explanation. */
struct group {
    enum cause cause;
    uint32_t subject; /* the symbol of a file with no names, or else the process */
    uint32_t frame;
    uint64_t count;
    char *text;
};

static bool is_native(enum cause cause)
{
    return cause == CAUSE_NATIVE || cause == CAUSE_KERNEL;
}

/* The process whose files were to name this one's code: itself, or one that it was forked from. */
static const struct process_files *files_owner(const struct diagnosis *diagnosis, uint32_t process)
{
    for (uint32_t at = process, level = 0; at != PROFILE_NONE && level <= MAX_ANCESTORS;
         at = diagnosis->evidence.profile->processes.items[at].parent, level++) {
        const struct process_files *files = side_files_of(diagnosis->evidence.files, at);
        if (files->used.count || files->missing_dump || files->stale_map)
            return files;
    }
    return side_files_of(diagnosis->evidence.files, process);
}

/* A runtime that has loaded one of our adapters needs no switch of its own, only an output. */
static char *remedy_for(const struct diagnosis *diagnosis, uint32_t process, bool has_files)
{
    bool needs_output = diagnosis->evidence.facts[process].has_library && !has_files;
    const struct runtime *runtime = diagnosis->evidence.profile->processes.items[process].runtime;
    if (!runtime || needs_output)
        runtime = runtime_library();
    return xformat("%s%s",
                   needs_output ? "it has loaded jitscope, so set JITSCOPE=jitdump"
                                : runtime->unnamed_remedy,
                   diagnosis_recorder_advice(diagnosis, runtime));
}

static char *describe_damaged(const char *dump)
{
    char *quoted = text_quote_path(dump);
    char *text =
        xformat("in JIT code with no name, because %s is damaged; `jitscope lint %s` tells "
                "where and why",
                dump, quoted);
    free(quoted);
    return text;
}

static char *describe_missing(const struct diagnosis *diagnosis, uint32_t process,
                              const char *remedy)
{
    const struct process_files *files = files_owner(diagnosis, process);
    const struct runtime *runtime = diagnosis->evidence.profile->processes.items[process].runtime;
    const char *name =
        runtime ? runtime->name : diagnosis->evidence.profile->processes.items[process].name;
    if (files->missing_dump)
        return xformat("in JIT code with no name, because %s is gone; put it in %s",
                       files->missing_dump, diagnosis_folder(diagnosis));
    if (files->unreadable_file)
        return xformat("in JIT code with no name, because %s could not be read (see above)",
                       files->unreadable_file);
    if (files->dumps.cut_off)
        return xformat("in JIT code with no name, because %s is cut off: the runtime had not "
                       "written out its newest records; let it exit normally, or %s",
                       files->dumps.cut_off, remedy);
    if (files->dumps.damaged)
        return describe_damaged(files->dumps.damaged);
    if (files->stale_map)
        return xformat(
            "in JIT code with no name: by its date, %s is a stale map of another process "
            "with the same pid; if it is the right one, copy it to %s, or else %s",
            files->stale_map, diagnosis_folder(diagnosis), remedy);
    if (files->used.count)
        return xformat("in JIT code that %s does not list; %s", files->used.items[0], remedy);
    return xformat("in JIT code with no name, because %s left no jitdump or perf map; %s", name,
                   remedy);
}

static char *describe_unreported(const struct diagnosis *diagnosis, uint32_t process)
{
    char *remedy = remedy_for(diagnosis, process, files_owner(diagnosis, process)->used.count);
    char *text = describe_missing(diagnosis, process, remedy);
    free(remedy);
    return text;
}

static char *describe_early(const struct diagnosis *diagnosis, uint32_t process)
{
    const struct process_files *files = side_files_of(diagnosis->evidence.files, process);
    const struct runtime *runtime = diagnosis->evidence.profile->processes.items[process].runtime;
    if (files->dumps.mistimed) {
        char *quoted = text_quote_path(diagnosis->evidence.source->path);
        char *text = xformat(
            "with no name, because the times in %s begin %.1f s after the last sample: it is "
            "from another run, or on another clock than CLOCK_MONOTONIC; `jitscope lint %s` "
            "tells more",
            files->dumps.mistimed, (double)files->dumps.mistiming / 1e9, quoted);
        free(quoted);
        return text;
    }
    if (files->dumps.clock_estimated)
        return xstrdup("in JIT code before it seems to be loaded, because the clocks differ; "
                       "record with 'perf record -k mono' or 'jitscope record'");
    const char *note = runtime ? runtime->late_note : NULL;
    return xformat("in JIT code that was reported only later; the runtime must report code, and "
                   "read the clock for it, before the code can run%s%s",
                   note ? ". " : "", note ? note : "");
}

static char *describe(const struct diagnosis *diagnosis, const struct group *group)
{
    const struct profile *profile = diagnosis->evidence.profile;
    const struct profile_frame *frame = &profile->frames.items[group->frame];
    const struct process_files *owner = files_owner(diagnosis, frame->process);
    uint32_t function = profile->symbols.items[frame->symbol].function;
    switch (group->cause) {
    case CAUSE_AMBIGUOUS:
        return xformat(
            "with an ambiguous name: %s gives several for the address and has no times, "
            "so the last is used; a jitdump has times, so have the runtime write one if it can%s",
            owner->map ? owner->map : "the perf map",
            diagnosis_recorder_advice(diagnosis, runtime_library()));
    case CAUSE_UNREPORTED:
        return describe_unreported(diagnosis, frame->process);
    case CAUSE_TOO_EARLY:
        return describe_early(diagnosis, frame->process);
    case CAUSE_UNLOADED:
        return xstrdup("in JIT code that had been unloaded; the runtime must report new code "
                       "before it runs, and remove old code only when no thread is in it");
    case CAUSE_UNMAPPED:
        if (profile->lost_samples)
            return xstrdup(
                "at addresses in no recorded mapping; its record may be among those lost, "
                "so sample less often (-F 250)");
        return xformat("at addresses in no recorded mapping; record from the program's start%s",
                       diagnosis_recorder_advice(diagnosis, runtime_library()));
    case CAUSE_NATIVE:
        return xformat("with no name in %s: %s", profile->functions.items[function].module,
                       native_problem(frame->image));
    case CAUSE_KERNEL:
        return xformat("with no name in the kernel: %s", native_problem(frame->image));
    default:
        return xstrdup("in a virtual machine or its hypervisor; record inside the guest");
    }
}

static int by_subject(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    if (a->cause != b->cause)
        return a->cause < b->cause ? -1 : 1;
    return (a->subject > b->subject) - (a->subject < b->subject);
}

static int by_text(const void *left, const void *right)
{
    return strcmp(((const struct group *)left)->text, ((const struct group *)right)->text);
}

static int by_count(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return a->count == b->count ? by_text(a, b) : a->count > b->count ? -1 : 1;
}

/* Sorts the groups, joins equal ones, and gives the number that is left. */
static size_t merge(struct group *groups, size_t count, int (*compare)(const void *, const void *))
{
    size_t kept = 0;
    qsort(groups, count, sizeof *groups, compare);
    for (size_t i = 0; i < count; i++) {
        if (kept && compare(&groups[kept - 1], &groups[i]) == 0) {
            groups[kept - 1].count += groups[i].count;
            free(groups[i].text);
        } else {
            groups[kept++] = groups[i];
        }
    }
    return kept;
}

static void tell_groups(const struct diagnosis *diagnosis, const struct group *groups, size_t count,
                        bool native)
{
    size_t lines = 0;
    uint64_t rest = 0;
    for (size_t i = 0; i < count; i++) {
        if (is_native(groups[i].cause) != native)
            continue;
        if (lines++ < (native ? MAX_NATIVE_LINES : MAX_JIT_LINES))
            diagnosis_tell(diagnosis, groups[i].count, groups[i].text);
        else
            rest += groups[i].count;
    }
    if (rest)
        diagnosis_tell(diagnosis, rest,
                       native ? "with no name in other files, shown in [brackets]; they need the "
                                "same builds on this machine, with their debug symbols"
                              : "with no name in other processes; --pid PID tells why for each");
}

/* An interpreter with its switch off has no unnamed samples, and none of the user's functions. */
static void tell_silent_runtime(const struct diagnosis *diagnosis, const uint64_t *frame_samples)
{
    const struct profile *profile = diagnosis->evidence.profile;
    const struct profile_process *first = NULL; /* with a known runtime */
    uint64_t count = 0;
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        const struct profile_process *own = &profile->processes.items[frame->process];
        enum frame_kind kind = profile->symbols.items[frame->symbol].kind;
        if (kind == FRAME_JIT || (kind == FRAME_UNKNOWN && frame_samples[i]))
            return;
        if (!first && own->runtime)
            first = own;
        count += first && own->runtime == first->runtime ? frame_samples[i] : 0;
    }
    if (!first || count <= profile->samples.count / 2 ||
        side_files_at(diagnosis->evidence.files, 0))
        return;
    char *remedy = remedy_for(diagnosis, (uint32_t)(first - profile->processes.items), false);
    message_note("%s reported no code, so only its native functions show; %s", first->runtime->name,
                 remedy);
    free(remedy);
}

/* Where a runtime cannot tell the line, its reader gave none, and left the reason with the code.
 * If the function is in doubt too, that matters in every view. */
static void tell_missing_lines(const struct diagnosis *diagnosis, const uint64_t *frame_samples)
{
    const struct profile *profile = diagnosis->evidence.profile;
    VEC(struct group) groups = {0};
    vec_reserve(&groups, 1);
    for (size_t i = 0; i < profile->frames.count; i++) {
        const struct profile_frame *frame = &profile->frames.items[i];
        const char *reason = frame_samples[i] && frame->code && !frame->line
                                 ? code_detail(frame->code)->no_line_reason
                                 : NULL;
        if (reason && (diagnosis->evidence.options->jit_lines || strstr(reason, "approximate")))
            *vec_push(&groups) = (struct group){.count = frame_samples[i],
                                                .text = xformat("with no line: %s", reason)};
    }
    for (size_t i = 0, count = merge(groups.items, groups.count, by_text); i < count; i++) {
        diagnosis_tell(diagnosis, groups.items[i].count, groups.items[i].text);
        free(groups.items[i].text);
    }
    free(groups.items);
}

void explain_names(const struct diagnosis *diagnosis)
{
    const struct profile *profile = diagnosis->evidence.profile;
    uint64_t *frame_samples = xcalloc(profile->frames.count, sizeof *frame_samples);
    for (size_t i = 0; i < profile->stacks.count; i++)
        frame_samples[profile->stacks.items[i].frame] += diagnosis->stack_samples[i];
    VEC(struct group) groups = {0};
    vec_reserve(&groups, 1);
    for (uint32_t i = 0; i < profile->frames.count; i++) {
        enum cause cause = profile->frames.items[i].cause;
        if (cause == CAUSE_NONE || !frame_samples[i])
            continue;
        const struct profile_frame *frame = &profile->frames.items[i];
        uint32_t subject = is_native(cause) ? frame->symbol : frame->process;
        *vec_push(&groups) = (struct group){cause, subject, i, frame_samples[i], NULL};
    }
    size_t count = merge(groups.items, groups.count, by_subject);
    for (size_t i = 0; i < count; i++)
        groups.items[i].text = describe(diagnosis, &groups.items[i]);
    count = merge(groups.items, count, by_text);
    qsort(groups.items, count, sizeof *groups.items, by_count);
    tell_silent_runtime(diagnosis, frame_samples);
    tell_groups(diagnosis, groups.items, count, false);
    tell_groups(diagnosis, groups.items, count, true);
    tell_missing_lines(diagnosis, frame_samples);
    for (size_t i = 0; i < count; i++)
        free(groups.items[i].text);
    free(groups.items);
    free(frame_samples);
}

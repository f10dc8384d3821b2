/* Tells what is wrong with a recording as a whole. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/message.h"
#include "resolve/evidence.h"

const char *recording_home(const struct recording *recording)
{
    const char *folder = recording->folder;
    return folder && strcmp(folder, ".") != 0 ? folder : "the working folder";
}

void recording_tell(const struct recording *recording, uint64_t count, const char *text)
{
    const char *label = recording->label ? recording->label : "";
    message_note("%" PRIu64 " %s%ssample%s (%.1f%%) %s", count, label, *label ? " " : "",
                 count == 1 ? "" : "s",
                 100 * (double)count / (double)recording->profile.samples.count, text);
}

static uint64_t recorded_samples(const struct profile *profile)
{
    uint64_t count = 0;
    for (size_t i = 0; i < profile->events.count; i++)
        count += profile->events.items[i].samples;
    return count;
}

static void explain_losses(const struct recording *recording)
{
    const struct profile *profile = &recording->profile;
    const char *damage = perfdata_damage(recording->reader);
    uint64_t recorded = recorded_samples(profile);
    if (damage)
        message_warn("%s: %s; the %" PRIu64 " samples before that point are used", recording->path,
                     damage, recorded);
    if (recording->info->malformed)
        message_warn("%s: skipped %" PRIu64 " records that are too short for their fields; record "
                     "it again",
                     recording->path, recording->info->malformed);
    if (profile->lost_samples)
        message_warn("%" PRIu64 " samples (%.1f%%) were lost while recording; sample less often, "
                     "such as with -F 250",
                     profile->lost_samples,
                     100 * (double)profile->lost_samples /
                         ((double)profile->lost_samples + (double)recorded));
    if (recording->live || profile->samples.count)
        return;
    if (recorded)
        message_note("the filters leave none of the %" PRIu64 " samples, which span %.2f s; "
                     "'jitscope report --by thread' lists their pids and threads",
                     recorded, (double)(profile->end_time - profile->start_time) / 1e9);
    else
        message_note("%s has no samples; let the program run for longer, or raise -F",
                     recording->path);
}

static void explain_events(const struct recording *recording)
{
    const struct profile *profile = &recording->profile;
    const char *first = NULL, *second = NULL;
    size_t count = 0;
    for (size_t i = 0; i < profile->events.count; i++)
        if (profile->events.items[i].samples && count++ < 2)
            *(first ? &second : &first) = profile->events.items[i].name;
    if (count > 1 && !recording->options.event)
        message_note("the samples of %zu events (%s, %s%s) are counted together; choose one with "
                     "--event EVENT",
                     count, first, second, count > 2 ? ", ..." : "");
}

/* Each is said for the first process that it applies to. */
static void explain_side_files(const struct recording *recording)
{
    const char *unmarked = NULL, *missing = NULL;
    bool estimated = false;
    for (size_t i = recording->states.count; i-- > 0;) {
        const struct process_state *state = &recording->states.items[i];
        unmarked = state->unmarked_dump ? state->unmarked_dump : unmarked;
        missing = state->missing_dump ? state->missing_dump : missing;
        estimated |= state->clock_estimated;
    }
    if (missing)
        message_warn("the jitdump %s is gone; put it in %s", missing, recording_home(recording));
    if (unmarked)
        message_note("%s is used because its name has the right pid, but the process never mapped "
                     "it as a marker, so perf would miss it; the runtime should mmap it with "
                     "PROT_EXEC, on a file system that is not mounted noexec",
                     unmarked);
    if (estimated)
        message_warn("the samples are not on the jitdump's clock, so the offset was estimated and "
                     "reused addresses may be misnamed; record with 'perf record -k mono' or "
                     "'jitscope record'");
}

void recording_explain(const struct recording *recording)
{
    const struct profile *profile = &recording->profile;
    explain_losses(recording);
    explain_events(recording);
    explain_side_files(recording);
    uint64_t *stack_samples = xcalloc(profile->stacks.count, sizeof *stack_samples);
    for (size_t i = 0; i < profile->samples.count; i++)
        stack_samples[profile->samples.items[i].stack]++;
    if (profile->samples.count) {
        recording_explain_names(recording, stack_samples);
        recording_explain_stacks(recording, stack_samples);
    }
    free(stack_samples);
}

void recording_explain_as(struct recording *recording, const char *label)
{
    recording->label = label;
    recording_explain(recording);
}

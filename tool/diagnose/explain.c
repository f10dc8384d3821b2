#include "diagnose/explain.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/message.h"
#include "base/path.h"
#include "diagnose/names.h"
#include "diagnose/stacks.h"
#include "diagnose/undescribed.h"
#include "jitfiles/file_names.h"

static uint64_t recorded_samples(const struct profile *profile)
{
    uint64_t count = 0;
    for (size_t i = 0; i < profile->events.count; i++)
        count += profile->events.items[i].samples;
    return count;
}

static void explain_losses(const struct diagnosis *diagnosis)
{
    const struct profile *profile = diagnosis->evidence.profile;
    const char *damage = diagnosis->evidence.damage;
    uint64_t recorded = recorded_samples(profile);
    if (damage)
        message_warn("%s: %s; the %" PRIu64 " samples before that point are used",
                     diagnosis->evidence.source->path, damage, recorded);
    if (diagnosis->evidence.source->info->malformed)
        message_warn("%s: skipped %" PRIu64 " records that are too short for their fields; record "
                     "it again",
                     diagnosis->evidence.source->path, diagnosis->evidence.source->info->malformed);
    if (profile->lost_samples)
        message_warn("%" PRIu64 " samples (%.1f%%) were lost while recording; sample less often, "
                     "such as with -F 250",
                     profile->lost_samples,
                     100 * (double)profile->lost_samples /
                         ((double)profile->lost_samples + (double)recorded));
    if (diagnosis->evidence.source->live || profile->samples.count)
        return;
    if (recorded)
        message_note("the filters leave none of the %" PRIu64 " samples, which span %.2f s; "
                     "'jitscope report --by thread' lists their pids and threads",
                     recorded, (double)(profile->end_time - profile->start_time) / 1e9);
    else
        message_note("%s has no samples; let the program run for longer, or raise -F",
                     diagnosis->evidence.source->path);
}

static void explain_events(const struct diagnosis *diagnosis)
{
    const struct profile *profile = diagnosis->evidence.profile;
    const char *first = NULL, *second = NULL;
    size_t count = 0;
    for (size_t i = 0; i < profile->events.count; i++)
        if (profile->events.items[i].samples && count++ < 2)
            *(first ? &second : &first) = profile->events.items[i].name;
    if (count > 1 && !diagnosis->evidence.options->event)
        message_note("the samples of %zu events (%s, %s%s) are counted together; choose one with "
                     "--event EVENT",
                     count, first, second, count > 2 ? ", ..." : "");
}

/* Each is said for the first process that it applies to. */
static void explain_side_files(const struct diagnosis *diagnosis)
{
    const char *unmarked = NULL, *missing = NULL;
    bool estimated = false;
    for (size_t i = diagnosis->evidence.profile->processes.count; i-- > 0;) {
        const struct process_files *files = side_files_of(diagnosis->evidence.files, (uint32_t)i);
        unmarked = files->unmarked_dump ? files->unmarked_dump : unmarked;
        missing = files->missing_dump ? files->missing_dump : missing;
        estimated |= files->dumps.clock_estimated;
    }
    if (missing)
        message_warn("the jitdump %s is gone; put it in %s", missing, diagnosis_folder(diagnosis));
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

static void explain_unfinished(const struct diagnosis *diagnosis)
{
    const char *folder = diagnosis->evidence.source->folder;
    char *scratch = folder ? xformat("%s/" SCRATCH_FOLDER, folder) : NULL;
    if (scratch && path_is_folder(scratch))
        message_warn("%s is unfinished, and may lack samples or names: `record` is still running, "
                     "was killed, or could not save everything",
                     folder);
    free(scratch);
}

void recording_explain_as(const struct recording *recording, const char *label)
{
    struct diagnosis diagnosis = {.evidence = recording_evidence(recording), .label = label};
    const struct profile *profile = diagnosis.evidence.profile;
    uint64_t *stack_samples = xcalloc(profile->stacks.count, sizeof *stack_samples);
    for (size_t i = 0; i < profile->samples.count; i++)
        stack_samples[profile->samples.items[i].stack]++;
    diagnosis.stack_samples = stack_samples;
    explain_unfinished(&diagnosis);
    explain_losses(&diagnosis);
    explain_events(&diagnosis);
    explain_side_files(&diagnosis);
    if (profile->samples.count) {
        explain_names(&diagnosis);
        explain_stacks(&diagnosis);
        explain_undescribed_frames(&diagnosis);
    }
    free(stack_samples);
}

void recording_explain(const struct recording *recording)
{
    recording_explain_as(recording, "");
}

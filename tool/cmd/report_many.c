#include "cmd/report_many.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/message.h"
#include "base/path.h"
#include "cmd/record_options.h"
#include "diagnose/explain.h"
#include "jitfiles/file_names.h"
#include "resolve/evidence.h"

/* ---- Finding ---- */

static bool holds(const char *folder, const char *name)
{
    char *path = xformat("%s/%s", folder, name);
    bool found = access(path, F_OK) == 0;
    free(path);
    return found;
}

/* False if the folder has no periods. The one under way counts only if it is the first. */
static bool add_periods(period_paths *paths, const char *folder)
{
    period_paths found = holds(folder, "perf.data") ? (period_paths){0} : period_paths_list(folder);
    bool any = found.count > 0;
    for (size_t i = 0; i < found.count; i++)
        if (i == 0 || i + 1 < found.count || !holds(found.items[i], SCRATCH_FOLDER))
            *vec_push(paths) = xstrdup(found.items[i]);
    period_paths_free(&found);
    return any;
}

period_paths many_find(char *const *operands, size_t count)
{
    period_paths paths = {0};
    if (count == 0)
        add_periods(&paths, DEFAULT_FOLDER);
    for (size_t i = 0; i < count; i++)
        if (!add_periods(&paths, operands[i]))
            *vec_push(&paths) = xstrdup(operands[i]);
    return paths;
}

/* ---- Reading ---- */

static size_t count_unnamed(const struct profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        count += profile_stack_symbol(profile, profile->samples.items[i].stack)->unnamed;
    return count;
}

static void explain(const struct recording *recording)
{
    recording_explain_as(recording, path_base_name(recording_evidence(recording).source->folder));
}

static void add(struct many *many, struct recording *recording, struct view *view)
{
    struct profile *profile = recording_profile(recording);
    struct view_options frames = view->frames;
    frames.needs_activity |= frames.for_people; /* another recording may bring the program's view */
    view->style.is_program |= view_is_program(profile, &frames);
    view_apply(profile, &frames);
    size_t unnamed = count_unnamed(profile);
    bool is_needed = profile_merge_add(&many->merge, profile);
    struct evidence evidence = recording_evidence(recording);
    if (evidence.damage || holds(evidence.source->folder, SCRATCH_FOLDER)) {
        explain(recording);
    } else if (profile->samples.count && (!many->worst || unnamed > many->most_unnamed)) {
        if (!many->holds_worst)
            recording_free(many->worst);
        many->worst = recording;
        many->holds_worst = is_needed;
        many->most_unnamed = unnamed;
    }
    if (is_needed)
        *vec_push(&many->held) = recording;
    else if (recording != many->worst)
        recording_free(recording);
}

bool many_load(struct many *many, const period_paths *paths, struct view *view)
{
    for (size_t i = 0; i < paths->count; i++) {
        /* `record --keep` leaves a period alone while it is locked. */
        int lock = open(paths->items[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        flock(lock, LOCK_SH | LOCK_NB);
        struct recording *recording = recording_load(paths->items[i], &view->recording);
        if (recording)
            add(many, recording, view);
        if (lock >= 0)
            close(lock);
        if (!recording)
            return false;
    }
    return true;
}

void many_explain(const struct many *many)
{
    const struct profile *profile = &many->merge.profile;
    if (profile->events.count > 1)
        message_note("the recordings have several events (%s, %s), whose samples are counted "
                     "together; choose one with --event EVENT",
                     profile->events.items[0].name, profile->events.items[1].name);
    if (many->worst)
        explain(many->worst);
    else if (!profile->samples.count)
        message_note("none of the recordings has a sample that the filters leave");
}

void many_free(struct many *many)
{
    profile_merge_free(&many->merge);
    if (!many->holds_worst)
        recording_free(many->worst);
    for (size_t i = 0; i < many->held.count; i++)
        recording_free(many->held.items[i]);
    free(many->held.items);
}

#include "record/push_profile.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/message.h"
#include "base/number.h"
#include "export/pprof.h"
#include "resolve/recording.h"
#include "view/program.h"
#include "view/view.h"

#define SECOND UINT64_C(1000000000)

enum {
    MOST_SAMPLES = 16000,
    MOST_BYTES = 3 << 19 /* the server allows 4 MiB for a profile, but only 2 MiB for a burst */
};

/* Writes all of the profile's samples as one. False if that is too large, and could be split. */
static bool try_to_add(pushed_profiles *profiles, const struct profile *profile, bool is_wall)
{
    uint64_t weight = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        weight += profile->samples.items[i].weight;
    struct export_profile input = {.event = &profile->events.items[0],
                                   .period = number_max(weight / profile->samples.count, 1)};
    call_tree_build(&input.tree, profile);
    uint64_t offset = (uint64_t)profile->wall_clock_offset;
    struct pushed_profile made = {
        .from = (input.tree.start + offset) / SECOND,
        .until = (input.tree.end + offset) / SECOND + 1,
        .rate = input.event->counts_time ? (SECOND + input.period / 2) / input.period : 0};
    FILE *out = open_memstream(&made.bytes, &made.size);
    if (!out)
        exit(message_fail("out of memory"));
    struct pprof_size size =
        pprof_write(out, &input, (struct pprof_style){.few_labels = true, .is_wall = is_wall});
    if (fclose(out) != 0)
        exit(message_fail("out of memory"));
    call_tree_free(&input.tree);
    bool fits = (size.samples <= MOST_SAMPLES && size.unpacked_bytes <= MOST_BYTES) ||
                profile->samples.count == 1;
    if (fits)
        *vec_push(profiles) = made;
    else
        free(made.bytes);
    return fits;
}

static void add_in_spans(pushed_profiles *profiles, const struct profile *whole, bool is_wall)
{
    struct profile span = *whole;
    for (size_t done = 0, step = whole->samples.count; done < whole->samples.count;) {
        span.samples.items = whole->samples.items + done;
        span.samples.count = number_min(step, whole->samples.count - done);
        if (try_to_add(profiles, &span, is_wall))
            done += span.samples.count;
        else
            step = (span.samples.count + 1) / 2;
    }
}

bool pushed_profiles_make(pushed_profiles *profiles, const char *recording, bool is_wall)
{
    /* --keep leaves a period alone while it is locked. */
    int lock = open(recording, O_RDONLY | O_CLOEXEC);
    flock(lock, LOCK_SH | LOCK_NB);
    struct recording *loaded =
        recording_load(recording, &(struct recording_options){.jit_lines = true});
    if (loaded) {
        struct profile *profile = recording_profile(loaded);
        const struct view_options view = {.for_people = true};
        view_apply(profile, &view);
        if (view_is_program(profile, &view))
            program_merge_tiers(profile);
        add_in_spans(profiles, profile, is_wall);
    }
    bool was_read = loaded != NULL;
    recording_free(loaded);
    if (lock >= 0)
        close(lock);
    return was_read;
}

void pushed_profiles_free(pushed_profiles *profiles)
{
    for (size_t i = 0; i < profiles->count; i++)
        free(profiles->items[i].bytes);
    free(profiles->items);
}

/* Reads a dump on the samples' clock. Dumps use CLOCK_MONOTONIC or the CPU's counter; samples may
 * be on perf's default clock, and no file says how that relates to CLOCK_MONOTONIC. */
#include <time.h>

#include "base/number.h"
#include "jitfiles/jitdump.h"
#include "resolve/evidence.h"
#include "runtime/names.h"

enum {
    MAX_PROBES = 50000,
    ENOUGH_PROBES = 100 /* for the bound that samples give to be close */
};

struct conversion {
    const struct perfdata_counter *counter;
    uint64_t near; /* some time in the process's life */
    bool decided, convert;
};

/* Some writers claim the counter and write nanoseconds, so the claim must prove itself. */
static uint64_t convert_time(void *context, uint64_t time, bool counter)
{
    struct conversion *conversion = context;
    if (!counter || !conversion->counter->multiplier || !time)
        return time;
    uint64_t converted = perfdata_counter_time(conversion->counter, time);
    if (!conversion->decided)
        conversion->convert =
            number_distance(converted, conversion->near) < number_distance(time, conversion->near);
    conversion->decided = true;
    return conversion->convert ? converted : time;
}

/* What the samples that lie in a dump's code say about the offset. */
struct evidence {
    int64_t least; /* at which none of them comes before its code */
    uint64_t count, early;
};

static struct evidence weigh_samples(struct recording *recording, uint32_t process)
{
    struct evidence evidence = {.least = INT64_MIN};
    struct code_table *table = recording->profile.processes.items[process].code;
    const struct queue *queue = &recording->queue;
    for (size_t i = 0, probes = 0; i < queue->samples.count && probes < MAX_PROBES; i++) {
        const struct queued_sample *sample = &queue->samples.items[i];
        if (recording->profile.threads.items[sample->thread].process != process)
            continue;
        probes++;
        const struct code *first = code_table_find(table, sample->ip, 0).later;
        if (!first)
            continue;
        int64_t lead = (int64_t)(first->loaded - sample->time);
        evidence.least = lead > evidence.least ? lead : evidence.least;
        evidence.count++;
        evidence.early += lead > 0;
    }
    return evidence;
}

/* The first record comes after `opened`, and code is loaded before it is sampled: that bounds the
 * offset on both sides. The clocks are usually close, so 0 is kept if it is possible. */
static int64_t estimate_offset(struct recording *recording, uint32_t process, uint64_t opened,
                               uint64_t first_record)
{
    struct evidence evidence = weigh_samples(recording, process);
    if (!opened)
        return evidence.count && evidence.early == evidence.count ? evidence.least : 0;
    int64_t most = (int64_t)(first_record - opened);
    if (evidence.least <= 0 && most >= 0)
        return 0;
    return evidence.count >= ENOUGH_PROBES && evidence.least < most ? evidence.least : most;
}

void recording_read_dump(struct recording *recording, uint32_t process, const char *path,
                         uint64_t marker_time)
{
    struct profile_process *owner = &recording->profile.processes.items[process];
    struct process_state *state = &recording->states.items[process];
    uint64_t opened = marker_time ? marker_time : owner->start_time;
    struct conversion conversion = {.counter = &recording->info->counter,
                                    .near = opened ? opened : recording->profile.start_time};
    struct jitdump_options options = {
        .convert_time = convert_time, .context = &conversion, .split_name = name_split};
    struct jitdump_summary summary = {0};
    struct jitdump_follower *follower = recording->live ? jitdump_follow(owner->code, path) : NULL;
    if (follower) {
        jitdump_poll(follower, &options, &summary);
    } else if (recording->live || !jitdump_read(owner->code, path, &options, &summary)) {
        state->unreadable_file = path;
        return;
    }
    if (summary.cut_off && !recording->live)
        state->cut_dump = path;
    if (summary.damaged)
        state->damaged_dump = path;
    if (!summary.loads || state->has_dump)
        return;
    state->has_dump = true;

    uint64_t first = convert_time(&conversion, summary.first_time, summary.counter_time);
    const struct perfdata_event *event = &recording->info->events.items[0];
    if (!recording->profile.end_time) {
        owner->clock_offset = INT64_MAX; /* samples with no time see the last code */
        state->clock_estimated = true;
    } else if (event->clock != (conversion.convert ? PERFDATA_DEFAULT_CLOCK : CLOCK_MONOTONIC)) {
        owner->clock_offset = estimate_offset(recording, process, opened, first);
        state->clock_estimated = true;
    } else if (first > recording->profile.end_time) {
        state->mistimed_dump = path;
        state->mistiming = first - recording->profile.end_time;
    }
}

#include "resolve/dumps.h"

#include <time.h>

#include "base/number.h"
#include "jitfiles/jitdump.h"
#include "resolve/compiler_events.h"
#include "runtime/names.h"

enum {
    MAX_PROBES = 50000,
    ENOUGH_PROBES = 100 /* for the bound that samples give to be close */
};

struct conversion {
    const struct dump_request *request;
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

static void take_event(void *context, const struct compiler_event *event)
{
    const struct dump_request *request = ((const struct conversion *)context)->request;
    if (!request->source->live)
        compiler_events_add(request->profile, request->process, *event);
}

/* What the samples that lie in a dump's code say about the offset. */
struct offset_bound {
    int64_t least; /* at which none of them comes before its code */
    uint64_t count, early;
};

static struct offset_bound weigh_samples(const struct dump_request *request)
{
    struct offset_bound bound = {.least = INT64_MIN};
    struct code_table *table = request->profile->processes.items[request->process].code;
    const struct queue *queue = request->queue;
    for (size_t i = 0, probes = 0; i < queue->samples.count && probes < MAX_PROBES; i++) {
        const struct queued_sample *sample = &queue->samples.items[i];
        if (request->profile->threads.items[sample->thread].process != request->process)
            continue;
        probes++;
        const struct code *first = code_table_find(table, sample->ip, 0).later;
        if (!first)
            continue;
        int64_t lead = (int64_t)(first->loaded - sample->time);
        bound.least = lead > bound.least ? lead : bound.least;
        bound.count++;
        bound.early += lead > 0;
    }
    return bound;
}

/* The first record comes after `opened`, and code is loaded before it is sampled: that bounds the
 * offset on both sides. The clocks are usually close, so 0 is kept if it is possible. */
static int64_t estimate_offset(const struct dump_request *request, uint64_t opened,
                               uint64_t first_record)
{
    struct offset_bound bound = weigh_samples(request);
    if (!opened)
        return bound.count && bound.early == bound.count ? bound.least : 0;
    int64_t most = (int64_t)(first_record - opened);
    if (bound.least <= 0 && most >= 0)
        return 0;
    return bound.count >= ENOUGH_PROBES && bound.least < most ? bound.least : most;
}

bool dumps_read(const struct dump_request *request, struct dump_outcome *outcome)
{
    struct profile_process *owner = &request->profile->processes.items[request->process];
    const char *path = request->path;
    uint64_t opened = request->marker_time ? request->marker_time : owner->start_time;
    struct conversion conversion = {.request = request,
                                    .counter = &request->source->info->counter,
                                    .near = opened ? opened : request->profile->start_time};
    struct jitdump_options options = {.convert_time = convert_time,
                                      .take_event = take_event,
                                      .context = &conversion,
                                      .split_name = name_split};
    struct jitdump_summary summary = {0};
    struct jitdump_follower *follower =
        request->source->live ? jitdump_follow(owner->code, path) : NULL;
    if (follower) {
        jitdump_poll(follower, &options, &summary);
    } else if (request->source->live || !jitdump_read(owner->code, path, &options, &summary)) {
        return false;
    }
    if (summary.cut_off)
        outcome->cut_off = path;
    if (summary.damaged)
        outcome->damaged = path;
    if (!summary.loads || outcome->has_code)
        return true;
    outcome->has_code = true;

    uint64_t first = convert_time(&conversion, summary.first_time, summary.counter_time);
    const struct perfdata_event *event = &request->source->info->events.items[0];
    if (!request->profile->end_time) {
        owner->clock_offset = INT64_MAX; /* samples with no time see the last code */
        outcome->clock_estimated = true;
    } else if (event->clock != (conversion.convert ? PERFDATA_DEFAULT_CLOCK : CLOCK_MONOTONIC)) {
        owner->clock_offset = estimate_offset(request, opened, first);
        outcome->clock_estimated = true;
    } else if (first > request->profile->end_time) {
        outcome->mistimed = path;
        outcome->mistiming = first - request->profile->end_time;
    }
    return true;
}

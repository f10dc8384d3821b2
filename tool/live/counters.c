#include "live/counters.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"

enum {
    TRIES = 3 /* a counter may be released, or made again, while we read it */
};

struct collector {
    struct live_scope *scope;
    struct readings *readings;
    uint64_t time;
};

#define COPY_TEXT(array, text) snprintf(array, sizeof(array), "%s", text)

static struct reading convert(const struct collector *collector,
                              const struct jitscope_reading *from)
{
    static const enum track_kind kinds[] = {[JITSCOPE_COUNTER_GAUGE] = TRACK_GAUGE,
                                            [JITSCOPE_COUNTER_TOTAL] = TRACK_TOTAL,
                                            [JITSCOPE_COUNTER_DISTRIBUTION] = TRACK_DISTRIBUTION};
    struct reading reading = {.key.pid = (uint32_t)collector->scope->host->pid,
                              .key.kind = kinds[from->kind],
                              .time = collector->time,
                              .scale = from->scale,
                              .age = NAN,
                              .rate = NAN,
                              .value = from->value,
                              .sum = from->sum,
                              .min = from->min,
                              .max = from->max,
                              .p50 = from->p50,
                              .p90 = from->p90,
                              .p99 = from->p99};
    COPY_TEXT(reading.key.scope, collector->scope->name);
    COPY_TEXT(reading.key.name, from->name);
    COPY_TEXT(reading.key.tier, from->tier);
    COPY_TEXT(reading.display_name, from->display_name);
    COPY_TEXT(reading.unit, from->unit);
    uint64_t now = live_host_now(collector->scope->host);
    if (from->polled)
        reading.age = now > from->polled ? (double)(now - from->polled) / 1e9 : 0;
    return reading;
}

static void add_built_in(void *context, const struct jitscope_reading *from)
{
    const struct collector *collector = context;
    struct reading reading = convert(collector, from);
    reading.built_in = true;
    /* Beside the rows of tiers, that of the code with none would pass for their sum. */
    if (from->tier == collector->scope->header.tiers[0].name &&
        collector->scope->header.tier_count > 1)
        snprintf(reading.display_name, sizeof reading.display_name, "%s (no tier)",
                 from->display_name);
    readings_add(collector->readings, &reading);
}

#define IS_TEXT(array) (memchr(array, '\0', sizeof(array)) != NULL)

static bool is_sound(const struct jscope_live_counter *counter, uint64_t salt)
{
    const struct jscope_live_counter_info *info = &counter->info;
    return counter->check == jscope_hash(salt, info, sizeof *info) && IS_TEXT(info->name) &&
           IS_TEXT(info->display_name) && IS_TEXT(info->unit) && info->name[0] &&
           info->kind <= JITSCOPE_COUNTER_DISTRIBUTION && info->scale > 0 && info->scale < 1e100;
}

static bool read_value(struct live_host *host, const struct jscope_live_counter *counter,
                       int64_t *value)
{
    *value = counter->value;
    if (counter->info.source != JSCOPE_COUNTER_WATCHED)
        return true;
    if (counter->info.watch_size == sizeof *value)
        return live_fetch(host, counter->info.watch, value, sizeof *value);
    int32_t narrow = 0;
    bool read = live_fetch(host, counter->info.watch, &narrow, sizeof narrow);
    *value = narrow;
    return read;
}

/* False if the counter is in use and cannot be read. */
static bool take_counter(const struct collector *collector, uint64_t address,
                         const struct jscope_live_counter *counter)
{
    struct live_host *host = collector->scope->host;
    bool has_histogram = counter->info.kind == JITSCOPE_COUNTER_DISTRIBUTION;
    struct jscope_live_histogram histogram;
    uint64_t sequence;
    int64_t value;
    if (counter->sequence % 2 == 0)
        return true;
    if (!is_sound(counter, collector->scope->header.salt) || !read_value(host, counter, &value) ||
        (has_histogram && !live_fetch(host, counter->histogram, &histogram, sizeof histogram)))
        return false;
    /* After a release, a watched variable may be anything. */
    if (!live_fetch(host, address + offsetof(struct jscope_live_counter, sequence), &sequence,
                    sizeof sequence))
        return false;
    if (sequence != counter->sequence)
        return true;
    /* The bounds were read before the buckets, and so may not know of the first observation. */
    if (has_histogram && histogram.min > histogram.max)
        memset(&histogram, 0, sizeof histogram);
    struct jitscope_reading from;
    jscope_live_reading(counter, value, has_histogram ? &histogram : NULL, &from);
    struct reading reading = convert(collector, &from);
    reading.polled = counter->info.source == JSCOPE_COUNTER_POLLED;
    readings_add(collector->readings, &reading);
    return true;
}

/* False if any is damaged. */
static bool walk_counters(const struct collector *collector)
{
    uint64_t address = collector->scope->header.first_counter;
    bool sound = true;
    for (uint32_t count = 0; address && count < JITSCOPE_MAX_COUNTERS; count++) {
        struct jscope_live_counter counter;
        bool taken = false;
        for (int try = 0; try < TRIES && !taken; try++) {
            if (!live_fetch(collector->scope->host, address, &counter, sizeof counter))
                return false;
            taken = take_counter(collector, address, &counter);
        }
        sound &= taken;
        address = counter.next_counter;
    }
    return sound && address == 0;
}

void live_scope_read_counters(struct live_scope *scope, struct readings *readings)
{
    struct readings own = {0};
    struct collector collector = {scope, &own, clock_now()};
    if (!live_scope_refresh(scope))
        return;
    if (!walk_counters(&collector))
        live_tell_damage(scope, "some of its counters cannot be read");
    jscope_live_built_in(&scope->header, add_built_in, &collector);
    /* Values have no checksum, so those of a scope that closed meanwhile may be of freed memory. */
    if (live_scope_refresh(scope))
        for (size_t i = 0; i < own.all.count; i++)
            readings_add(readings, &own.all.items[i]);
    readings_free(&own);
}

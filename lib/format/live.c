#include "format/live.h"

#include <string.h>

#include "base/hash.h"

static inline uint64_t live_fold(uint64_t sum, const void *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return ((sum << 29 | sum >> 35) + word) * 0x9e3779b97f4a7c15u;
}

/* Four chains, whose multiplications overlap. */
uint32_t jscope_record_check(const struct jscope_record *record, uint64_t address, uint64_t salt)
{
    const char *at = jscope_record_label(record);
    const char *end =
        (const char *)record + jscope_record_size(record->label_length, record->payload_size);
    uint64_t a = live_fold(salt ^ address, &record->start), b = live_fold(1, &record->added);
    uint64_t c = live_fold(2, &record->length), d = live_fold(3, &record->payload_size);
    for (size_t rounds = (size_t)(end - at) / 32; rounds > 0; rounds--, at += 32) {
        a = live_fold(a, at);
        b = live_fold(b, at + 8);
        c = live_fold(c, at + 16);
        d = live_fold(d, at + 24);
    }
    a = end - at > 0 ? live_fold(a, at) : a;
    b = end - at > 8 ? live_fold(b, at + 8) : b;
    c = end - at > 16 ? live_fold(c, at + 16) : c;
    a = live_fold(a, &b);
    c = live_fold(c, &d);
    uint32_t check = (uint32_t)(jscope_hash_word(a ^ a >> 32, c << 23 | c >> 41) >> 32);
    return check ? check : 1;
}

void jscope_record_view(const struct jscope_record *record, struct jitscope_record *view)
{
    uint64_t until = jscope_word_get(&record->until);
    view->size = sizeof *view;
    view->start = record->start;
    view->length = record->length;
    view->id = view->added = record->added;
    view->removed = until == record->added ? 0 : until;
    view->label = jscope_record_label(record);
    if (record->payload_size) {
        view->spare = ((const struct jscope_record_extra *)jscope_record_payload(record))->spare;
        jscope_detail_view(jscope_record_detail(record), view);
        return;
    }
    view->name = view->label;
    view->tier = view->file = view->strings = "";
    view->lines = NULL;
    view->calls = NULL;
    view->inlined = NULL;
    view->ir = NULL;
    view->unwind = NULL;
    view->kind = view->line = view->column = view->spare = view->unwind_size = 0;
    view->line_count = view->call_count = view->inlined_count = view->ir_count = 0;
}

void jscope_record_view_source(const struct jscope_record *record, struct jitscope_source *source)
{
    *source = (struct jitscope_source){jscope_record_label(record), jscope_record_payload(record),
                                       record->payload_size - 1};
}

void jscope_record_view_image(const struct jscope_record *record, struct jitscope_image *image)
{
    *image = (struct jitscope_image){.size = sizeof *image,
                                     .base = record->start,
                                     .length = record->length,
                                     .path = jscope_record_label(record),
                                     .signature = jscope_record_payload(record)};
}

uint32_t jscope_live_bucket(uint64_t value)
{
    uint32_t shift = 0;
    for (uint32_t step = 32; step > 0; step /= 2)
        if (value >> (shift + step) >= 8)
            shift += step;
    return shift * 8 + (uint32_t)(value >> shift);
}

static int64_t live_bucket_middle(uint32_t bucket)
{
    uint32_t shift = bucket < 16 ? 0 : bucket / 8 - 1;
    return (int64_t)(((uint64_t)(bucket - shift * 8) << shift) + ((uint64_t)1 << shift) / 2);
}

static int64_t live_quantile(const struct jscope_live_histogram *histogram,
                             const struct jitscope_reading *reading, uint64_t percent)
{
    uint64_t count = (uint64_t)reading->value;
    uint64_t rank = count / 100 * percent + (count % 100 * percent + 99) / 100;
    uint32_t bucket = 0;
    for (uint64_t seen = 0; bucket + 1 < JSCOPE_LIVE_BUCKETS; bucket++)
        if ((seen += jscope_word_get(&histogram->buckets[bucket])) >= rank)
            break;
    int64_t value = live_bucket_middle(bucket);
    return value < reading->min ? reading->min : value > reading->max ? reading->max : value;
}

void jscope_live_reading(const struct jscope_live_counter *counter, int64_t value,
                         const struct jscope_live_histogram *histogram,
                         struct jitscope_reading *reading)
{
    const struct jscope_live_counter_info *info = &counter->info;
    *reading = (struct jitscope_reading){.size = sizeof *reading,
                                         .kind = info->kind,
                                         .name = info->name,
                                         .display_name = info->display_name,
                                         .unit = info->unit,
                                         .tier = "",
                                         .scale = info->scale,
                                         .polled = jscope_word_get(&counter->polled),
                                         .value = value};
    if (!histogram)
        return;
    uint64_t count = 0;
    for (uint32_t i = 0; i < JSCOPE_LIVE_BUCKETS; i++)
        count += jscope_word_get(&histogram->buckets[i]);
    reading->value = (int64_t)count;
    reading->sum = value;
    if (count == 0)
        return;
    reading->min = atomic_load(&((struct jscope_live_histogram *)histogram)->min);
    reading->max = atomic_load(&((struct jscope_live_histogram *)histogram)->max);
    reading->p50 = live_quantile(histogram, reading, 50);
    reading->p90 = live_quantile(histogram, reading, 90);
    reading->p99 = live_quantile(histogram, reading, 99);
}

struct live_built_in {
    const char *name, *display_name, *unit;
    enum jitscope_counter_kind kind;
};

static void live_pass(const struct live_built_in *counter, const char *tier,
                      const jscope_word *word, jitscope_reading_fn *callback, void *context)
{
    struct jitscope_reading reading = {.size = sizeof reading,
                                       .kind = counter->kind,
                                       .name = counter->name,
                                       .display_name = counter->display_name,
                                       .unit = counter->unit,
                                       .tier = tier,
                                       .scale = 1,
                                       .value = (int64_t)jscope_word_get(word)};
    callback(context, &reading);
}

void jscope_live_built_in(const struct jscope_live_scope *scope, jitscope_reading_fn *callback,
                          void *context)
{
    static const struct live_built_in functions = {"jitscope_functions", "Live functions", "",
                                                   JITSCOPE_COUNTER_GAUGE};
    static const struct live_built_in code = {"jitscope_code", "Live code", "bytes",
                                              JITSCOPE_COUNTER_GAUGE};
    static const struct live_built_in totals[JSCOPE_LIVE_TOTALS] = {
        {"jitscope_adds", "Functions added", "", JITSCOPE_COUNTER_TOTAL},
        {"jitscope_moves", "Functions moved", "", JITSCOPE_COUNTER_TOTAL},
        {"jitscope_removals", "Functions removed", "", JITSCOPE_COUNTER_TOTAL},
        {"jitscope_memory", "Registry memory", "bytes", JITSCOPE_COUNTER_GAUGE},
        {"jitscope_dropped", "Dropped records", "", JITSCOPE_COUNTER_TOTAL},
        {"jitscope_failed_outputs", "Failed outputs", "", JITSCOPE_COUNTER_TOTAL}};
    const struct jscope_live_tier *tiers = scope->tiers;
    uint64_t count = jscope_word_get(&scope->tier_count);
    for (size_t i = 0; i < count && i <= JITSCOPE_MAX_TIERS; i++)
        live_pass(&functions, tiers[i].name, &tiers[i].functions, callback, context);
    for (size_t i = 0; i < count && i <= JITSCOPE_MAX_TIERS; i++)
        live_pass(&code, tiers[i].name, &tiers[i].bytes, callback, context);
    for (size_t i = 0; i < JSCOPE_LIVE_TOTALS; i++)
        live_pass(&totals[i], "", &scope->totals[i], callback, context);
}

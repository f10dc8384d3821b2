#include "core/counter.h"

#include <errno.h>

#include "base/hash.h"
#include "base/sized.h"
#include "base/utf8.h"
#include "core/sink.h"

struct jitscope_counter {
    struct jscope_live_counter live; /* first, so that the outside readers' list links these too */
    struct jitscope *scope;
    struct jscope_live_histogram *histogram;
    int64_t (*poll)(void *context);
    void *context;
};

static struct jitscope_counter *counter_at(const jscope_word *link)
{
    return (struct jitscope_counter *)(uintptr_t)jscope_word_get(link);
}

static bool counter_is_in_use(const struct jitscope_counter *counter)
{
    return jscope_word_get(&counter->live.sequence) % 2 == 1;
}

static const char *counter_fault(const struct jitscope_counter_opts *opts)
{
#define COUNTER_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
    const char *name = opts->name ? opts->name : "";
    size_t length = strspn(name, COUNTER_LETTERS "0123456789_-.");
    if (strspn(name, COUNTER_LETTERS) == 0 || name[length] != '\0' || length > 63)
        return "a name has up to 63 letters, digits and any of _-. and starts with a letter";
    if (strncmp(name, "jitscope", strlen("jitscope")) == 0)
        return "names that start with 'jitscope' are taken";
    if (opts->kind > JITSCOPE_COUNTER_DISTRIBUTION || !(opts->scale >= 0 && opts->scale < 1e100))
        return "its kind is unknown, or its scale is not a positive number";
    if ((opts->watch != NULL) + (opts->poll != NULL) +
            (opts->kind == JITSCOPE_COUNTER_DISTRIBUTION) >
        1)
        return "give `watch` or `poll`, not both, and neither for a distribution";
    if (opts->watch && ((opts->watch_size != 4 && opts->watch_size != 8) ||
                        (uintptr_t)opts->watch % opts->watch_size != 0))
        return "a watched variable is aligned, and `watch_size` is 4 or 8";
    return NULL;
}

static void counter_free(struct jitscope *scope, struct jitscope_counter *counter)
{
    jscope_free(&scope->heap, counter->histogram, sizeof *counter->histogram);
    jscope_free(&scope->heap, counter, sizeof *counter);
}

/* Finds a released counter to use again, or adds one to the end of the list. */
static int counter_obtain(struct jitscope *scope, const struct jitscope_counter_opts *opts,
                          struct jitscope_counter **out)
{
    jscope_word *link = &scope->live.first_counter;
    struct jitscope_counter *counter;
    uint32_t count = 0;
    for (; (counter = counter_at(link)); link = &counter->live.next_counter, count++) {
        if (strcmp(counter->live.info.name, opts->name) != 0)
            continue;
        if (counter_is_in_use(counter))
            return -EEXIST;
        if (counter->live.info.kind == opts->kind)
            *out = counter;
    }
    if (*out)
        return 0;
    if (count == JITSCOPE_MAX_COUNTERS)
        return -ENOSPC;
    counter = jscope_alloc_zeroed(&scope->heap, sizeof *counter);
    if (!counter)
        return -ENOMEM;
    if (opts->kind == JITSCOPE_COUNTER_DISTRIBUTION &&
        !(counter->histogram = jscope_alloc_zeroed(&scope->heap, sizeof *counter->histogram))) {
        counter_free(scope, counter);
        return -ENOMEM;
    }
    counter->scope = scope;
    jscope_word_set(&counter->live.histogram, (uintptr_t)counter->histogram);
    jscope_word_set(link, (uintptr_t)counter);
    *out = counter;
    return 0;
}

static void counter_start(struct jitscope_counter *counter,
                          const struct jitscope_counter_opts *opts)
{
    struct jscope_live_counter_info *info = &counter->live.info;
    *info = (struct jscope_live_counter_info){.scale = opts->scale > 0 ? opts->scale : 1,
                                              .watch = (uintptr_t)opts->watch,
                                              .watch_size = (uint32_t)opts->watch_size,
                                              .kind = (uint16_t)opts->kind};
    if (opts->watch || opts->poll)
        info->source = opts->watch ? JSCOPE_COUNTER_WATCHED : JSCOPE_COUNTER_POLLED;
    jscope_utf8_copy(info->name, sizeof info->name, opts->name);
    jscope_utf8_copy(info->display_name, sizeof info->display_name,
                     opts->display_name ? opts->display_name : opts->name);
    jscope_utf8_copy(info->unit, sizeof info->unit, opts->unit ? opts->unit : "");
    counter->poll = opts->poll;
    counter->context = opts->context;
    counter->live.check = jscope_hash(counter->scope->live.salt, info, sizeof *info);
    counter->live.value = 0;
    counter->live.polled = 0;
    if (counter->histogram) {
        counter->histogram->min = INT64_MAX;
        counter->histogram->max = 0;
        for (size_t i = 0; i < JSCOPE_LIVE_BUCKETS; i++)
            jscope_word_set(&counter->histogram->buckets[i], 0);
    }
    jscope_word_add(&counter->live.sequence, 1);
}

int jitscope_counter_new(struct jitscope *scope, const struct jitscope_counter_opts *opts,
                         struct jitscope_counter **out)
{
    struct jitscope_counter_opts ours;
    struct jitscope_counter *counter = NULL;
    if (out)
        *out = NULL;
    if (!JITSCOPE_WITH_COUNTERS || !scope)
        return 0;
    int error = jscope_struct_read(&ours, sizeof ours, opts);
    if (error == 0)
        error = jscope_lock(&scope->lock);
    if (error)
        return error;
    const char *fault = counter_fault(&ours);
    error = fault ? jscope_complain(&scope->log, -EINVAL, "no counter '%.80s': %s",
                                    ours.name ? ours.name : "", fault)
                  : counter_obtain(scope, &ours, &counter);
    if (error == 0 && counter) {
        counter_start(counter, &ours);
        if (out)
            *out = counter;
    }
    return jscope_unlock(&scope->lock, error);
}

int jitscope_counter_release(struct jitscope_counter *counter)
{
    if (!JITSCOPE_WITH_COUNTERS || !counter)
        return 0;
    int error = jscope_lock(&counter->scope->lock);
    if (error)
        return error;
    if (counter_is_in_use(counter))
        jscope_word_add(&counter->live.sequence, 1);
    return jscope_unlock(&counter->scope->lock, 0);
}

void jscope_counters_free(struct jitscope *scope)
{
    struct jitscope_counter *counter = counter_at(&scope->live.first_counter);
    while (JITSCOPE_WITH_COUNTERS && counter) {
        struct jitscope_counter *next = counter_at(&counter->live.next_counter);
        counter_free(scope, counter);
        counter = next;
    }
}

void jitscope_counter_add(struct jitscope_counter *counter, int64_t amount)
{
    if (counter)
        atomic_fetch_add_explicit(&counter->live.value, amount, memory_order_relaxed);
}

void jitscope_counter_set(struct jitscope_counter *counter, int64_t value)
{
    if (counter)
        atomic_store_explicit(&counter->live.value, value, memory_order_relaxed);
}

void jitscope_counter_observe(struct jitscope_counter *counter, int64_t value)
{
    struct jscope_live_histogram *histogram = counter ? counter->histogram : NULL;
    if (!JITSCOPE_WITH_COUNTERS || !histogram)
        return;
    value = value < 0 ? 0 : value;
    int64_t bound = atomic_load_explicit(&histogram->min, memory_order_relaxed);
    while (value < bound && !atomic_compare_exchange_weak(&histogram->min, &bound, value))
        continue;
    bound = atomic_load_explicit(&histogram->max, memory_order_relaxed);
    while (value > bound && !atomic_compare_exchange_weak(&histogram->max, &bound, value))
        continue;
    jitscope_counter_add(counter, value);
    atomic_fetch_add(&histogram->buckets[jscope_live_bucket((uint64_t)value)], 1);
}

static int64_t counter_value(struct jitscope_counter *counter)
{
    const struct jscope_live_counter_info *info = &counter->live.info;
    if (info->watch && info->watch_size == 4)
        return atomic_load_explicit((_Atomic int32_t *)(uintptr_t)info->watch,
                                    memory_order_relaxed);
    if (info->watch)
        return atomic_load_explicit((_Atomic int64_t *)(uintptr_t)info->watch,
                                    memory_order_relaxed);
    if (counter->poll) {
        jitscope_counter_set(counter, counter->poll(counter->context));
        jscope_word_set(&counter->live.polled, jscope_os_now());
    }
    return counter->live.value;
}

int jitscope_counter_read(struct jitscope_counter *counter, struct jitscope_reading *reading)
{
    struct jitscope_reading ours;
    int error = JITSCOPE_WITH_COUNTERS && counter ? jscope_lock(&counter->scope->lock) : -ENOENT;
    if (error)
        return error;
    if (!counter_is_in_use(counter))
        return jscope_unlock(&counter->scope->lock, -ENOENT);
    jscope_live_reading(&counter->live, counter_value(counter), counter->histogram, &ours);
    return jscope_unlock(&counter->scope->lock, jscope_struct_write(reading, &ours, sizeof ours));
}

struct counter_poll {
    struct jitscope *scope;
    jitscope_reading_fn *callback;
    void *context;
};

static void counter_pass_on(void *context, const struct jitscope_reading *reading)
{
    const struct counter_poll *poll = context;
    for (struct jscope_output *output = poll->scope->outputs; output; output = output->next)
        if (output->running && output->sink->reading)
            output->sink->reading(output, reading);
    if (poll->callback)
        poll->callback(poll->context, reading);
}

int jitscope_counters_poll(struct jitscope *scope, jitscope_reading_fn *callback, void *context)
{
    struct counter_poll poll = {scope, callback, context};
    if (!JITSCOPE_WITH_COUNTERS || !scope)
        return 0;
    int error = jscope_lock(&scope->lock);
    if (error)
        return error;
    jscope_live_built_in(&scope->live, counter_pass_on, &poll);
    struct jitscope_counter *counter = counter_at(&scope->live.first_counter);
    for (; counter; counter = counter_at(&counter->live.next_counter)) {
        struct jitscope_reading reading;
        if (!counter_is_in_use(counter))
            continue;
        jscope_live_reading(&counter->live, counter_value(counter), counter->histogram, &reading);
        counter_pass_on(&poll, &reading);
    }
    return jscope_unlock(&scope->lock, 0);
}

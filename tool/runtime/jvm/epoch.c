#include "runtime/jvm/epoch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"

enum {
    MOST_COUNTER_BYTES = 2 << 20,
    LONGEST_TICKS = 4000 /* an agent's redefining a class also frees methods, but is not counted */
};

/* An entry of the performance counters is a header, the name, and at the next multiple of 8 the
 * value. There are none under -XX:-UsePerfData. */
static uint64_t find_counter(struct jvm_epoch *epoch, const struct jvm *jvm)
{
    static const char name[] = "java.cls.unloadedClasses";
    uint64_t top = jvm_read(jvm, 0, jvm->layout.perf_top);
    if (top == epoch->searched_top)
        return 0;
    epoch->searched_top = top;
    uint64_t start = jvm_read(jvm, 0, jvm->layout.perf_start), size = top - start;
    char *copy = size <= MOST_COUNTER_BYTES ? memory_copy(jvm->memory, start, size) : NULL;
    const char *found = copy ? memmem(copy, size, name, sizeof name) : NULL;
    uint64_t address = found ? start + ((uint64_t)(found - copy) + sizeof name + 7) / 8 * 8 : 0;
    free(copy);
    return address;
}

uint64_t jvm_epoch_safe_time(struct jvm_epoch *epoch, const struct jvm *jvm)
{
    uint64_t unloaded = epoch->unloaded, now = clock_now();
    if (epoch->counter && !memory_read(jvm->memory, epoch->counter, &unloaded, sizeof unloaded))
        epoch->has_ended = errno == ESRCH;
    else
        epoch->checked_time = now;
    if (unloaded != epoch->unloaded) {
        epoch->unloaded = unloaded;
        epoch->unloaded_time = clock_now();
        epoch->is_unsettled = true;
    }
    return epoch->unloaded_time;
}

static void check(struct jvm_epoch *epoch, const struct jvm *jvm, uint64_t sample_time)
{
    epoch->checked_tick = jvm->tick;
    if (!epoch->counter)
        epoch->counter = find_counter(epoch, jvm);
    uint64_t safe_time = jvm_epoch_safe_time(epoch, jvm);
    /* Late samples can bring a dead method back into a cache, so one new epoch is not enough. */
    if (!epoch->counter || epoch->is_unsettled || jvm->tick >= epoch->began_tick + LONGEST_TICKS) {
        epoch->number++;
        epoch->began_tick = jvm->tick;
    }
    epoch->is_unsettled = sample_time < safe_time;
}

/* The count is read at a tick's first sample, which is usually after all of that tick's. */
bool jvm_epoch_update(struct jvm_epoch *epoch, const struct jvm *jvm, uint64_t sample_time)
{
    epoch->sample_time = sample_time;
    if (epoch->checked_tick != jvm->tick ||
        (sample_time > epoch->checked_time && !epoch->has_ended))
        check(epoch, jvm, sample_time);
    return !epoch->has_ended || !epoch->unloaded || sample_time <= epoch->checked_time;
}

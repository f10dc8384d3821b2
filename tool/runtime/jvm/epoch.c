#include "runtime/jvm/epoch.h"

#include <stdlib.h>
#include <string.h>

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

/* The count is read at a tick's first sample, and so after all of that tick's were taken. */
void jvm_epoch_update(struct jvm_epoch *epoch, const struct jvm *jvm)
{
    if (epoch->checked_tick == jvm->tick)
        return;
    epoch->checked_tick = jvm->tick;
    if (!epoch->counter)
        epoch->counter = find_counter(epoch, jvm);
    uint64_t unloaded = epoch->unloaded;
    if (epoch->counter && !memory_read(jvm->memory, epoch->counter, &unloaded, sizeof unloaded))
        return; /* the process has ended, and what is cached is all that is left */
    if (unloaded != epoch->unloaded)
        epoch->unloaded_tick = jvm->tick;
    epoch->unloaded = unloaded;
    /* Late samples can bring a dead method back into a cache, so one new epoch is not enough. */
    if (!epoch->counter || jvm->tick <= epoch->unloaded_tick + JVM_LATE_TICKS ||
        jvm->tick >= epoch->began_tick + LONGEST_TICKS) {
        epoch->number++;
        epoch->began_tick = jvm->tick;
    }
}

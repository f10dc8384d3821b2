#include "sample/ptrace_mappings.h"

#include <sys/mman.h>

#include "base/clock.h"
#include "base/number.h"

enum {
    RESCAN_NS = 50 * 1000 * 1000,
    BURST_NS = 500 * 1000 * 1000, /* rest may be saved up for this long */
    REST_FACTOR = 25 /* scans that are not certainly needed take one part in so many of the time */
};

struct known_mappings mappings_inherit(const struct known_mappings *parent, uint64_t birth)
{
    struct known_mappings child = {.time = birth, .sizes = parent->sizes};
    for (size_t i = 0; i < parent->list.count; i++) {
        const struct proc_mapping *mapping = &parent->list.items[i];
        *vec_push(&child.list) = (struct proc_mapping){mapping->range, xstrdup(mapping->path)};
    }
    return child;
}

void mappings_forget(struct known_mappings *known, uint64_t time)
{
    proc_free_mappings(&known->list);
    *known = (struct known_mappings){.time = time};
}

static const struct proc_mapping *mapping_at(const proc_mappings *mappings, uint64_t address)
{
    size_t low = 0, high = mappings->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct record_mapping *range = &mappings->items[middle].range;
        if (address < range->address)
            high = middle;
        else if (address - range->address >= range->length)
            low = middle + 1;
        else
            return &mappings->items[middle];
    }
    return NULL;
}

/* A caller may be in a new mapping too, and a jitdump's marker is one that no sample is in. */
bool mappings_are_stale(const struct known_mappings *known, const struct record_sample *sample)
{
    const struct proc_mapping *mapping = mapping_at(&known->list, sample->ip);
    if (!mapping || !(mapping->range.protection & PROT_EXEC))
        return true;
    uint64_t age = sample->id.time - known->time;
    return sample->id.time > known->rest_until &&
           (age > RESCAN_NS || proc_mapped_sizes((pid_t)sample->id.tid) != known->sizes);
}

/* A part of an old mapping is nothing new, nor is a file that was only renamed or deleted. */
static bool is_known(const proc_mappings *known, const struct record_mapping *range)
{
    const struct proc_mapping *found = mapping_at(known, range->address);
    if (!found)
        return false;
    const struct record_mapping *old = &found->range;
    return old->inode == range->inode && !((old->protection ^ range->protection) & PROT_EXEC) &&
           old->address - old->offset == range->address - range->offset &&
           old->address + old->length >= range->address + range->length;
}

void mappings_scan(struct known_mappings *known, struct record_id id, bool tables,
                   const struct record_sink *sink)
{
    uint64_t now = clock_now(), used = clock_thread_time(),
             sizes = proc_mapped_sizes((pid_t)id.tid);
    proc_mappings found = proc_read_mappings((pid_t)id.tid, tables);
    if (!found.count)
        return;
    /* A mapping gets the earliest time at which it can have been made. With a later one, perf
     * would let it cover the JIT code that has been loaded into it since. */
    id.time = known->time;
    for (size_t i = 0; i < found.count; i++)
        if (!is_known(&known->list, &found.items[i].range))
            emit_mmap(sink, id, &found.items[i].range, found.items[i].path);
    proc_free_mappings(&known->list);
    uint64_t rest = REST_FACTOR * (clock_thread_time() - used);
    uint64_t rest_until = number_max(known->rest_until, now - BURST_NS) + rest;
    *known = (struct known_mappings){found, now, number_min(rest_until, now + rest), sizes};
}

/* Reads perf.data: a file, a pipe or a folder of files, plain or compressed, in either byte order.
 * The layout is that of Linux's tools/perf/Documentation/perf.data-file-format.txt. Records are
 * visited in the order of the file, which is not that of time. */
#ifndef TOOL_PERFDATA_READER_H
#define TOOL_PERFDATA_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/input.h"
#include "base/interner.h"
#include "base/memory.h"

enum {
    PERFDATA_MAX_EVENTS = 256,
    PERFDATA_MAX_CHAIN = 8192, /* words; no more fit in a record */
    PERFDATA_BUILD_ID_MAX = 20,
    PERFDATA_DEFAULT_CLOCK = -1
};

struct perfdata_event {
    const char *name;
    /* A CPU with several kinds of core has a copy of an event for each, as in cpu_atom/cycles/P.
     * These are the name without the kind, and the first copy; or else the event's own. */
    const char *plain_name;
    uint32_t first_copy;
    bool counts_time;
    int32_t clock; /* a CLOCK_* of Linux, or PERFDATA_DEFAULT_CLOCK */
    uint64_t sample_type, read_format, branch_type, user_registers;
    uint64_t period;    /* of samples that carry none */
    bool timed_records; /* sample_id_all */
};

struct perfdata_build_id {
    uint8_t bytes[PERFDATA_BUILD_ID_MAX];
    uint8_t size;
};

struct perfdata_file_id {
    const char *path;
    struct perfdata_build_id build_id;
};

/* Turns the CPU's counter into the default clock. A `multiplier` of 0 means that it is unknown. */
struct perfdata_counter {
    uint64_t shift, multiplier, zero;
    uint64_t cycles, mask; /* for a counter of under 64 bits; else 0 */
};

/* What is known so far. Texts are NULL if unknown. */
struct perfdata_info {
    VEC(struct perfdata_event) events;
    VEC(struct perfdata_file_id) file_ids;
    const char *kernel_release, *command;
    uint16_t machine;
    int64_t wall_clock_offset;
    struct perfdata_counter counter;
    uint64_t lost_records, lost_samples; /* perf may tell of one loss in both ways */
    uint64_t malformed;                  /* records that were too short for their fields */
};

/* The pointers in these are valid only during the visit, and are not aligned. */
struct perfdata_sample {
    uint64_t time, period, ip;
    uint32_t pid, tid, event;
    uint64_t context;  /* of `ip`: PERF_CONTEXT_USER and so on */
    const void *chain; /* u64 words in our byte order, innermost first, with context markers */
    size_t chain_length;
    uint64_t abi; /* 0 if there are no user registers */
    const void *registers, *stack;
    size_t register_count, stack_size;
};

enum perfdata_change_type {
    PERFDATA_MAP, /* executable memory */
    PERFDATA_NAME,
    PERFDATA_EXEC,
    PERFDATA_FORK /* of a process or a thread */
};

struct perfdata_change {
    uint64_t time; /* 0 for what was there before the recording */
    enum perfdata_change_type type;
    uint32_t pid, tid, parent_pid, parent_tid;
    const char *name; /* of the mapping or the thread; lasts as long as the reader */
    uint64_t start, length, offset, inode;
    struct perfdata_build_id build_id;
    bool kernel;
};

/* Any may be NULL. */
struct perfdata_visitor {
    void (*sample)(void *context, const struct perfdata_sample *sample);
    void (*change)(void *context, const struct perfdata_change *change);
    /* Ends a round. Records from now on are no older than any from before the previous round's end.
     */
    void (*round)(void *context);
    void *context;
};

struct perfdata;

struct perfdata *perfdata_new(const struct perfdata_visitor *visitor);
void perfdata_free(struct perfdata *reader);
const struct perfdata_info *perfdata_info(const struct perfdata *reader);

/* Ask this before perfmap_recognise: samples can hold text that passes for a map's line. */
bool perfdata_recognise(const struct input *input);

/* Reads a whole file. Gives false, after an error message, if it is no use at all. */
bool perfdata_read(struct perfdata *reader, struct input *input);

/* Stops the reading. The first reason is kept. A visitor may call it. */
void perfdata_stop(struct perfdata *reader, const char *reason);

/* Why reading stopped early, with the place; or NULL. */
const char *perfdata_damage(const struct perfdata *reader);

/* For a live stream: describe its event, then feed it bare records in pieces of any size. */
bool perfdata_add_event(struct perfdata *reader, const void *attr, size_t size);
bool perfdata_feed(struct perfdata *reader, const void *bytes, size_t size);

uint64_t perfdata_counter_time(const struct perfdata_counter *counter, uint64_t cycles);

#endif

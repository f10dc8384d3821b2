/* The perf records that both samplers deliver, as laid out in <linux/perf_event.h>, and the means
 * to make up those that the kernel does not send. Times are nanoseconds of CLOCK_MONOTONIC. */
#ifndef TOOL_PERFDATA_RECORDS_H
#define TOOL_PERFDATA_RECORDS_H

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

#include "linux/mapping.h"

/* perf's own type: nothing after it is older than what came before the previous one. */
#define RECORD_FINISHED_ROUND 68u

/* Ours, between a sampler and its sink. It is never written to a file. */
#define RECORD_CAPTURE 0x4a53u

#define RECORD_SAMPLE_TYPE                                                                         \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |                    \
     PERF_SAMPLE_CALLCHAIN)

/* A record is aligned to 8 bytes, and lasts until `take` returns. */
struct record_sink {
    void (*take)(void *context, const struct perf_event_header *record);
    void *context;
};

/* Ends every record of the kernel's but a sample. Time 0 means before the sampling began. */
struct record_id {
    uint32_t pid, tid;
    uint64_t time;
};

struct record_sample { /* for DWARF stacks, the user's registers and stack follow the chain */
    struct perf_event_header header;
    uint64_t ip;
    struct record_id id;
    uint64_t period, depth;
    uint64_t chain[];
};

enum {
    RECORD_CAPTURE_MAX_WORDS = 8000 /* a record's size has 16 bits */
};

/* What a frame_capture read while a thread was stopped. Its sample is the next record. */
struct record_capture {
    struct perf_event_header header;
    struct record_id id;
    uint64_t count;
    uint64_t words[];
};

struct record_mmap { /* PERF_RECORD_MMAP2 */
    struct perf_event_header header;
    uint32_t pid, tid;
    struct record_mapping mapping;
    char path[];
};

struct record_comm {
    struct perf_event_header header;
    uint32_t pid, tid;
    char name[];
};

struct record_task { /* PERF_RECORD_FORK and PERF_RECORD_EXIT */
    struct perf_event_header header;
    uint32_t pid, parent_pid, tid, parent_tid;
    uint64_t time;
};

struct record_lost {
    struct perf_event_header header;
    uint64_t event_id, count;
};

struct record_id record_id_of(const struct perf_event_header *record);

void emit_mmap(const struct record_sink *sink, struct record_id id,
               const struct record_mapping *mapping, const char *path);
void emit_comm(const struct record_sink *sink, struct record_id id, const char *name, bool exec);
void emit_task(const struct record_sink *sink, uint32_t type, struct record_id id, uint32_t parent);
void emit_lost(const struct record_sink *sink, struct record_id id, uint64_t count);
void emit_round(const struct record_sink *sink);

/* Tells readers of a jitdump. For perf, `path` must be absolute and end in /jit-PID.dump. */
void emit_marker(const struct record_sink *sink, uint32_t pid, const char *path);

/* Where the kernel's text is, if we may know. */
void emit_kernel(const struct record_sink *sink);

#endif

/* The buffers into which the kernel writes records, one for each CPU, read as one stream. */
#ifndef TOOL_SAMPLE_PERF_RINGS_H
#define TOOL_SAMPLE_PERF_RINGS_H

#include <stddef.h>

#include "perfdata/records.h"

struct rings;

/* Each ring will hold `size` bytes, a power of two. */
struct rings *rings_new(size_t cpus, size_t size);
void rings_free(struct rings *rings);

/* Sends an event's records to its CPU's ring. The first event must stay open. Gives 0 or an errno,
 * which is ENOBUFS if no more memory may be locked. */
int rings_connect(struct rings *rings, size_t cpu, int event);

/* Waits until a ring is half full or `end_fd` can be read, at the longest. */
void rings_wait(struct rings *rings, int end_fd, int timeout_ms);

/* Reading takes two looks. The first marks the records that are due. The second also finds whatever
 * led to those on another CPU, such as the mapping that a sample is in. */
void rings_mark_due(struct rings *rings);
void rings_look(struct rings *rings);

/* After rings_look, these deliver in order of time. */
void rings_deliver_until(struct rings *rings, uint64_t time, const struct record_sink *sink);
void rings_deliver_due(struct rings *rings, const struct record_sink *sink);

/* Shows the waiting records in no order, and leaves them waiting. */
void rings_preview(struct rings *rings, const struct record_sink *sink);

#endif

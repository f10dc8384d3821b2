/* The guest stacks of the library's hosts (docs/guest.md).
 *
 * A host declares how its VM lays out its frames, and lists its threads and functions in hash
 * tables (format/guest.h). The frames are on the heap, so each thread is stopped to read them. A
 * host may be any file, and may declare at any time, so this reader is in no table: the walker
 * keeps looking for it. */
#ifndef TOOL_RUNTIME_GUEST_READER_H
#define TOOL_RUNTIME_GUEST_READER_H

#include "live/live.h"
#include "runtime/reader.h"
#include "runtime/runtime.h"

/* Only its `reader` is of use, and has no `open`. */
extern const struct runtime guest_runtime;

/* Replaces `anchors` with those of the library's copies in a process. */
void guest_find_anchors(pid_t pid, live_addresses *anchors);

/* Gives the reader's state, or NULL while no guest has been declared. */
void *guest_open(struct reader_process *process, const live_addresses *anchors);

#endif

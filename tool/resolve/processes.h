/* Follows processes and threads through forks and execs, adds them to the profile, and notes what
 * each process has mapped. */
#ifndef TOOL_RESOLVE_PROCESSES_H
#define TOOL_RESOLVE_PROCESSES_H

#include "base/number_map.h"
#include "jitfiles/offline.h"
#include "model/profile.h"
#include "resolve/queue.h"
#include "resolve/recording.h"
#include "runtime/runtime.h"

enum {
    MAX_ANCESTORS = 256 /* through which a forked process inherits code */
};

/* The mapping by which a process announces a jitdump. */
struct marker {
    const char *path;
    uint64_t inode, time;
};

/* What the records say of a process, beyond what is in the profile. */
struct process_facts {
    bool replaced;       /* a later process has its pid */
    bool wanted;         /* it or a descendant has samples */
    bool pid_had_marker; /* in this program, or an earlier one */
    bool has_mappings;
    bool has_library;        /* ours, on its own or in an adapter */
    bool has_anonymous_code; /* that it mapped itself */
    VEC(struct marker) markers;
    VEC(struct offline_mapping) file_mappings;
};

/* Set the first two fields and zero the rest. Other files only read it. */
struct processes {
    struct profile *profile;
    const struct recording_options *options;

    VEC(struct process_facts) facts; /* one for each of the profile's processes */
    struct perfdata_change kernel_mapping;
    bool too_many_threads;
    struct number_map latest;  /* a pid -> its process, plus one */
    struct number_map threads; /* a process and a tid -> its newest thread, plus one */
    VEC(uint8_t) thread_states;
    uint64_t first_time;
};

void processes_free(struct processes *processes);

/* Goes through a sorted queue, and sets the thread of each sample and the process of each change.
 */
void processes_follow(struct processes *processes, struct queue *queue);

/* The newest process with that pid, which is added if there is none. */
uint32_t processes_find(struct processes *processes, uint32_t pid);

#endif

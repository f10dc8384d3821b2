/* The processes under observation: those that the user named or we launched, and the descendants
 * that they had at that moment. Later ones are announced by the sampler's records. */
#ifndef TOOL_LINUX_TARGET_H
#define TOOL_LINUX_TARGET_H

#include "linux/proc.h"

struct target_process {
    pid_t pid;
    pid_t parent; /* 0 for a process that was named */
    int end_fd;   /* of a named one: readable once it has ended; -1 before Linux 5.3 */
};

struct target {
    VEC(struct target_process) processes; /* the named ones first, and parents before children */
    size_t named;
    bool launched; /* its one process is our child and waits to exec; we reap it ourselves */
};

/* Says why and gives false if a pid is not that of a process. */
bool target_attach(struct target *target, const proc_ids *pids);
void target_launch(struct target *target, pid_t child);

/* These add descendants that are not known yet. The last looks at every process. */
void target_add(struct target *target, pid_t pid, pid_t parent);
void target_add_children(struct target *target, pid_t parent);
void target_refresh(struct target *target);

/* Whether all the named processes have ended. */
bool target_has_ended(const struct target *target);

/* A descriptor that is readable at the latest when target_has_ended; or -1. */
int target_end_fd(const struct target *target);

/* Also takes a zeroed target. */
void target_free(struct target *target);

#endif

/* What /proc says about a process or a thread, which may vanish at any moment. */
#ifndef TOOL_LINUX_PROC_H
#define TOOL_LINUX_PROC_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/memory.h"
#include "perfdata/records.h"

struct proc_stat {
    char name[16];
    char state;
    uint64_t threads;
    uint64_t start_ticks; /* since boot */
};

struct proc_mapping {
    struct record_mapping range;
    char *path; /* as the kernel would give it to perf */
};

typedef VEC(pid_t) proc_ids;
typedef VEC(struct proc_mapping) proc_mappings;

/* Opens /proc/PID/NAME, close-on-exec. */
int proc_open(pid_t pid, const char *name, int flags);

/* Reads from the start of an open /proc/PID/task/TID/stat. */
bool proc_read_stat(int fd, struct proc_stat *stat);
bool proc_stat(pid_t pid, struct proc_stat *stat);

/* The last number in a line of /proc/PID/status, such as "Tgid". It is 0 if there is none. */
uint64_t proc_status(pid_t pid, const char *key, int base);

/* The pid by which a process knows itself, which differs in a pid namespace. */
pid_t proc_inner_pid(pid_t pid);

/* Whether every thread has exited. */
bool proc_has_ended(pid_t pid);
bool proc_has_argument(pid_t pid, const char *prefix);

proc_ids proc_threads(pid_t pid);

/* The executable mappings, and with `tables` those of record_may_hold_tables, by address. */
proc_mappings proc_read_mappings(pid_t pid, bool tables);
void proc_free_mappings(proc_mappings *mappings);

/* Opens a folder by the path that the process would use, in its container if it has one. */
int proc_open_folder(pid_t pid, const char *path);

#endif

/* What /proc says about a process or a thread, which may vanish at any moment. */
#ifndef TOOL_LINUX_PROC_H
#define TOOL_LINUX_PROC_H

#include <stdbool.h>
#include <sys/types.h>

#include "base/memory.h"
#include "linux/mapping.h"

struct proc_stat {
    char name[16];
    char state;
    pid_t parent;
    uint64_t threads;
    uint64_t cpu_ticks;
    uint64_t start_ticks; /* since boot */
    uint64_t stack_start; /* a fork keeps it, and an exec nearly always changes it */
};

/* From a thread's schedstat. */
struct proc_schedule {
    uint64_t cpu_time; /* nanoseconds; behind by up to a scheduler tick while the thread runs */
    uint64_t runs;     /* how often it was put on a CPU */
};

struct proc_mapping {
    struct record_mapping range;
    char *path; /* as the kernel would give it to perf */
};

typedef VEC(pid_t) proc_ids;
typedef VEC(struct proc_mapping) proc_mappings;

/* Opens /proc/PID/NAME, close-on-exec. */
int proc_open(pid_t pid, const char *name, int flags);

/* Opens a file that describes this thread alone. That of a process costs time for each thread. */
int proc_open_thread(pid_t tid, const char *name);

/* These read from the start of an open file, so it can be read again and again. */
bool proc_read_stat(int fd, struct proc_stat *stat);
bool proc_read_schedule(int fd, struct proc_schedule *schedule);

/* Describes one thread, which for a process is its first. False with errno. */
bool proc_stat(pid_t tid, struct proc_stat *stat);

bool proc_schedule(pid_t tid, struct proc_schedule *schedule);

struct proc_blocked {
    int64_t call; /* its number */
    uint64_t sp, pc;
};

/* False unless the thread sleeps in a system call. Needs permission to trace, but wakes nothing. */
bool proc_blocked(pid_t tid, struct proc_blocked *blocked);

/* The sizes of all mappings and of the writable ones, in one number. New code changes it. */
uint64_t proc_mapped_sizes(pid_t pid);

/* A number in /proc/sys, such as "kernel/perf_event_paranoid"; 0 if there is none. */
int64_t proc_setting(const char *name);

/* The last number in a line of /proc/PID/status, such as "Tgid". It is 0 if there is none. */
uint64_t proc_status(pid_t pid, const char *key, int base);

/* The pid by which a process knows itself, which differs in a pid namespace. */
pid_t proc_inner_pid(pid_t pid);

/* By how many nanoseconds its CLOCK_MONOTONIC is ahead of ours, through time namespaces. */
int64_t proc_clock_lead(pid_t pid);

/* Whether every thread has exited. */
bool proc_has_ended(pid_t pid);

/* Whether we have the access that reading its memory needs, Yama aside. */
bool proc_is_readable(pid_t pid);

/* Whether it is certain that no seccomp filter applies to the thread. */
bool proc_is_unfiltered(pid_t tid);

bool proc_has_argument(pid_t pid, const char *prefix);

proc_ids proc_threads(pid_t pid);
proc_ids proc_children(pid_t pid);

/* The executable mappings, and with `tables` those of mapping_may_hold_tables, by address. */
proc_mappings proc_read_mappings(pid_t pid, bool tables);
void proc_free_mappings(proc_mappings *mappings);

/* Opens a folder by the path that the process would use, in its container if it has one. */
int proc_open_folder(pid_t pid, const char *path);

/* The same for any file, below an open /proc/PID/root, which outlasts the process. */
int proc_open_in_root(int root, const char *path, int flags);

#endif

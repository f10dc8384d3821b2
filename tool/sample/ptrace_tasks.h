/* The threads and processes that are traced. Changes to them can be sent to a sink, as the records
 * that the kernel would have made. */
#ifndef TOOL_SAMPLE_PTRACE_TASKS_H
#define TOOL_SAMPLE_PTRACE_TASKS_H

#include <sys/queue.h>
#include <time.h>

#include "sample/ptrace_alarm.h"
#include "sample/ptrace_calls.h"
#include "sample/ptrace_mappings.h"

/* The ticker's part of a process. */
struct process_activity {
    clockid_t clock;
    uint64_t checked;   /* when the clock was last read */
    uint64_t accounted; /* the CPU time that readings of its threads have shown */
    int64_t missing;    /* the clock less `accounted`, when it was last read */
    uint64_t search_ns; /* missing time for which no thread has been visited yet */
};

/* The ticker's part of a thread. */
struct thread_activity {
    bool active;
    uint32_t ticks_left;
    TAILQ_ENTRY(traced_thread) link;
    int stat_fd, schedule_fd;
    struct proc_schedule schedule; /* the last reading */
    uint64_t runs_at_interrupt, runs_at_stop, sleeps;
    uint64_t recent;    /* CPU time towards staying active */
    int64_t owed;       /* CPU time that no sample stands for yet */
    uint64_t call_time; /* the same, in watched calls */
};

struct traced_process {
    pid_t pid;
    uint64_t stack_start; /* as in proc_stat */
    TAILQ_HEAD(, traced_thread) threads;
    size_t thread_count;
    TAILQ_ENTRY(traced_process) link;
    struct known_mappings mappings;
    struct shared_capture *capture;
    struct process_activity activity;
};

struct traced_thread {
    pid_t tid; /* first, as the key of the tree */
    struct traced_process *process;
    TAILQ_ENTRY(traced_thread) link;
    char name[16];
    bool seized;      /* false from a suspension until we have attached again */
    bool interrupted; /* and not yet seen to stop */
    uint64_t stops;
    struct call_watch calls;
    struct thread_activity activity;
    struct alarm alarm;
};

struct traced_tasks {
    void *threads; /* a tree for tsearch */
    TAILQ_HEAD(, traced_process) processes;
    size_t process_count;
    const struct record_sink *sink; /* NULL if perf reports the changes */
    bool tables;                    /* as for proc_read_mappings */
};

struct frame_capture;

void tasks_start(struct traced_tasks *tasks, const struct record_sink *sink, bool tables);

struct traced_thread *tasks_find(const struct traced_tasks *tasks, pid_t tid);
struct traced_process *tasks_find_process(const struct traced_tasks *tasks, pid_t pid);

/* `birth` is 0 for a thread that was there before us. Gives NULL if it is gone. */
struct traced_thread *tasks_add(struct traced_tasks *tasks, pid_t tid, uint64_t birth);

/* Its process goes with the last thread. */
void tasks_remove(struct traced_tasks *tasks, struct traced_thread *thread, bool exited);

/* A copy of the ids, so that threads may be removed during a walk. */
proc_ids tasks_list(const struct traced_tasks *tasks);

/* Each gives another one at each call, in a circle. There must be one. */
struct traced_process *tasks_next_process(struct traced_tasks *tasks);
struct traced_thread *tasks_next_thread(struct traced_process *process);

void tasks_name(struct traced_tasks *tasks, struct traced_thread *thread, const char *name);
void tasks_exec(struct traced_tasks *tasks, struct traced_thread *thread);
void tasks_scan_mappings(struct traced_tasks *tasks, const struct traced_thread *thread);

/* A process shares its capture with its forks. The last to exit or exec frees it. */
void tasks_set_capture(struct traced_process *process, struct frame_capture *capture);
struct frame_capture *tasks_capture(const struct traced_process *process);

struct record_id tasks_id(const struct traced_thread *thread, uint64_t time);

#endif

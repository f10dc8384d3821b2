/* The threads and processes that the ptrace sampler follows. Changes to them are sent to the sink
 * as the records that the kernel would have made. */
#ifndef TOOL_SAMPLE_PTRACE_TASKS_H
#define TOOL_SAMPLE_PTRACE_TASKS_H

#include "linux/proc.h"
#include "sample/ptrace_calls.h"

struct traced_process {
    pid_t pid;
    size_t threads;
    proc_mappings mappings;
    uint64_t scanned; /* the time at which `mappings` was true */
};

struct traced_thread {
    pid_t tid;
    struct traced_process *process;
    int stat_fd, schedstat_fd;
    char name[16];
    bool interrupted;  /* and not yet seen to stop */
    uint64_t cpu_time; /* at its last stop */
    int64_t unsampled; /* CPU time that no sample stands for */
    uint32_t idle_ticks;
    struct call_repair repair;
};

struct traced_tasks {
    VEC(struct traced_thread *) threads;
    struct record_sink sink;
    bool tables; /* as for proc_read_mappings */
};

struct traced_thread *tasks_find(const struct traced_tasks *tasks, pid_t tid);

/* `birth` is 0 for a thread that was there before us. Gives NULL if it is gone. */
struct traced_thread *tasks_add(struct traced_tasks *tasks, pid_t tid, uint64_t birth);
void tasks_remove(struct traced_tasks *tasks, struct traced_thread *thread);
void tasks_free(struct traced_tasks *tasks);

void tasks_exec(struct traced_tasks *tasks, struct traced_thread *thread);
void tasks_scan_mappings(struct traced_tasks *tasks, const struct traced_thread *thread);
bool tasks_is_mapped(const struct traced_process *process, uint64_t address);

/* Whether the thread runs or waits for a CPU. Also notices a new name. */
bool tasks_is_running(struct traced_tasks *tasks, struct traced_thread *thread);

/* Nanoseconds, or 0 on a kernel that does not tell. */
uint64_t tasks_cpu_time(const struct traced_thread *thread);

struct record_id tasks_id(const struct traced_thread *thread, uint64_t time);

#endif

#include "sample/ptrace_tasks.h"

#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "runtime/reader.h"

struct shared_capture {
    struct frame_capture *capture;
    size_t users;
};

void tasks_start(struct traced_tasks *tasks, const struct record_sink *sink, bool tables)
{
    *tasks = (struct traced_tasks){.sink = sink, .tables = tables};
    TAILQ_INIT(&tasks->processes);
}

struct record_id tasks_id(const struct traced_thread *thread, uint64_t time)
{
    return (struct record_id){(uint32_t)thread->process->pid, (uint32_t)thread->tid, time};
}

static int compare_ids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

struct traced_thread *tasks_find(const struct traced_tasks *tasks, pid_t tid)
{
    struct traced_thread **found = tfind(&tid, &tasks->threads, compare_ids);
    return found ? *found : NULL;
}

struct traced_process *tasks_find_process(const struct traced_tasks *tasks, pid_t pid)
{
    const struct traced_thread *first = tasks_find(tasks, pid);
    if (first)
        return first->process;
    struct traced_process *process;
    TAILQ_FOREACH(process, &tasks->processes, link)
    if (process->pid == pid)
        break;
    return process;
}

void tasks_set_capture(struct traced_process *process, struct frame_capture *capture)
{
    struct shared_capture *old = process->capture;
    if (old && --old->users == 0) {
        old->capture->free(old->capture);
        free(old);
    }
    process->capture = capture ? xmalloc(sizeof *process->capture) : NULL;
    if (capture)
        *process->capture = (struct shared_capture){capture, 1};
}

struct frame_capture *tasks_capture(const struct traced_process *process)
{
    return process->capture ? process->capture->capture : NULL;
}

void tasks_scan_mappings(struct traced_tasks *tasks, const struct traced_thread *thread)
{
    if (tasks->sink)
        mappings_scan(&thread->process->mappings, tasks_id(thread, 0), tasks->tables, tasks->sink);
}

/* `parent` is NULL unless the process is a fork of one that we trace. */
static struct traced_process *add_process(struct traced_tasks *tasks, pid_t pid,
                                          struct traced_process *parent, uint64_t birth)
{
    struct traced_process *process = xcalloc(1, sizeof *process);
    process->pid = pid;
    process->mappings.time = birth;
    TAILQ_INIT(&process->threads);
    TAILQ_INSERT_TAIL(&tasks->processes, process, link);
    tasks->process_count++;
    if (parent) {
        const struct traced_thread *first = tasks_find(tasks, parent->pid);
        tasks_scan_mappings(tasks, first ? first : TAILQ_FIRST(&parent->threads));
        process->mappings = mappings_inherit(&parent->mappings, birth);
        process->stack_start = parent->stack_start;
        process->capture = parent->capture;
        if (process->capture)
            process->capture->users++;
    }
    return process;
}

static void set_name(struct traced_tasks *tasks, struct traced_thread *thread, const char *name,
                     uint64_t time, bool exec)
{
    snprintf(thread->name, sizeof thread->name, "%s", name);
    if (tasks->sink)
        emit_comm(tasks->sink, tasks_id(thread, time), thread->name, exec);
}

void tasks_name(struct traced_tasks *tasks, struct traced_thread *thread, const char *name)
{
    if (strcmp(name, thread->name) != 0)
        set_name(tasks, thread, name, clock_now(), false);
}

struct traced_thread *tasks_add(struct traced_tasks *tasks, pid_t tid, uint64_t birth)
{
    struct proc_stat stat;
    pid_t pid = (pid_t)proc_status(tid, "Tgid", 10), creator = pid;
    if (!pid || !proc_stat(tid, &stat))
        return NULL;
    struct traced_process *process = tasks_find_process(tasks, pid);
    if (!process) {
        creator = stat.parent;
        process = add_process(tasks, pid, birth ? tasks_find_process(tasks, creator) : NULL, birth);
    }
    if (!process->stack_start)
        process->stack_start = stat.stack_start;
    struct traced_thread *thread = xcalloc(1, sizeof *thread);
    thread->tid = tid;
    thread->process = process;
    TAILQ_INSERT_HEAD(&process->threads, thread, link);
    process->thread_count++;
    if (!tsearch(thread, &tasks->threads, compare_ids))
        abort(); /* out of memory */
    if (tasks->sink && (birth || tid != pid))
        emit_task(tasks->sink, PERF_RECORD_FORK, tasks_id(thread, birth), (uint32_t)creator);
    set_name(tasks, thread, stat.name, birth, false);
    return thread;
}

void tasks_remove(struct traced_tasks *tasks, struct traced_thread *thread, bool exited)
{
    struct traced_process *process = thread->process;
    if (tasks->sink && exited)
        emit_task(tasks->sink, PERF_RECORD_EXIT, tasks_id(thread, clock_now()),
                  (uint32_t)process->pid);
    tdelete(thread, &tasks->threads, compare_ids);
    TAILQ_REMOVE(&process->threads, thread, link);
    free(thread);
    if (--process->thread_count)
        return;
    TAILQ_REMOVE(&tasks->processes, process, link);
    tasks->process_count--;
    tasks_set_capture(process, NULL);
    mappings_forget(&process->mappings, 0);
    free(process);
}

proc_ids tasks_list(const struct traced_tasks *tasks)
{
    proc_ids all = {0};
    const struct traced_process *process;
    const struct traced_thread *thread;
    TAILQ_FOREACH(process, &tasks->processes, link)
    TAILQ_FOREACH(thread, &process->threads, link)
    *vec_push(&all) = thread->tid;
    return all;
}

struct traced_process *tasks_next_process(struct traced_tasks *tasks)
{
    struct traced_process *process = TAILQ_FIRST(&tasks->processes);
    TAILQ_REMOVE(&tasks->processes, process, link);
    TAILQ_INSERT_TAIL(&tasks->processes, process, link);
    return process;
}

struct traced_thread *tasks_next_thread(struct traced_process *process)
{
    struct traced_thread *thread = TAILQ_FIRST(&process->threads);
    TAILQ_REMOVE(&process->threads, thread, link);
    TAILQ_INSERT_TAIL(&process->threads, thread, link);
    return thread;
}

void tasks_exec(struct traced_tasks *tasks, struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    struct proc_stat stat = {0};
    proc_stat(thread->tid, &stat);
    uint64_t now = clock_now();
    set_name(tasks, thread, stat.name, now, true);
    process->stack_start = stat.stack_start;
    tasks_set_capture(process, NULL);
    mappings_forget(&process->mappings, now);
    tasks_scan_mappings(tasks, thread);
}

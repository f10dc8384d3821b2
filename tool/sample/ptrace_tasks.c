#include "sample/ptrace_tasks.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

struct record_id tasks_id(const struct traced_thread *thread, uint64_t time)
{
    return (struct record_id){(uint32_t)thread->process->pid, (uint32_t)thread->tid, time};
}

struct traced_thread *tasks_find(const struct traced_tasks *tasks, pid_t tid)
{
    for (size_t i = 0; i < tasks->threads.count; i++)
        if (tasks->threads.items[i]->tid == tid)
            return tasks->threads.items[i];
    return NULL;
}

static struct traced_process *find_process(const struct traced_tasks *tasks, pid_t pid)
{
    for (size_t i = 0; i < tasks->threads.count; i++)
        if (tasks->threads.items[i]->process->pid == pid)
            return tasks->threads.items[i]->process;
    return NULL;
}

/* Readers give a child its parent's mappings, so those are not news. */
static struct traced_process *new_process(pid_t pid, const struct traced_process *parent,
                                          uint64_t birth)
{
    struct traced_process *process = xcalloc(1, sizeof *process);
    process->pid = pid;
    process->scanned = birth;
    for (size_t i = 0; parent && i < parent->mappings.count; i++) {
        const struct proc_mapping *mapping = &parent->mappings.items[i];
        *vec_push(&process->mappings) =
            (struct proc_mapping){mapping->range, xstrdup(mapping->path)};
    }
    return process;
}

static int open_thread_file(pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return proc_open(tid, path, O_RDONLY);
}

static char read_state(struct traced_tasks *tasks, struct traced_thread *thread, uint64_t time,
                       bool exec)
{
    struct proc_stat stat;
    if (!proc_read_stat(thread->stat_fd, &stat))
        return 'X';
    if (exec || strcmp(stat.name, thread->name) != 0) {
        memcpy(thread->name, stat.name, sizeof thread->name);
        emit_comm(&tasks->sink, tasks_id(thread, time), thread->name, exec);
    }
    return stat.state;
}

struct traced_thread *tasks_add(struct traced_tasks *tasks, pid_t tid, uint64_t birth)
{
    pid_t pid = (pid_t)proc_status(tid, "Tgid", 10), parent = pid;
    if (!pid)
        return NULL;
    struct traced_thread *thread = xcalloc(1, sizeof *thread);
    thread->tid = tid;
    thread->process = find_process(tasks, pid);
    if (!thread->process) {
        parent = (pid_t)proc_status(tid, "PPid", 10);
        const struct traced_thread *forker = birth ? tasks_find(tasks, parent) : NULL;
        if (forker)
            tasks_scan_mappings(tasks, forker);
        thread->process = new_process(pid, find_process(tasks, parent), birth);
    }
    thread->process->threads++;
    thread->stat_fd = open_thread_file(tid, "stat");
    thread->schedstat_fd = open_thread_file(tid, "schedstat");
    thread->cpu_time = tasks_cpu_time(thread);
    *vec_push(&tasks->threads) = thread;
    if (birth || tid != pid)
        emit_task(&tasks->sink, PERF_RECORD_FORK, tasks_id(thread, birth), (uint32_t)parent);
    read_state(tasks, thread, birth, false);
    return thread;
}

static void free_thread(struct traced_thread *thread)
{
    if (--thread->process->threads == 0) {
        proc_free_mappings(&thread->process->mappings);
        free(thread->process);
    }
    if (thread->stat_fd >= 0)
        close(thread->stat_fd);
    if (thread->schedstat_fd >= 0)
        close(thread->schedstat_fd);
    free(thread);
}

void tasks_remove(struct traced_tasks *tasks, struct traced_thread *thread)
{
    struct record_id id = tasks_id(thread, clock_now());
    emit_task(&tasks->sink, PERF_RECORD_EXIT, id, id.pid);
    for (size_t i = 0; i < tasks->threads.count; i++)
        if (tasks->threads.items[i] == thread)
            tasks->threads.items[i] = tasks->threads.items[--tasks->threads.count];
    free_thread(thread);
}

void tasks_free(struct traced_tasks *tasks)
{
    for (size_t i = 0; i < tasks->threads.count; i++)
        free_thread(tasks->threads.items[i]);
    free(tasks->threads.items);
}

void tasks_exec(struct traced_tasks *tasks, struct traced_thread *thread)
{
    uint64_t now = clock_now();
    read_state(tasks, thread, now, true);
    proc_free_mappings(&thread->process->mappings);
    thread->process->scanned = now;
    tasks_scan_mappings(tasks, thread);
}

static const struct proc_mapping *mapping_at(const proc_mappings *mappings, uint64_t address)
{
    size_t low = 0, high = mappings->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct record_mapping *range = &mappings->items[middle].range;
        if (address < range->address)
            high = middle;
        else if (address - range->address >= range->length)
            low = middle + 1;
        else
            return &mappings->items[middle];
    }
    return NULL;
}

bool tasks_is_mapped(const struct traced_process *process, uint64_t address)
{
    const struct proc_mapping *mapping = mapping_at(&process->mappings, address);
    return mapping && mapping->range.protection & PROT_EXEC;
}

/* A part of an old mapping is nothing new, nor is a file that was only renamed or deleted. */
static bool is_known(const proc_mappings *known, const struct record_mapping *range)
{
    const struct proc_mapping *found = mapping_at(known, range->address);
    if (!found)
        return false;
    const struct record_mapping *old = &found->range;
    return old->inode == range->inode && !((old->protection ^ range->protection) & PROT_EXEC) &&
           old->address - old->offset == range->address - range->offset &&
           old->address + old->length >= range->address + range->length;
}

void tasks_scan_mappings(struct traced_tasks *tasks, const struct traced_thread *thread)
{
    struct traced_process *process = thread->process;
    uint64_t now = clock_now();
    proc_mappings found = proc_read_mappings(thread->tid, tasks->tables);
    if (!found.count)
        return;
    /* A mapping gets the earliest time at which it can have been made. With a later one, perf
     * would let it cover the JIT code that has been loaded into it since. */
    struct record_id id = tasks_id(thread, process->scanned);
    for (size_t i = 0; i < found.count; i++)
        if (!is_known(&process->mappings, &found.items[i].range))
            emit_mmap(&tasks->sink, id, &found.items[i].range, found.items[i].path);
    proc_free_mappings(&process->mappings);
    process->mappings = found;
    process->scanned = now;
}

bool tasks_is_running(struct traced_tasks *tasks, struct traced_thread *thread)
{
    return read_state(tasks, thread, clock_now(), false) == 'R';
}

uint64_t tasks_cpu_time(const struct traced_thread *thread)
{
    char text[96];
    ssize_t size = pread(thread->schedstat_fd, text, sizeof text - 1, 0);
    if (size <= 0)
        return 0;
    text[size] = '\0';
    return strtoull(text, NULL, 10);
}

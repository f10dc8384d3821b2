/* A running process as a live_host: its memory, its clock, and the notes in its loaded files. The
 * notes are read from memory, so deleted files and other mount namespaces make no difference. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "linux/memory.h"
#include "linux/proc.h"
#include "live/notes.h"

struct process {
    struct live_host host;
    int folder;       /* /proc/PID, which names this process even after its pid is reused */
    pid_t thread;     /* whose view of memory is read: the first thread may exit before the rest */
    uint64_t modules; /* a hash of the loaded files in which `anchors` were sought */
    live_addresses anchors;
};

/* Gives 0 or an errno. */
static int read_thread(pid_t thread, uint64_t address, void *into, size_t size)
{
    struct memory memory = memory_of_process(thread);
    return memory_read(&memory, address, into, size) ? 0 : errno;
}

/* Gives 0 if the thread has memory that we may read, and otherwise an errno. */
static int probe(pid_t thread)
{
    char byte;
    int error = read_thread(thread, 0, &byte, 1);
    return error == EFAULT ? 0 : error;
}

/* A thread that has not exited, or 0. */
static pid_t find_thread(const struct process *process)
{
    if (faccessat(process->folder, "stat", F_OK, 0) < 0)
        return 0;
    if (probe(process->host.pid) != ESRCH)
        return process->host.pid;
    proc_ids threads = proc_threads(process->host.pid);
    pid_t found = 0;
    for (size_t i = 0; i < threads.count && !found; i++)
        if (probe(threads.items[i]) != ESRCH)
            found = threads.items[i];
    free(threads.items);
    return found;
}

static bool read_memory(struct live_host *host, uint64_t address, void *into, size_t size)
{
    struct process *process = (struct process *)host;
    int error = read_thread(process->thread, address, into, size);
    if (error != ESRCH)
        return error == 0;
    process->thread = find_thread(process);
    return process->thread && read_thread(process->thread, address, into, size) == 0;
}

static bool has_ended(const struct live_host *host)
{
    return find_thread((const struct process *)host) == 0;
}

/* Gives where each file with code has its start mapped, and a hash of which files those are. */
static uint64_t find_modules(const proc_mappings *mappings, live_addresses *bases)
{
    uint64_t hash = 1, base = 0, base_inode = 0;
    for (size_t i = 0; i < mappings->count; i++) {
        const struct record_mapping *range = &mappings->items[i].range;
        uint64_t inode = range->inode;
        if (inode == 0)
            continue;
        if (range->offset == 0 && range->protection & PROT_READ && !(range->flags & MAP_SHARED)) {
            if (inode == base_inode) /* a small file's segments may share its first page */
                *vec_push(bases) = base;
            base = range->address;
            base_inode = inode;
        }
        if (range->protection & PROT_EXEC && inode == base_inode) {
            *vec_push(bases) = base;
            hash = hash_word(hash_word(hash, base), inode);
            base_inode = 0;
        }
    }
    return hash;
}

static const live_addresses *find_anchors(struct live_host *host)
{
    struct process *process = (struct process *)host;
    if (probe(process->thread) == ESRCH)
        process->thread = find_thread(process);
    proc_mappings mappings = proc_read_mappings(process->thread, true);
    live_addresses bases = {0};
    uint64_t modules = find_modules(&mappings, &bases);
    if (modules != process->modules) {
        process->modules = modules;
        process->anchors.count = 0;
        for (size_t i = 0; i < bases.count; i++)
            live_find_notes(host, bases.items[i], &process->anchors);
    }
    proc_free_mappings(&mappings);
    free(bases.items);
    return &process->anchors;
}

static void close_process(struct live_host *host)
{
    struct process *process = (struct process *)host;
    close(process->folder);
    free(process->anchors.items);
    free(process);
}

struct live_host *live_host_open(pid_t pid)
{
    int folder = proc_open(pid, ".", O_PATH | O_DIRECTORY);
    if (folder < 0)
        return NULL;
    struct process *process = xcalloc(1, sizeof *process);
    process->host = (struct live_host){pid,       proc_clock_lead(pid), read_memory, find_anchors,
                                       has_ended, close_process};
    process->folder = folder;
    process->thread = find_thread(process);
    int error = probe(process->thread ? process->thread : pid);
    if (error == 0)
        return &process->host;
    close_process(&process->host);
    errno = error;
    return NULL;
}

char *live_explain(pid_t pid, int error)
{
    if (error == ENOENT)
        return xformat("there is no process %d", pid);
    if (error == ESRCH)
        return xformat("process %d has ended, or is a kernel thread", pid);
    if (error == EPERM || error == EACCES)
        return xformat("no permission to read the memory of process %d; run as root (in a "
                       "container, with CAP_SYS_PTRACE), or as its owner where "
                       "kernel.yama.ptrace_scope is 0",
                       pid);
    return xformat("cannot read the memory of process %d: process_vm_readv: %s", pid,
                   strerror(error));
}

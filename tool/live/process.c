/* A running process as a live_host: its memory, its clock, and the notes in its loaded files. The
 * notes are read from memory, so deleted files and other mount namespaces make no difference. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "live/notes.h"

struct process {
    struct live_host host;
    int folder;       /* /proc/PID, which names this process even after its pid is reused */
    pid_t thread;     /* whose view of memory is read: the first thread may exit before the rest */
    uint64_t modules; /* a hash of the loaded files in which `anchors` were sought */
    live_addresses anchors;
};

static FILE *open_text(int folder, const char *name)
{
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* Gives 0 or an errno. */
static int read_thread(pid_t thread, uint64_t address, void *into, size_t size)
{
    struct iovec ours = {into, size}, theirs = {(void *)(uintptr_t)address, size};
    ssize_t count = process_vm_readv(thread, &ours, 1, &theirs, 1, 0);
    if (count < 0)
        return errno;
    return (size_t)count == size ? 0 : EFAULT;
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
    int fd = openat(process->folder, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *threads = fd < 0 ? NULL : fdopendir(fd);
    if (!threads)
        return 0;
    pid_t found = 0;
    for (struct dirent *entry; !found && (entry = readdir(threads));) {
        pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        if (thread > 0 && probe(thread) != ESRCH)
            found = thread;
    }
    closedir(threads);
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
static uint64_t find_modules(FILE *maps, live_addresses *bases)
{
    uint64_t hash = 1, base = 0, base_inode = 0;
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, maps) > 0) {
        uint64_t start, offset, inode;
        char access[5];
        if (sscanf(line, "%" SCNx64 "-%*x %4s %" SCNx64 " %*s %" SCNu64, &start, access, &offset,
                   &inode) != 4 ||
            inode == 0)
            continue;
        if (offset == 0 && access[0] == 'r' && access[3] == 'p') {
            if (inode == base_inode) /* a small file's segments may share its first page */
                *vec_push(bases) = base;
            base = start;
            base_inode = inode;
        }
        if (access[2] == 'x' && inode == base_inode) {
            *vec_push(bases) = base;
            hash = hash_word(hash_word(hash, base), inode);
            base_inode = 0;
        }
    }
    free(line);
    return hash;
}

static const live_addresses *find_anchors(struct live_host *host)
{
    struct process *process = (struct process *)host;
    char name[48];
    if (probe(process->thread) == ESRCH)
        process->thread = find_thread(process);
    snprintf(name, sizeof name, "task/%d/maps", process->thread);
    FILE *maps = open_text(process->folder, name);
    live_addresses bases = {0};
    uint64_t modules = maps ? find_modules(maps, &bases) : 0;
    if (modules != process->modules) {
        process->modules = modules;
        process->anchors.count = 0;
        for (size_t i = 0; i < bases.count; i++)
            live_find_notes(host, bases.items[i], &process->anchors);
    }
    if (maps)
        fclose(maps);
    free(bases.items);
    return &process->anchors;
}

static ino_t namespace_of(int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, 0) == 0 ? status.st_ino : 0;
}

/* The file describes the namespace of the process's children, which is nearly always its own. */
static int64_t clock_offset(int folder)
{
    if (namespace_of(folder, "ns/time") != namespace_of(folder, "ns/time_for_children"))
        return 0;
    FILE *offsets = open_text(folder, "timens_offsets");
    if (!offsets)
        return 0;
    int64_t seconds = 0, nanoseconds = 0;
    int fields = fscanf(offsets, "monotonic %" SCNd64 " %" SCNd64, &seconds, &nanoseconds);
    fclose(offsets);
    return fields == 2 ? seconds * 1000000000 + nanoseconds : 0;
}

static int64_t clock_lead(int folder)
{
    int self = open("/proc/self", O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool shared = namespace_of(self, "ns/time") == namespace_of(folder, "ns/time");
    int64_t lead = shared ? 0 : clock_offset(folder) - clock_offset(self);
    if (self >= 0)
        close(self);
    return lead;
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
    char path[32];
    snprintf(path, sizeof path, "/proc/%d", pid);
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0)
        return NULL;
    struct process *process = xcalloc(1, sizeof *process);
    process->host = (struct live_host){pid,          clock_lead(folder), read_memory,
                                       find_anchors, has_ended,          close_process};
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

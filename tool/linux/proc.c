#include "linux/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int proc_open(pid_t pid, const char *name, int flags)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return open(path, flags | O_CLOEXEC);
}

int proc_open_thread(pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "task/%d/%s", tid, name);
    return proc_open(tid, path, O_RDONLY);
}

static bool read_text(int fd, char *text, size_t capacity)
{
    ssize_t size = fd < 0 ? -1 : pread(fd, text, capacity - 1, 0);
    text[size > 0 ? size : 0] = '\0';
    return size > 0;
}

static void read_and_close(int fd, char *text, size_t capacity)
{
    read_text(fd, text, capacity);
    if (fd >= 0)
        close(fd);
}

static FILE *open_text(pid_t pid, const char *name)
{
    int fd = proc_open(pid, name, O_RDONLY);
    return fd < 0 ? NULL : fdopen(fd, "r");
}

/* The number that comes `skip` fields after the one at `text`. */
static uint64_t field_after(const char *text, int skip)
{
    for (; text && skip > 0; skip--)
        text = strchr(text + 1, ' ');
    return text ? strtoull(text, NULL, 10) : 0;
}

bool proc_read_stat(int fd, struct proc_stat *stat)
{
    char text[1024];
    if (!read_text(fd, text, sizeof text))
        return false;
    const char *before = strchr(text, '('), *after = strrchr(text, ')');
    if (!before || !after || strlen(after) < 3)
        return false;
    snprintf(stat->name, sizeof stat->name, "%.*s", (int)(after - before - 1), before + 1);
    stat->state = after[2];
    stat->parent = (pid_t)field_after(after + 2, 1);
    stat->threads = field_after(after + 2, 17);
    stat->cpu_ticks = field_after(after + 2, 11) + field_after(after + 2, 12);
    stat->start_ticks = field_after(after + 2, 19);
    stat->stack_start = field_after(after + 2, 25);
    return true;
}

bool proc_read_schedule(int fd, struct proc_schedule *schedule)
{
    char text[96];
    if (!read_text(fd, text, sizeof text))
        return false;
    *schedule = (struct proc_schedule){field_after(text, 0), field_after(text, 2)};
    return true;
}

bool proc_schedule(pid_t tid, struct proc_schedule *schedule)
{
    int fd = proc_open_thread(tid, "schedstat");
    bool found = proc_read_schedule(fd, schedule);
    if (fd >= 0)
        close(fd);
    return found;
}

bool proc_blocked(pid_t tid, struct proc_blocked *blocked)
{
    struct proc_stat stat;
    if (!proc_stat(tid, &stat) || (stat.state != 'S' && stat.state != 'D'))
        return false;
    char text[256]; /* the call's number and six arguments, then sp and pc */
    read_and_close(proc_open_thread(tid, "syscall"), text, sizeof text);
    return sscanf(text, "%" SCNd64 " %*s %*s %*s %*s %*s %*s %" SCNx64 " %" SCNx64, &blocked->call,
                  &blocked->sp, &blocked->pc) == 3;
}

uint64_t proc_mapped_sizes(pid_t pid)
{
    char text[160];
    read_and_close(proc_open(pid, "statm", O_RDONLY), text, sizeof text);
    return *text ? field_after(text, 0) << 32 ^ field_after(text, 5) : 0;
}

int64_t proc_setting(const char *name)
{
    char path[96], text[32];
    snprintf(path, sizeof path, "/proc/sys/%s", name);
    read_and_close(open(path, O_RDONLY | O_CLOEXEC), text, sizeof text);
    return strtoll(text, NULL, 10);
}

bool proc_stat(pid_t tid, struct proc_stat *stat)
{
    int fd = proc_open_thread(tid, "stat");
    if (fd < 0)
        return false;
    bool found = proc_read_stat(fd, stat);
    close(fd);
    return found;
}

uint64_t proc_status(pid_t pid, const char *key, int base)
{
    FILE *status = open_text(pid, "status");
    if (!status)
        return 0;
    uint64_t value = 0;
    size_t length = strlen(key);
    char line[512];
    while (fgets(line, sizeof line, status)) {
        const char *last = strrchr(line, '\t');
        if (last && strncmp(line, key, length) == 0 && line[length] == ':') {
            value = strtoull(last, NULL, base);
            break;
        }
    }
    fclose(status);
    return value;
}

pid_t proc_inner_pid(pid_t pid)
{
    pid_t inner = (pid_t)proc_status(pid, "NSpid", 10);
    return inner ? inner : pid;
}

static ino_t namespace_of(pid_t pid, const char *kind)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
    struct stat status;
    return stat(path, &status) == 0 ? status.st_ino : 0;
}

/* The file describes the namespace of the process's children, which is nearly always its own. */
static int64_t clock_offset(pid_t pid)
{
    if (namespace_of(pid, "time") != namespace_of(pid, "time_for_children"))
        return 0;
    char text[128];
    read_and_close(proc_open(pid, "timens_offsets", O_RDONLY), text, sizeof text);
    int64_t seconds = 0, nanoseconds = 0;
    int fields = sscanf(text, "monotonic %" SCNd64 " %" SCNd64, &seconds, &nanoseconds);
    return fields == 2 ? seconds * 1000000000 + nanoseconds : 0;
}

int64_t proc_clock_lead(pid_t pid)
{
    bool shared = namespace_of(getpid(), "time") == namespace_of(pid, "time");
    return shared ? 0 : clock_offset(pid) - clock_offset(getpid());
}

bool proc_has_ended(pid_t pid)
{
    struct proc_stat stat;
    if (!proc_stat(pid, &stat)) /* which also happens when we run out of descriptors */
        return kill(pid, 0) < 0 && errno == ESRCH;
    return (stat.state == 'Z' || stat.state == 'X') && stat.threads <= 1;
}

bool proc_is_readable(pid_t pid)
{
    int fd = proc_open(pid, "maps", O_RDONLY);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || (errno != EACCES && errno != EPERM);
}

bool proc_is_unfiltered(pid_t tid)
{
    errno = 0;
    return proc_status(tid, "Seccomp", 10) == 0 && !errno;
}

bool proc_has_argument(pid_t pid, const char *prefix)
{
    FILE *arguments = open_text(pid, "cmdline");
    if (!arguments)
        return false;
    char *word = NULL;
    size_t capacity = 0;
    bool found = false;
    while (!found && getdelim(&word, &capacity, '\0', arguments) > 0)
        found = strncmp(word, prefix, strlen(prefix)) == 0;
    free(word);
    fclose(arguments);
    return found;
}

proc_ids proc_threads(pid_t pid)
{
    proc_ids threads = {0};
    int fd = proc_open(pid, "task", O_RDONLY | O_DIRECTORY);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return threads;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            *vec_push(&threads) = (pid_t)strtol(entry->d_name, NULL, 10);
    closedir(folder);
    return threads;
}

proc_ids proc_children(pid_t pid)
{
    proc_ids threads = proc_threads(pid), children = {0};
    char *word = NULL;
    size_t capacity = 0;
    for (size_t i = 0; i < threads.count; i++) {
        int fd = proc_open_thread(threads.items[i], "children");
        FILE *list = fd < 0 ? NULL : fdopen(fd, "r");
        if (!list)
            continue;
        while (getdelim(&word, &capacity, ' ', list) > 0)
            *vec_push(&children) = (pid_t)strtol(word, NULL, 10);
        fclose(list);
    }
    free(word);
    free(threads.items);
    return children;
}

static bool parse_mapping(char *line, bool tables, struct proc_mapping *mapping)
{
    const char *access = strchr(line, ' ');
    if (!access || strlen(access) < 5 || (access[3] != 'x' && !tables))
        return false;
    struct record_mapping range = {
        .protection = (access[3] == 'x' ? PROT_EXEC : 0u) | (access[1] == 'r' ? PROT_READ : 0u) |
                      (access[2] == 'w' ? PROT_WRITE : 0u),
        .flags = access[4] == 's' ? MAP_SHARED : MAP_PRIVATE,
    };
    uint64_t end = 0;
    int used = 0;
    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %x:%x %" SCNu64 " %n", &range.address,
               &end, &range.offset, &range.major, &range.minor, &range.inode, &used) != 6)
        return false;
    if (access[3] != 'x' && !mapping_may_hold_tables(&range))
        return false;
    range.length = end - range.address;
    char *path = line + used;
    path[strcspn(path, "\n")] = '\0';
    for (char *at = path; (at = strstr(at, "\\012")); *at++ = '\n') /* the kernel's only escape */
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    bool anonymous = !*path || strncmp(path, "[anon:", 6) == 0;
    if (anonymous)
        range.offset = range.address;
    *mapping = (struct proc_mapping){range, xstrdup(anonymous ? "//anon" : path)};
    return true;
}

proc_mappings proc_read_mappings(pid_t pid, bool tables)
{
    proc_mappings mappings = {0};
    FILE *maps = open_text(pid, "maps");
    if (!maps)
        return mappings;
    char *line = NULL;
    size_t capacity = 0;
    struct proc_mapping mapping;
    while (getline(&line, &capacity, maps) > 0)
        if (parse_mapping(line, tables, &mapping))
            *vec_push(&mappings) = mapping;
    free(line);
    fclose(maps);
    return mappings;
}

void proc_free_mappings(proc_mappings *mappings)
{
    for (size_t i = 0; i < mappings->count; i++)
        free(mappings->items[i].path);
    free(mappings->items);
    *mappings = (proc_mappings){0};
}

int proc_open_in_root(int root, const char *path, int flags)
{
    /* An absolute link inside a container must not lead to our own files. */
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(__NR_openat2, root, path, &how, sizeof how);
    if (fd < 0 && (errno == ENOSYS || errno == EPERM)) {
        const char *relative = path + strspn(path, "/");
        fd = openat(root, *relative ? relative : ".", (int)how.flags | O_NOFOLLOW);
    }
    return fd;
}

int proc_open_folder(pid_t pid, const char *path)
{
    int root = proc_open(pid, "root", O_PATH | O_DIRECTORY);
    if (root < 0)
        return -1;
    int folder = proc_open_in_root(root, path, O_PATH | O_DIRECTORY);
    close(root);
    return folder;
}

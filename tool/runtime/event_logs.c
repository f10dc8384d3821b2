#include "runtime/event_logs.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/message.h"
#include "base/number.h"
#include "linux/proc.h"
#include "runtime/stdio_buffer.h"

#define SECOND UINT64_C(1000000000)
#define SEARCH_INTERVAL (SECOND / 20)

enum {
    READ_BYTES = 64 << 10,
    POLL_BYTES = 1 << 20, /* at most, so that samples do not wait for long */
    LONGEST_LINE = 64 << 20,
    MOST_LOGS = 256,
    MOST_TRIES = 20
};

struct event_log {
    char *name;
    int fd;
    uint64_t stream;  /* its writer's FILE, if that is buffered; else 0 */
    off_t offset;     /* it may be past the end of the file, in that buffer */
    VEC(char) text;   /* the start of a line */
    unsigned tries;   /* to find that FILE */
    bool is_skipping; /* the rest of a line that is too long */
    void *parser;
};

struct event_logs {
    const struct reader_process *process;
    const struct event_log_format *format;
    void *context;
    char *pattern;
    uint64_t began, next_search;
    VEC(struct event_log) logs;
};

struct event_logs *event_logs_new(const struct reader_process *process,
                                  const struct event_log_format *format, void *context)
{
    if (!process->events_folder)
        return NULL;
    pid_t inner = proc_inner_pid(process->pid);
    struct event_logs *logs = xmalloc(sizeof *logs);
    *logs =
        (struct event_logs){.process = process,
                            .format = format,
                            .context = context,
                            .pattern = xformat("%s%d%s", format->prefix,
                                               inner > 0 ? inner : process->pid, format->suffix),
                            .began = clock_now()};
    return logs;
}

/* A log counts time from about when its file was made. */
static uint64_t creation_time(int fd)
{
    struct statx status;
    struct timespec wall;
    uint64_t now = clock_now();
    clock_gettime(CLOCK_REALTIME, &wall);
    if (statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0 || !(status.stx_mask & STATX_BTIME))
        return now;
    int64_t age = (wall.tv_sec - status.stx_btime.tv_sec) * (int64_t)SECOND + wall.tv_nsec -
                  status.stx_btime.tv_nsec;
    return age > 0 && (uint64_t)age < now ? now - (uint64_t)age : now;
}

static void open_log(struct event_logs *logs, int folder, const char *name)
{
    for (size_t i = 0; i < logs->logs.count; i++) {
        struct event_log *log = &logs->logs.items[i];
        if (strcmp(log->name, name) != 0)
            continue;
        /* Not at the first sight: the file is made before its stream has a descriptor. */
        if (logs->format->is_buffered && !log->stream && log->tries++ < MOST_TRIES)
            log->stream = stdio_find_stream(&logs->process->memory, log->fd);
        return;
    }
    int fd = logs->logs.count < MOST_LOGS
                 ? openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)
                 : -1;
    if (fd >= 0)
        *vec_push(&logs->logs) =
            (struct event_log){.name = xstrdup(name),
                               .fd = fd,
                               .parser = logs->format->open(logs->context, creation_time(fd))};
}

static void search(struct event_logs *logs)
{
    DIR *folder = *logs->process->events_folder ? opendir(logs->process->events_folder) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (fnmatch(logs->pattern, entry->d_name, 0) == 0)
            open_log(logs, dirfd(folder), entry->d_name);
    if (folder)
        closedir(folder);
    logs->next_search = clock_now() + SEARCH_INTERVAL;
}

/* The last `fresh` bytes of the text are new. */
static void take_lines(const struct event_logs *logs, struct event_log *log, size_t fresh)
{
    char *line = log->text.items, *end = line + log->text.count;
    for (char *at = end - fresh; (at = memchr(at, '\n', (size_t)(end - at))); line = ++at) {
        *at = '\0';
        if (!log->is_skipping)
            logs->format->take_line(log->parser, line);
        log->is_skipping = false;
    }
    log->is_skipping |= end - line > LONGEST_LINE;
    log->text.count = log->is_skipping ? 0 : (size_t)(end - line);
    if (line != log->text.items)
        memmove(log->text.items, line, log->text.count);
}

static void take_bytes(const struct event_logs *logs, struct event_log *log, size_t count)
{
    log->offset += (off_t)count;
    log->text.count += count;
    take_lines(logs, log, count);
}

/* A quiet process may keep its latest events in its buffer for good. */
static void read_unflushed(const struct event_logs *logs, struct event_log *log)
{
    off_t start = 0;
    vec_reserve(&log->text, READ_BYTES);
    char *space = log->text.items + log->text.count;
    size_t size = stdio_read_unflushed(&logs->process->memory, log->stream, log->fd, space,
                                       READ_BYTES, &start);
    size_t known = (size_t)(log->offset - start);
    if (log->offset < start || known >= size)
        return;
    memmove(space, space + known, size - known);
    take_bytes(logs, log, size - known);
}

static void read_log(const struct event_logs *logs, struct event_log *log, off_t until)
{
    off_t start = log->offset;
    while (log->offset < until) {
        vec_reserve(&log->text, READ_BYTES);
        ssize_t count = pread(log->fd, log->text.items + log->text.count, READ_BYTES, log->offset);
        if (count <= 0)
            break;
        take_bytes(logs, log, (size_t)count);
    }
    if (log->stream)
        read_unflushed(logs, log);
    /* A long run must not fill the disk with what has been read. */
    if (start / POLL_BYTES != log->offset / POLL_BYTES)
        fallocate(log->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0,
                  log->offset - POLL_BYTES / 2);
}

void event_logs_poll(struct event_logs *logs)
{
    if (logs && clock_now() >= logs->next_search)
        search(logs);
    for (size_t i = 0; logs && i < logs->logs.count; i++)
        read_log(logs, &logs->logs.items[i], logs->logs.items[i].offset + POLL_BYTES);
}

static void close_log(const struct event_logs *logs, struct event_log *log)
{
    read_log(logs, log, lseek(log->fd, 0, SEEK_END));
    logs->format->close(log->parser);
    close(log->fd);
    free(log->text.items);
    free(log->name);
}

void event_logs_close(struct event_logs *logs)
{
    if (!logs)
        return;
    search(logs);
    /* A fork that is about to run another program has no log either. */
    bool is_brief = logs->process->launched && clock_now() - logs->began < SECOND / 2;
    if (logs->logs.count == 0 && !is_brief)
        message_warn(
            "process %d gave no events: %s takes the options for them only as it starts; %s",
            logs->process->pid, logs->format->runtime, logs->format->remedy);
    for (size_t i = 0; i < logs->logs.count; i++)
        close_log(logs, &logs->logs.items[i]);
    free(logs->logs.items);
    free(logs->pattern);
    free(logs);
}

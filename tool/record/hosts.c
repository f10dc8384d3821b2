#include "record/hosts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/path.h"
#include "jitfiles/file_names.h"
#include "jitfiles/tracks_writer.h"
#include "linux/proc.h"
#include "live/dump.h"
#include "live/live.h"

#define READING_NANOSECONDS 100000000
#define SLOWEST_SEARCH_NANOSECONDS 1000000000

struct scope_dump {
    uint32_t scope;
    struct live_dump *dump;
};

/* One program in one process: an exec starts another. */
struct host {
    struct hosts *hosts;
    pid_t pid;
    uint64_t born; /* 0 if that was before the recording */
    uint64_t next_reading;
    struct live *live; /* NULL until its first reading */
    bool follows_code;
    VEC(struct scope_dump) dumps;
};

struct marker {
    struct record_id id;
    char *path;
};

struct hosts {
    const struct output_folder *folder;
    struct record_sink file, next;
    bool wants_code, failed;
    uint64_t resumed; /* older compiler events are in the recording of an earlier period */
    VEC(struct host *) processes;
    VEC(struct marker) markers; /* they wait until the process's own first records are out */
    struct track_file tracks;
};

/* ---- Code ---- */

static bool read_host(void *context, uint64_t address, void *into, size_t size)
{
    struct live_host *host = context;
    return host->read(host, address, into, size);
}

static struct scope_dump open_dump(struct host *process, const struct live_event *event)
{
    struct hosts *hosts = process->hosts;
    uint32_t pid = (uint32_t)process->pid;
    struct live_dump_source source = {pid, event->machine, event->detail >= JITSCOPE_DETAIL_IR,
                                      read_host, live_host_of(process->live)};
    char *folder = output_folder_make_dump_folder(hosts->folder, pid);
    struct live_dump *dump = live_dump_open(folder, &source, event->time);
    free(folder);
    if (live_dump_path(dump)) {
        struct record_id id = {pid, pid, process->born ? clock_now() : 0};
        *vec_push(&hosts->markers) = (struct marker){id, xstrdup(live_dump_path(dump))};
    }
    return (struct scope_dump){event->scope, dump};
}

static void close_dump(struct host *process, size_t index)
{
    process->hosts->failed |= !live_dump_close(process->dumps.items[index].dump);
    process->dumps.items[index] = process->dumps.items[--process->dumps.count];
}

static void take_event(void *context, const struct live_event *event)
{
    struct host *process = context;
    if (event->type == LIVE_COMPILER_EVENT && event->time < process->hosts->resumed)
        return;
    size_t index = 0;
    while (index < process->dumps.count && process->dumps.items[index].scope != event->scope)
        index++;
    if (index == process->dumps.count) {
        if (event->type != LIVE_ADD && event->type != LIVE_COMPILER_EVENT)
            return;
        struct scope_dump opened = open_dump(process, event);
        *vec_push(&process->dumps) = opened;
    }
    struct live_dump *dump = process->dumps.items[index].dump;
    if (event->type == LIVE_ADD)
        live_dump_add(dump, event->time, event->record);
    else if (event->type == LIVE_REMOVE)
        live_dump_remove(dump, event->time, event->start, event->length);
    else if (event->type == LIVE_PATCH)
        live_dump_patch(dump, event->time, event->start, event->length);
    else if (event->type == LIVE_COMPILER_EVENT)
        live_dump_event(dump, event->stored);
    else
        close_dump(process, index);
}

/* The dumps that the library writes in that process, which `record` gathers anyway. */
static size_t count_own_dumps(pid_t pid)
{
    uint32_t inner_pid = (uint32_t)proc_inner_pid(pid);
    proc_mappings mappings = proc_read_mappings(pid, false);
    size_t count = 0;
    for (size_t i = 0; i < mappings.count; i++) {
        const char *path = mappings.items[i].path;
        char *folder = path_folder(path);
        count += path_dump_folder_pid(folder) && jit_file_pid(JIT_FILE_DUMP, path) == inner_pid;
        free(folder);
    }
    proc_free_mappings(&mappings);
    return count;
}

static void follow_code(struct host *process, enum live_effort effort)
{
    if (!process->follows_code)
        return;
    live_follow(process->live, effort, take_event, process);
    for (size_t i = 0; i < process->dumps.count; i++)
        live_dump_flush(process->dumps.items[i].dump);
}

static void decide_on_code(struct host *process)
{
    if (process->hosts->wants_code && !process->follows_code && live_scope_count(process->live) > 0)
        process->follows_code = live_scope_count(process->live) > count_own_dumps(process->pid);
}

static void emit_markers(struct hosts *hosts)
{
    static const struct record_mapping first_page = {
        .length = 4096, .protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE};
    for (size_t i = 0; i < hosts->markers.count; i++) {
        const struct marker *marker = &hosts->markers.items[i];
        emit_mmap(&hosts->file, marker->id, &first_page, marker->path);
        free(marker->path);
    }
    hosts->markers.count = 0;
}

/* ---- Processes ---- */

/* False if the process has ended. */
static bool read_counters(struct host *process)
{
    struct readings readings = {0};
    bool running = live_read_counters(process->live, &readings);
    track_file_add(&process->hosts->tracks, &readings);
    readings_free(&readings);
    return running;
}

static void forget(struct hosts *hosts, size_t index)
{
    struct host *process = hosts->processes.items[index];
    follow_code(process, LIVE_THOROUGH);
    while (process->dumps.count > 0)
        close_dump(process, 0);
    live_free(process->live);
    free(process->dumps.items);
    free(process);
    hosts->processes.items[index] = hosts->processes.items[--hosts->processes.count];
}

static struct host *add_host(struct hosts *hosts, pid_t pid, uint64_t born)
{
    for (size_t i = 0; i < hosts->processes.count; i++) {
        struct host *known = hosts->processes.items[i];
        if (known->pid != pid)
            continue;
        if (known->born >= born) /* records come out of order */
            return known;
        forget(hosts, i);
        break;
    }
    struct host *process = xmalloc(sizeof *process);
    *process = (struct host){.hosts = hosts, .pid = pid, .born = born};
    *vec_push(&hosts->processes) = process;
    return process;
}

/* False if the process has ended, or may not be read. */
static bool look_at(struct host *process, uint64_t now)
{
    if (!process->live) {
        struct live_host *host = live_host_open(process->pid);
        if (!host)
            return false;
        process->live = live_new(host);
    }
    if (now >= process->next_reading) {
        if (!read_counters(process))
            return false;
        /* The longer a process has gone without a scope, the less likely it is to open one. */
        uint64_t age = now > process->born ? now - process->born : 0;
        uint64_t idle = age / 4 < SLOWEST_SEARCH_NANOSECONDS ? age / 4 : SLOWEST_SEARCH_NANOSECONDS;
        bool is_awaited = live_scope_count(process->live) > 0 || !process->born;
        process->next_reading = now + (is_awaited ? READING_NANOSECONDS : idle);
        decide_on_code(process);
    }
    follow_code(process, LIVE_GENTLE);
    return true;
}

struct hosts *hosts_new(const struct output_folder *folder, struct record_sink file,
                        struct record_sink next)
{
    struct hosts *hosts = xmalloc(sizeof *hosts);
    *hosts = (struct hosts){.folder = folder,
                            .file = file,
                            .next = next,
                            .tracks = {.folder = folder->fd, .folder_path = folder->path}};
    return hosts;
}

/* False, with errno, if it may not be read. */
static bool read_running(struct hosts *hosts, pid_t pid)
{
    struct live_host *host = live_host_open(pid);
    if (!host)
        return false;
    struct host *process = add_host(hosts, pid, 0);
    live_free(process->live);
    process->live = live_new(host);
    decide_on_code(process);
    follow_code(process, LIVE_THOROUGH);
    return true;
}

void hosts_resume(struct hosts *hosts, pid_t pid, bool wants_code)
{
    hosts->wants_code = wants_code;
    hosts->resumed = hosts->resumed ? hosts->resumed : clock_now();
    read_running(hosts, pid);
}

void hosts_attach(struct hosts *hosts, pid_t pid)
{
    hosts->wants_code = true;
    if (!read_running(hosts, pid) && errno != ENOENT &&
        errno != ESRCH) { /* the sampler tells of those */
        char *reason = live_explain(pid, errno);
        message_warn("%s. Until then, JIT code is named only by the files that it writes", reason);
        free(reason);
    }
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct hosts *hosts = context;
    const struct record_task *task = (const struct record_task *)record;
    if (record->type == PERF_RECORD_FORK && task->pid == task->tid) {
        add_host(hosts, (pid_t)task->pid, task->time);
    } else if (record->type == PERF_RECORD_COMM && record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        struct record_id id = record_id_of(record);
        add_host(hosts, (pid_t)id.pid, id.time);
    }
    hosts->next.take(hosts->next.context, record);
}

struct record_sink hosts_sink(struct hosts *hosts)
{
    return (struct record_sink){take_record, hosts};
}

void hosts_tick(struct hosts *hosts)
{
    uint64_t now = clock_now();
    for (size_t i = hosts->processes.count; i-- > 0;)
        if (!look_at(hosts->processes.items[i], now))
            forget(hosts, i);
    emit_markers(hosts);
}

bool hosts_finish(struct hosts *hosts)
{
    while (hosts->processes.count > 0) {
        struct host *process = hosts->processes.items[0];
        if (process->live && read_counters(process))
            decide_on_code(process);
        forget(hosts, 0);
    }
    emit_markers(hosts);
    bool whole = track_file_close(&hosts->tracks) && !hosts->failed;
    free(hosts->processes.items);
    free(hosts->markers.items);
    free(hosts);
    return whole;
}

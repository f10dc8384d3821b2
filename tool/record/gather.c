#include "record/gather.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/message.h"
#include "base/path.h"
#include "jitfiles/file_names.h"
#include "linux/proc.h"
#include "record/process.h"
#include "runtime/launch.h"

#define REFRESH_NANOSECONDS 250000000

struct gather {
    const struct output_folder *folder;
    const char *scratch;
    struct record_sink next;
    struct removable removable;
    time_t started;
    uint64_t refreshed;
    bool failed;
    VEC(struct recorded_process *) processes;
    VEC(pid_t) without_dumps; /* processes that are finished with, and had no marker */
};

/* Whether a process's arguments, or with pid 0 our environment, ask a runtime for its map. */
static bool asks_for_map(pid_t pid)
{
    for (size_t row = 0; row < runtime_count; row++) {
        const char *option = runtimes[row]->cleanup ? runtimes[row]->cleanup->map_switch : NULL;
        if (option && (pid ? proc_has_argument(pid, option) : launch_mentions(environ, option)))
            return true;
    }
    return false;
}

struct gather *gather_new(const struct output_folder *folder, const char *scratch,
                          struct record_sink next, bool launched)
{
    struct gather *gather = xcalloc(1, sizeof *gather);
    gather->folder = folder;
    gather->scratch = scratch;
    gather->next = next;
    gather->started = time(NULL);
    gather->removable = (struct removable){
        .dumps = launched,
        .library_dumps = launched && !getenv("JITSCOPE_DIR"),
        .maps = launched && !asks_for_map(0),
    };
    return gather;
}

static struct recorded_process *find_process(const struct gather *gather, uint32_t pid)
{
    for (size_t i = gather->processes.count; i-- > 0;)
        if (gather->processes.items[i]->pid == (pid_t)pid)
            return gather->processes.items[i];
    return NULL;
}

/* Records can be lost, so any of them may be a process's first. */
static struct recorded_process *process_of(struct gather *gather, uint32_t pid)
{
    struct recorded_process *process = find_process(gather, pid);
    if (!process)
        *vec_push(&gather->processes) = process = process_new((pid_t)pid, gather->started);
    return process;
}

static const struct gathered_dump *find_dump(const struct gather *gather, const struct stat *status)
{
    for (size_t i = 0; i < gather->processes.count; i++) {
        const struct recorded_process *process = gather->processes.items[i];
        for (size_t j = 0; j < process->dumps.count; j++) {
            const struct stat *known = &process->dumps.items[j].file.status;
            if (known->st_dev == status->st_dev && known->st_ino == status->st_ino)
                return &process->dumps.items[j];
        }
    }
    return NULL;
}

/* Gives the dump's path in the recording, or NULL with errno. */
static const char *add_dump(struct gather *gather, struct recorded_process *process,
                            const char *path)
{
    struct gathered_dump dump;
    if (!dump_open(&dump, process->pid, path)) {
        if (side_file_error_is_ours(errno))
            process->error = errno;
        return NULL;
    }
    const struct gathered_dump *known = find_dump(gather, &dump.file.status);
    if (known) {
        if (known->pid != process->pid)
            *vec_push(&process->shared_dumps) = dump.file.status;
        dump_close(&dump);
        return known->target;
    }
    process_refresh(process);
    if (process->proc_fd < 0)
        process->inner_pid = dump.inner_pid;
    process->wants_map |= asks_for_map(process->pid);
    /* A dump under another pid is a parent's, whose marker came through fork. */
    pid_t writer = dump.inner_pid == process->inner_pid ? process->pid : dump.inner_pid;
    dump_place(&dump, writer, process->pid, path, gather->folder);
    *vec_push(&process->dumps) = dump;
    return dump.target;
}

/* `perf inject` fails, without a word, on a marker whose file is missing. */
static void take_marker(struct gather *gather, const struct record_mmap *marker)
{
    const char *target = add_dump(gather, process_of(gather, marker->pid), marker->path);
    if (target)
        emit_mmap(&gather->next, record_id_of(&marker->header), &marker->mapping, target);
    else
        message_warn("cannot read the jitdump %s of process %u: %s; its code will have no names",
                     marker->path, marker->pid, message_cause(errno));
}

static void take_record(void *context, const struct perf_event_header *record)
{
    struct gather *gather = context;
    if (record->type == PERF_RECORD_MMAP2) {
        const struct record_mmap *mapping = (const struct record_mmap *)record;
        if (path_dump_pid(mapping->path)) {
            if (!(record->misc & PERF_RECORD_MISC_MMAP_DATA))
                take_marker(gather, mapping);
            return;
        }
    } else if (record->type == PERF_RECORD_COMM) {
        const struct record_comm *comm = (const struct record_comm *)record;
        struct recorded_process *process = process_of(gather, comm->pid);
        if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
            process_refresh(process);
    } else if (record->type == PERF_RECORD_FORK || record->type == PERF_RECORD_EXIT) {
        const struct record_task *task = (const struct record_task *)record;
        if (task->tid == task->pid)
            process_of(gather, task->pid)->exiting |= record->type == PERF_RECORD_EXIT;
    }
    gather->next.take(gather->next.context, record);
}

struct record_sink gather_sink(struct gather *gather)
{
    return (struct record_sink){take_record, gather};
}

/* Adds a dump whose marker was never seen: it was lost, or the mapping failed, or it came and went
 * between two looks of the ptrace sampler. */
static void add_unmarked(struct gather *gather, struct recorded_process *process, const char *path)
{
    size_t before = process->dumps.count;
    const char *target = add_dump(gather, process, path);
    if (process->dumps.count > before)
        emit_marker(&gather->next, (uint32_t)process->pid, target);
}

static void look_in(struct gather *gather, struct recorded_process *process, const char *folder)
{
    char *path = jit_file_path(folder, JIT_FILE_DUMP, (uint32_t)process->inner_pid);
    struct stat status;
    int found = strcmp(folder, "/tmp") == 0 && process->tmp_fd >= 0
                    ? fstatat(process->tmp_fd, path_base_name(path), &status, AT_SYMLINK_NOFOLLOW)
                    : lstat(path, &status);
    if (!process->dumps.count && found == 0 && process_is_fresh(process, &status))
        add_unmarked(gather, process, path);
    free(path);
}

static void look_for_dump(struct gather *gather, struct recorded_process *process)
{
    look_in(gather, process, "/tmp");
    char *ours = getcwd(NULL, 0);
    const char *working_folder = process->working_folder ? process->working_folder : ours;
    if (process->pid == process->inner_pid) {
        look_in(gather, process, gather->scratch);
        if (working_folder)
            look_in(gather, process, working_folder);
    }
    free(ours);
}

static void finish_process(struct gather *gather, size_t index)
{
    struct recorded_process *process = gather->processes.items[index];
    if (!process->dumps.count)
        look_for_dump(gather, process);
    if (!process->dumps.count && process->pid == process->inner_pid)
        *vec_push(&gather->without_dumps) = process->pid;
    gather->processes.items[index] = gather->processes.items[--gather->processes.count];
    if (!process_finish(process, gather->folder, gather->removable))
        gather->failed = true;
}

void gather_tick(struct gather *gather, bool may_save)
{
    uint64_t now = clock_now();
    bool refresh = now - gather->refreshed > REFRESH_NANOSECONDS;
    if (refresh)
        gather->refreshed = now;
    /* A process is kept for one more poll after its end, which brings its last records. */
    for (size_t i = gather->processes.count; i-- > 0;) {
        struct recorded_process *process = gather->processes.items[i];
        if (process->ended && may_save)
            finish_process(gather, i);
        else if (process->exiting && !process_is_running(process))
            process->ended = true;
        else if (refresh)
            process_refresh(process);
    }
}

static bool runs_in_group(const struct recorded_process *process, pid_t group)
{
    return process_is_running(process) && getpgid(process->pid) == group;
}

void gather_signal(const struct gather *gather, pid_t group, pid_t except, int number)
{
    for (size_t i = 0; i < gather->processes.count; i++) {
        const struct recorded_process *process = gather->processes.items[i];
        if (process->pid != except && runs_in_group(process, group))
            kill(process->pid, number);
    }
}

bool gather_any_running(const struct gather *gather, pid_t group)
{
    for (size_t i = 0; i < gather->processes.count; i++)
        if (runs_in_group(gather->processes.items[i], group))
            return true;
    return false;
}

static bool had_no_dump(const struct gather *gather, pid_t pid)
{
    for (size_t i = 0; i < gather->without_dumps.count; i++)
        if (gather->without_dumps.items[i] == pid)
            return true;
    return false;
}

static void take_library_folder(struct gather *gather, const char *path, pid_t pid)
{
    struct stat status;
    if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode))
        return;
    struct recorded_process *process = process_of(gather, (uint32_t)pid);
    if (!process_is_fresh(process, &status))
        return;
    char *dump = jit_file_path(path, JIT_FILE_DUMP, (uint32_t)pid),
         *staging = path_of_staging(dump);
    add_unmarked(gather, process, dump);
    add_unmarked(gather, process, staging);
    free(staging);
    free(dump);
}

/* Our library removes its markers when it closes, so a brief process may never have shown them. */
static void look_for_library_folders(struct gather *gather)
{
    const char *place = getenv("JITSCOPE_DIR");
    if (!place || !*place)
        place = launch_tmpdir();
    char *path = realpath(place, NULL);
    DIR *folder = path && gather->without_dumps.count ? opendir(path) : NULL;
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t pid = (pid_t)path_dump_folder_pid(entry->d_name);
        if (!pid)
            continue;
        char *found = xformat("%s/%s", path, entry->d_name);
        if (had_no_dump(gather, pid))
            take_library_folder(gather, found, pid);
        free(found);
    }
    if (folder)
        closedir(folder);
    free(path);
}

/* Finishes all but the first `kept` processes. */
static void finish_from(struct gather *gather, size_t kept)
{
    while (gather->processes.count > kept)
        finish_process(gather, gather->processes.count - 1);
}

/* ---- Periods ---- */

bool gather_cut(struct gather *gather)
{
    size_t known = gather->processes.count;
    look_for_library_folders(gather);
    finish_from(gather, known);
    gather->without_dumps.count = 0;
    for (size_t i = 0; i < known; i++) {
        struct recorded_process *process = gather->processes.items[i];
        process->exiting |= !process_is_running(process); /* the record of that may be lost */
        if (!process->dumps.count)
            look_for_dump(gather, process);
        gather->failed |= !process_cut(process, gather->folder, gather->removable);
    }
    bool saved = !gather->failed;
    gather->failed = false;
    return saved;
}

void gather_resume(struct gather *gather)
{
    gather->started = time(NULL); /* pids are reused, and so their old maps must not count */
    for (size_t i = 0; i < gather->processes.count; i++)
        for (size_t j = 0; j < gather->processes.items[i]->dumps.count; j++)
            dump_resume(&gather->processes.items[i]->dumps.items[j], gather->folder);
}

void gather_put_markers(const struct gather *gather, struct record_id id,
                        const struct record_sink *sink)
{
    static const struct record_mapping first_page = {
        .length = 4096, .protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE};
    const struct recorded_process *process = find_process(gather, id.pid);
    for (size_t i = 0; process && i < process->dumps.count; i++)
        emit_mmap(sink, id, &first_page, process->dumps.items[i].target);
    for (size_t i = 0; process && i < process->shared_dumps.count; i++) {
        const struct gathered_dump *dump = find_dump(gather, &process->shared_dumps.items[i]);
        if (dump)
            emit_mmap(sink, id, &first_page, dump->target);
    }
}

/* A failure is told when the dump is saved. */
void gather_update_dumps(struct gather *gather)
{
    for (size_t i = 0; i < gather->processes.count; i++) {
        const struct recorded_process *process = gather->processes.items[i];
        for (size_t j = 0; j < process->dumps.count; j++)
            if (process->dumps.items[j].mirror)
                jitdump_mirror_update(process->dumps.items[j].mirror);
    }
}

bool gather_finish(struct gather *gather)
{
    finish_from(gather, 0);
    look_for_library_folders(gather);
    finish_from(gather, 0);
    bool saved = !gather->failed;
    free(gather->processes.items);
    free(gather->without_dumps.items);
    free(gather);
    return saved;
}

#include "record/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "jitfiles/file_names.h"
#include "linux/proc.h"
#include "runtime/runtime.h"

static time_t start_time(pid_t pid, time_t otherwise)
{
    struct proc_stat stat;
    struct timespec uptime;
    if (!proc_stat(pid, &stat) || clock_gettime(CLOCK_BOOTTIME, &uptime) < 0)
        return otherwise;
    return time(NULL) - uptime.tv_sec + (time_t)stat.start_ticks / sysconf(_SC_CLK_TCK);
}

struct recorded_process *process_new(pid_t pid, time_t earliest)
{
    struct recorded_process *process = xcalloc(1, sizeof *process);
    process->pid = pid;
    process->inner_pid = proc_inner_pid(pid);
    process->proc_fd = proc_open(pid, ".", O_RDONLY | O_DIRECTORY);
    if (process->proc_fd < 0 && side_file_error_is_ours(errno))
        process->error = errno;
    process->tmp_fd = -1;
    process->started = start_time(pid, earliest);
    process_refresh(process);
    return process;
}

/* False only if the pid is known to be no longer this process's. */
static bool exists(const struct recorded_process *process)
{
    if (process->proc_fd < 0)
        return process->error != 0;
    return faccessat(process->proc_fd, "stat", F_OK, 0) == 0 || side_file_error_is_ours(errno);
}

bool process_is_running(const struct recorded_process *process)
{
    return exists(process) && !proc_has_ended(process->pid);
}

bool process_is_fresh(const struct recorded_process *process, const struct stat *status)
{
    return status->st_mtime + 2 >= process->started; /* which is rounded twice */
}

/* Opens a map, unless it is left over from an earlier process. */
static bool open_map(struct recorded_process *process, struct side_file *map, int folder,
                     enum jit_file kind, bool explain)
{
    char *name = jit_file_name(kind, (uint32_t)process->inner_pid);
    bool opened = side_file_open(map, folder, name);
    int error = errno;
    if (!opened && folder >= 0 && side_file_error_is_ours(error)) {
        process->error = error;
        free(name);
        return false;
    }
    struct stat status;
    bool fresh = opened ? process_is_fresh(process, &map->status)
                        : fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
                              process_is_fresh(process, &status);
    if (explain && fresh && !opened && S_ISREG(status.st_mode))
        message_warn("cannot read /tmp/%s, which belongs to user %u: %s; record as that user, or "
                     "make the file readable",
                     name, status.st_uid, strerror(error));
    else if (explain && fresh && !opened)
        message_warn("/tmp/%s is not a regular file, so it is ignored", name);
    if (!fresh)
        side_file_close(map);
    free(name);
    return opened && fresh;
}

void process_refresh(struct recorded_process *process)
{
    if (!exists(process))
        return;
    char folder[PATH_MAX];
    ssize_t length = readlinkat(process->proc_fd, "cwd", folder, sizeof folder);
    if (length > 0) {
        free(process->working_folder);
        process->working_folder = xstrndup(folder, (size_t)length);
    }
    int tmp = proc_open_folder(process->pid, "/tmp");
    if (tmp < 0)
        return;
    if (process->tmp_fd >= 0)
        close(process->tmp_fd);
    process->tmp_fd = tmp;
    if (!process->map.name)
        open_map(process, &process->map, tmp, JIT_FILE_MAP, false);
}

/* Maps are in /tmp, but a runtime may be told to put them beside its dump. */
static bool find_map(struct recorded_process *process, struct side_file *map, enum jit_file kind)
{
    if (open_map(process, map, process->tmp_fd, kind, true))
        return true;
    for (size_t i = 0; i < process->dumps.count; i++)
        if (open_map(process, map, process->dumps.items[i].file.folder, kind, false))
            return true;
    return false;
}

/* `held` is an earlier find, of use if the process has removed its map since. */
static bool save_map(struct recorded_process *process, const struct output_folder *folder,
                     enum jit_file kind, const struct side_file *held, bool move)
{
    struct side_file found;
    const struct side_file *map = find_map(process, &found, kind) ? &found : held;
    if (!map || !map->name)
        return true;
    char *target = jit_file_path(folder->path, kind, (uint32_t)process->pid);
    bool saved = side_file_save(map, target, move);
    side_file_close(&found);
    free(target);
    return saved;
}

static bool is_removable(const struct gathered_dump *dump, struct removable removable)
{
    return dump->library_folder ? removable.library_dumps : removable.dumps;
}

static bool save_dumps(const struct recorded_process *process, bool staging,
                       struct removable removable)
{
    bool saved = true;
    for (size_t i = 0; i < process->dumps.count; i++) {
        const struct gathered_dump *dump = &process->dumps.items[i];
        if (dump->staging == staging && !dump_save(dump, is_removable(dump, removable)))
            saved = false;
    }
    return saved;
}

static bool cut_dumps(struct recorded_process *process, bool staging, struct removable removable)
{
    bool saved = true;
    for (size_t i = 0; i < process->dumps.count; i++) {
        struct gathered_dump *dump = &process->dumps.items[i];
        if (dump->staging == staging && !dump_cut(dump, is_removable(dump, removable)))
            saved = false;
    }
    return saved;
}

bool process_cut(struct recorded_process *process, const struct output_folder *folder,
                 struct removable removable)
{
    process_refresh(process);
    bool saved = cut_dumps(process, true, removable);
    saved &= cut_dumps(process, false, removable);
    saved &= save_map(process, folder, JIT_FILE_MAP, &process->map, false);
    saved &= save_map(process, folder, JIT_FILE_IMAGE_MAP, NULL, false);
    return saved;
}

/* Tells whether there were any. */
static bool remove_logs(const struct recorded_process *process)
{
    bool found = false;
    for (size_t i = 0; i < process->dumps.count; i++) {
        const struct gathered_dump *dump = &process->dumps.items[i];
        for (size_t row = 0; row < runtime_count && !dump->library_folder; row++)
            if (runtimes[row]->cleanup)
                found |= runtimes[row]->cleanup->remove_logs(dump->file.folder, dump->inner_pid);
    }
    return found;
}

bool process_finish(struct recorded_process *process, const struct output_folder *folder,
                    struct removable removable)
{
    process_refresh(process);
    if (process->tmp_fd < 0 && process->inner_pid == process->pid) {
        process->tmp_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (process->tmp_fd < 0 && side_file_error_is_ours(errno))
            process->error = errno;
    }
    bool had_logs = removable.dumps && remove_logs(process);
    /* Files that are still being written stay, for the next tool that wants them. */
    if (process_is_running(process))
        removable = (struct removable){0};

    bool saved = save_dumps(process, true, removable);
    saved &= save_dumps(process, false, removable);
    saved &= save_map(process, folder, JIT_FILE_MAP, &process->map,
                      had_logs && removable.maps && !process->wants_map);
    saved &= save_map(process, folder, JIT_FILE_IMAGE_MAP, NULL, false);
    if (process->error)
        message_warn("cannot look for the files of process %d: %s; its code may have no names",
                     process->pid, message_cause(process->error));
    saved &= !process->error;

    for (size_t i = 0; i < process->dumps.count; i++)
        dump_close(&process->dumps.items[i]);
    free(process->dumps.items);
    free(process->shared_dumps.items);
    side_file_close(&process->map);
    if (process->tmp_fd >= 0)
        close(process->tmp_fd);
    if (process->proc_fd >= 0)
        close(process->proc_fd);
    free(process->working_folder);
    free(process);
    return saved;
}

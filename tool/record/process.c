#include "record/process.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/message.h"
#include "linux/proc.h"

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
    process->tmp_fd = -1;
    process->started = start_time(pid, earliest);
    process_refresh(process);
    return process;
}

bool process_is_running(const struct recorded_process *process)
{
    return faccessat(process->proc_fd, "stat", F_OK, 0) == 0 && !proc_has_ended(process->pid);
}

bool process_is_fresh(const struct recorded_process *process, const struct stat *status)
{
    return status->st_mtime + 2 >= process->started; /* which is rounded twice */
}

/* Opens STEM-PID.map, unless it is left over from an earlier process. */
static bool open_map(const struct recorded_process *process, struct side_file *map, int folder,
                     const char *stem, bool explain)
{
    char *name = xformat("%s-%d.map", stem, process->inner_pid);
    bool opened = side_file_open(map, folder, name);
    int error = errno;
    struct stat status;
    bool fresh = fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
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
    bool exists = faccessat(process->proc_fd, "stat", F_OK, 0) == 0;
    int tmp = exists ? proc_open_folder(process->pid, "/tmp") : -1;
    if (tmp < 0)
        return;
    if (process->tmp_fd >= 0)
        close(process->tmp_fd);
    process->tmp_fd = tmp;
    if (!process->map.name)
        open_map(process, &process->map, tmp, "perf", false);
}

/* Maps are in /tmp, but .NET can be told to put them beside its dump. */
static bool find_map(const struct recorded_process *process, struct side_file *map,
                     const char *stem)
{
    if (open_map(process, map, process->tmp_fd, stem, true))
        return true;
    for (size_t i = 0; i < process->dumps.count; i++)
        if (open_map(process, map, process->dumps.items[i].file.folder, stem, false))
            return true;
    return false;
}

/* `held` is an earlier find, of use if the process has removed its map since. */
static bool save_map(const struct recorded_process *process, const struct output_folder *folder,
                     const char *stem, const struct side_file *held, bool move)
{
    struct side_file found;
    const struct side_file *map = find_map(process, &found, stem) ? &found : held;
    if (!map || !map->name)
        return true;
    char *target = xformat("%s/%s-%d.map", folder->path, stem, process->pid);
    bool saved = side_file_save(map, target, move);
    side_file_close(&found);
    free(target);
    return saved;
}

static bool save_dumps(const struct recorded_process *process, bool staging,
                       struct tidiness tidiness)
{
    bool saved = true;
    for (size_t i = 0; i < process->dumps.count; i++) {
        const struct gathered_dump *dump = &process->dumps.items[i];
        bool move = dump->library_folder ? tidiness.library_dumps : tidiness.dumps;
        if (dump->staging == staging && !dump_save(dump, move))
            saved = false;
    }
    return saved;
}

bool process_finish(struct recorded_process *process, const struct output_folder *folder,
                    struct tidiness tidiness)
{
    process_refresh(process);
    if (process->tmp_fd < 0 && process->inner_pid == process->pid)
        process->tmp_fd = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
    /* Files that are still being written stay, for the next tool that wants them. */
    if (process_is_running(process))
        tidiness = (struct tidiness){0};

    bool is_v8 = false;
    for (size_t i = 0; i < process->dumps.count && tidiness.dumps; i++)
        if (!process->dumps.items[i].library_folder)
            is_v8 |= dump_remove_v8_logs(&process->dumps.items[i]);
    bool saved = save_dumps(process, true, tidiness);
    saved &= save_dumps(process, false, tidiness);
    saved &= save_map(process, folder, "perf", &process->map,
                      is_v8 && tidiness.v8_map && !process->wants_map);
    saved &= save_map(process, folder, "perfinfo", NULL, false);

    for (size_t i = 0; i < process->dumps.count; i++)
        dump_close(&process->dumps.items[i]);
    free(process->dumps.items);
    side_file_close(&process->map);
    if (process->tmp_fd >= 0)
        close(process->tmp_fd);
    if (process->proc_fd >= 0)
        close(process->proc_fd);
    free(process);
    return saved;
}

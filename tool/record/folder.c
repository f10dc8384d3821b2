/* A recording is moved aside with perf.data first, and back with perf.data last. So wherever we are
 * killed, a folder without perf.data only needs all that is aside to be moved back. */
#include "record/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/message.h"
#include "base/path.h"
#include "base/text.h"
#include "jitfiles/file_names.h"
#include "model/tracks.h"
#include "native/store_layout.h"
#include "perfdata/writer.h"
#include "source/store.h"

#define PREVIOUS ".previous"              /* the last whole recording */
#define UNFINISHED ".unfinished"          /* a later one, which must not replace that */
#define SHARED_SCRATCH ".jitscope-shared" /* of all periods */

/* ---- The parts of a recording ---- */

/* A side file is a part only if its process is in the recording. NULL stands for any process. */
static bool is_part(const char *name, const struct number_map *pids)
{
    uint32_t pid = path_injected_pid(name);
    for (enum jit_file kind = 0; kind < JIT_FILE_KINDS && !pid; kind++)
        pid = jit_file_pid(kind, name);
    return pid && (!pids || number_map_get(pids, pid));
}

static bool is_folder(int fd, const char *path)
{
    struct stat status;
    return fstatat(fd, path, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(status.st_mode);
}

/* Paths are relative to the recording's folder. */
struct move {
    int fd;
    const char *from, *to; /* with no `to`, the parts are removed */
    const struct number_map *pids;
    int error;
};

static void move_file(struct move *move, const char *name)
{
    char *source = xformat("%s/%s", move->from, name);
    char *target = move->to ? xformat("%s/%s", move->to, name) : NULL;
    if ((target ? renameat(move->fd, source, move->fd, target) : unlinkat(move->fd, source, 0)) <
            0 &&
        errno != ENOENT)
        move->error = errno;
    free(source);
    free(target);
}

/* `depth` is 0 in the recording, 1 in a dump's folder and 2 in its staging folder. Gives the number
 * of parts. A folder goes only once we have emptied it. */
static int move_side_files(struct move *move, int depth) /* NOLINT(misc-no-recursion) */
{
    struct dirent **entries = NULL;
    int count = scandirat(move->fd, move->from, &entries, NULL, NULL), moved = 0;
    if (count < 0 && errno != ENOENT)
        move->error = errno;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        char *from = xformat("%s/%s", move->from, name);
        char *to = move->to ? xformat("%s/%s", move->to, name) : NULL;
        bool holds_dumps = depth == 0 ? path_dump_folder_pid(name) != 0
                                      : depth == 1 && strcmp(name, STAGING_FOLDER) == 0;
        if (holds_dumps && is_folder(move->fd, from)) {
            struct move inner = {move->fd, from, to, move->pids, move->error};
            if (to && mkdirat(move->fd, to, 0700) < 0 && errno != EEXIST)
                inner.error = errno;
            int inside = inner.error ? 0 : move_side_files(&inner, depth + 1);
            if (inside || !move->pids || to)
                unlinkat(move->fd, inside || !to ? from : to, AT_REMOVEDIR);
            moved += inside;
            move->error = inner.error;
        } else if (is_part(name, move->pids) && !is_folder(move->fd, from)) {
            move_file(move, name);
            moved++;
        }
        free(from);
        free(to);
        free(entries[i]);
    }
    free(entries);
    return moved;
}

/* Gives 0 or an errno. */
static int move_recording(struct move move)
{
    bool is_return = move.to && strcmp(move.to, ".") == 0;
    if (!is_return)
        move_file(&move, PERF_FILE_NAME);
    if (!move.error) {
        move_file(&move, TRACKS_FILE);
        move_file(&move, SOURCE_STORE_FILE);
        move_file(&move, BINARY_STORE_FILE);
        move_side_files(&move, 0);
    }
    if (is_return && !move.error)
        move_file(&move, PERF_FILE_NAME);
    return move.error;
}

/* Moves back what is in `aside`, or with no `to` removes it. */
static int empty_aside(const struct output_folder *folder, const char *aside, const char *to)
{
    int error = move_recording((struct move){folder->fd, aside, to, NULL, 0});
    unlinkat(folder->fd, aside, AT_REMOVEDIR);
    return error;
}

static bool holds_recording(const struct output_folder *folder, const char *aside)
{
    char *path = xformat("%s/" PERF_FILE_NAME, aside);
    int error = perf_file_read_ours(folder->fd, path, NULL);
    free(path);
    return error != ENOENT && error != ENOTDIR && error != EINVAL;
}

/* ---- The scratch folder ---- */

/* Runtimes split their options at spaces, commas or colons, and few of them know quotes. */
static char *choose_scratch(const struct output_folder *folder, const char *name)
{
    char outside[] = "/tmp/jitscope-scratch-XXXXXX";
    if (folder->path[strspn(folder->path, TEXT_SAFE_CHARACTERS)] && mkdtemp(outside)) {
        chmod(outside, 0755); /* the command may change its user */
        return xstrdup(outside);
    }
    return xformat("%s/%s", folder->path, name);
}

static void remove_scratch(const struct output_folder *folder, const char *name)
{
    char *inside = xformat("%s/%s", folder->path, name);
    if (folder->scratch)
        path_remove_tree(folder->scratch);
    path_remove_tree(inside);
    free(inside);
}

/* ---- Taking over ---- */

static int is_content(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

/* Gives 0, ENOTEMPTY or another errno. */
static int check_empty(int fd)
{
    struct dirent **entries = NULL;
    int count = scandirat(fd, ".", &entries, is_content, NULL);
    int error = count < 0 ? errno : count ? ENOTEMPTY : 0;
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return error;
}

/* Undoes what a `record` left that was killed before it had written its header. */
static int recover(const struct output_folder *folder)
{
    struct stat status;
    bool exists = fstatat(folder->fd, PERF_FILE_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists ? status.st_size > 0 : errno != ENOENT)
        return 0;
    const char *aside = holds_recording(folder, UNFINISHED) ? UNFINISHED : PREVIOUS;
    if (!is_folder(folder->fd, SCRATCH_FOLDER) && !holds_recording(folder, aside))
        return 0;
    unlinkat(folder->fd, PERF_FILE_NAME, 0);
    return empty_aside(folder, aside, ".");
}

/* Gives 0, EINVAL if the folder is not ours, or another errno. */
static int read_old_recording(const struct output_folder *folder, struct number_map *pids)
{
    int error = recover(folder);
    if (!error)
        error = perf_file_read_ours(folder->fd, PERF_FILE_NAME, pids);
    if (error == ENOENT)
        error = is_folder(folder->fd, SCRATCH_FOLDER) ? 0 : check_empty(folder->fd);
    return error == ENOTEMPTY || error == ELOOP || error == EISDIR ? EINVAL : error;
}

static int move_aside(struct output_folder *folder, const struct number_map *pids)
{
    folder->aside = holds_recording(folder, PREVIOUS) ? UNFINISHED : PREVIOUS;
    int error = empty_aside(folder, folder->aside, NULL);
    if (!error && mkdirat(folder->fd, SCRATCH_FOLDER, 0777) < 0 && errno != EEXIST)
        error = errno;
    if (!error && mkdirat(folder->fd, folder->aside, 0700) < 0 && errno != EEXIST)
        error = errno;
    if (!error)
        error = move_recording((struct move){folder->fd, ".", folder->aside, pids, 0});
    if (error && empty_aside(folder, folder->aside, ".") == 0)
        unlinkat(folder->fd, SCRATCH_FOLDER, AT_REMOVEDIR);
    return error;
}

static bool lock(const struct output_folder *folder, const char *path)
{
    if (flock(folder->fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
        return true;
    message_fail("another `jitscope record` is writing to %s; choose another folder with -o", path);
    return false;
}

static bool take_over(struct output_folder *folder, const char *path)
{
    struct number_map pids = {0};
    int error = read_old_recording(folder, &pids);
    bool is_foreign = error == EINVAL || error == EACCES;
    if (!error)
        error = move_aside(folder, &pids);
    number_map_free(&pids);
    if (is_foreign)
        message_fail("%s is not a recording that %s, so it is left alone; choose another folder "
                     "with -o",
                     path, error == EACCES ? "you may read" : "jitscope made");
    else if (error)
        message_fail("cannot write to %s: %s; choose another folder with -o", path,
                     message_cause(error));
    return !error;
}

static void release(struct output_folder *folder)
{
    if (folder->fd >= 0) {
        flock(folder->fd, LOCK_UN); /* a helper process may have inherited it */
        close(folder->fd);
    }
    number_map_free(folder->pids);
    free(folder->pids);
    free(folder->path);
    free(folder->scratch);
}

static bool open_as(struct output_folder *folder, const char *path, const char *scratch,
                    bool (*take)(struct output_folder *folder, const char *path))
{
    char *resolved = path_resolve_output(path);
    if (!resolved)
        return false;
    *folder = (struct output_folder){
        .fd = -1, .pids = xcalloc(1, sizeof *folder->pids), .created = mkdir(resolved, 0777) == 0};
    if (folder->created || errno == EEXIST)
        folder->fd = open(resolved, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0)
        folder->path = realpath(resolved, NULL);
    if (!folder->path)
        message_fail("cannot use %s as the recording's folder: %s; choose another with -o", path,
                     message_cause(errno));
    bool opened = folder->path && lock(folder, path) && take(folder, path);
    if (opened)
        folder->scratch = choose_scratch(folder, scratch);
    else
        release(folder);
    if (!opened && folder->created)
        rmdir(resolved);
    free(resolved);
    return opened;
}

bool output_folder_open(struct output_folder *folder, const char *path)
{
    return open_as(folder, path, SCRATCH_FOLDER, take_over);
}

char *output_folder_make_dump_folder(const struct output_folder *folder, uint32_t pid)
{
    number_map_set(folder->pids, pid, 1);
    for (unsigned serial = 1;; serial++) {
        char *name = dump_folder_name(pid, serial), *path = xformat("%s/%s", folder->path, name);
        free(name);
        if (mkdir(path, 0700) == 0 || errno != EEXIST)
            return path;
        free(path);
    }
}

bool output_folder_remake(struct output_folder *folder)
{
    char *resolved = path_resolve_output(folder->path);
    if (!resolved) {
        errno = EPERM;
        return false;
    }
    path_make_folders(resolved, 0777);
    int fd = open(resolved, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(resolved);
    bool remade = fd >= 0 && dup3(fd, folder->fd, O_CLOEXEC) >= 0;
    if (fd >= 0)
        close(fd);
    return remade;
}

static void tell_of_previous(const struct output_folder *folder)
{
    const char *aside = holds_recording(folder, PREVIOUS) ? PREVIOUS : UNFINISHED;
    if (holds_recording(folder, aside))
        message_note("the previous recording is kept in %s/%s", folder->path, aside);
}

void output_folder_close(struct output_folder *folder, enum recording_outcome outcome)
{
    if (outcome == RECORDING_WHOLE) {
        empty_aside(folder, PREVIOUS, NULL);
        empty_aside(folder, UNFINISHED, NULL);
    } else if (outcome == RECORDING_INCOMPLETE) {
        unlinkat(folder->fd, folder->aside, AT_REMOVEDIR);
        tell_of_previous(folder);
    } else if (move_recording((struct move){folder->fd, ".", NULL, folder->pids, 0}) != 0 ||
               empty_aside(folder, folder->aside, ".") != 0) {
        tell_of_previous(folder);
    }
    /* A dump that could not be saved may still be there. */
    if (outcome != RECORDING_INCOMPLETE)
        remove_scratch(folder, SCRATCH_FOLDER);
    if (outcome == RECORDING_NOT_STARTED && folder->created)
        rmdir(folder->path);
    release(folder);
}

/* ---- Periods ---- */

bool output_folder_remove(const char *path)
{
    struct output_folder folder = {
        .fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC), .path = (char *)path};
    if (folder.fd < 0)
        return false;
    bool is_ours = flock(folder.fd, LOCK_EX | LOCK_NB) == 0 &&
                   perf_file_read_ours(folder.fd, PERF_FILE_NAME, NULL) == 0;
    if (is_ours) {
        /* Any process's: one that ended as the period began has files here, but no record. */
        move_recording((struct move){folder.fd, ".", NULL, NULL, 0});
        unlinkat(folder.fd, PREVIOUS, AT_REMOVEDIR);
        remove_scratch(&folder, SCRATCH_FOLDER);
        rmdir(path);
    }
    close(folder.fd);
    return is_ours;
}

static bool take_parent(struct output_folder *folder, const char *path)
{
    if (faccessat(folder->fd, PERF_FILE_NAME, F_OK, 0) == 0)
        message_fail("%s is one recording, and cannot hold others; choose another folder with -o",
                     path);
    else if (mkdirat(folder->fd, SHARED_SCRATCH, 0777) < 0 && errno != EEXIST)
        message_fail("cannot write to %s: %s; choose another folder with -o", path,
                     message_cause(errno));
    else
        return true;
    return false;
}

bool output_folder_open_parent(struct output_folder *folder, const char *path)
{
    return open_as(folder, path, SHARED_SCRATCH, take_parent);
}

void output_folder_close_parent(struct output_folder *folder)
{
    remove_scratch(folder, SHARED_SCRATCH);
    if (folder->created)
        rmdir(folder->path); /* which is empty if nothing was recorded */
    release(folder);
}

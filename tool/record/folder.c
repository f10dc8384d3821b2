#include "record/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "jitfiles/file_names.h"
#include "model/tracks.h"
#include "perfdata/writer.h"

#define PREVIOUS ".previous"
#define SCRATCH ".scratch"

/* What we put in a recording, and what `perf inject` adds beside its dumps. */
static const char *const parts[] = {"perf.data",       "perf-[0-9]*.map",   "perfinfo-[0-9]*.map",
                                    "jit-[0-9]*.dump", "jitscope-[0-9]*-*", "jitted-[0-9]*.so",
                                    TRACKS_FILE};

static int is_part(const struct dirent *entry)
{
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (fnmatch(parts[i], entry->d_name, 0) == 0)
            return true;
    return false;
}

static int is_content(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

static void remove_tree(const struct output_folder *folder, const char *name)
{
    char *path = xformat("%s/%s", folder->path, name);
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(path);
}

/* Moves the parts between two folders inside ours, or with no `to` removes them. */
static bool move_parts(const struct output_folder *folder, const char *from, const char *to)
{
    struct dirent **entries = NULL;
    int count = scandirat(folder->fd, from, &entries, is_part, NULL), error = 0;
    for (int i = 0; i < count; i++) {
        char *source = xformat("%s/%s", from, entries[i]->d_name);
        char *target = to ? xformat("%s/%s", to, entries[i]->d_name) : NULL;
        if (!target)
            remove_tree(folder, source);
        else if (renameat(folder->fd, source, folder->fd, target) < 0)
            error = errno;
        free(source);
        free(target);
        free(entries[i]);
    }
    free(entries);
    errno = error;
    return !error;
}

static bool is_empty(int fd)
{
    struct dirent **entries = NULL;
    int count = scandirat(fd, ".", &entries, is_content, NULL);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count == 0;
}

static bool take_over(struct output_folder *folder, const char *path)
{
    if (flock(folder->fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
        message_fail("another `jitscope record` is writing to %s; choose another folder with -o",
                     path);
        return false;
    }
    if (!is_empty(folder->fd) && !perf_file_is_ours(folder->fd)) {
        bool unreadable = faccessat(folder->fd, "perf.data", R_OK, 0) < 0 && errno == EACCES;
        message_fail("%s is not a recording that %s, so it is left alone; choose another folder "
                     "with -o",
                     path, unreadable ? "you may read" : "jitscope made");
        return false;
    }
    remove_tree(folder, PREVIOUS);
    remove_tree(folder, SCRATCH);
    if (mkdirat(folder->fd, PREVIOUS, 0700) == 0 && mkdirat(folder->fd, SCRATCH, 0777) == 0 &&
        move_parts(folder, ".", PREVIOUS))
        return true;
    message_fail("cannot write to %s: %s; choose another folder with -o", path, strerror(errno));
    move_parts(folder, PREVIOUS, ".");
    unlinkat(folder->fd, PREVIOUS, AT_REMOVEDIR);
    unlinkat(folder->fd, SCRATCH, AT_REMOVEDIR);
    return false;
}

static void release(struct output_folder *folder)
{
    if (folder->fd >= 0)
        close(folder->fd);
    free(folder->path);
    free(folder->scratch);
}

bool output_folder_open(struct output_folder *folder, const char *path)
{
    *folder = (struct output_folder){.fd = -1, .created = mkdir(path, 0777) == 0};
    if (folder->created || errno == EEXIST)
        folder->fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->fd >= 0)
        folder->path = realpath(path, NULL);
    if (!folder->path) {
        message_fail("cannot use %s as the recording's folder: %s; choose another with -o", path,
                     strerror(errno));
    } else if (take_over(folder, path)) {
        folder->scratch = xformat("%s/" SCRATCH, folder->path);
        return true;
    }
    release(folder);
    return false;
}

char *output_folder_make_dump_folder(const struct output_folder *folder, uint32_t pid)
{
    for (unsigned serial = 1;; serial++) {
        char *name = dump_folder_name(pid, serial), *path = xformat("%s/%s", folder->path, name);
        free(name);
        if (mkdir(path, 0700) == 0 || errno != EEXIST)
            return path;
        free(path);
    }
}

void output_folder_close(struct output_folder *folder, bool keep)
{
    remove_tree(folder, SCRATCH);
    if (!keep)
        move_parts(folder, ".", NULL);
    if (keep || move_parts(folder, PREVIOUS, "."))
        remove_tree(folder, PREVIOUS);
    if (!keep && folder->created)
        rmdir(folder->path);
    release(folder);
}

#include "record/dump.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/path.h"
#include "format/jitdump_layout.h"
#include "linux/proc.h"

pid_t dump_pid_in_path(const char *path)
{
    const char *name = strrchr(path, '/');
    if (!name || strncmp(name, "/jit-", 5) != 0)
        return 0;
    const char *digits = name + 5;
    size_t length = strspn(digits, "0123456789");
    return length < 10 && strcmp(digits + length, ".dump") == 0 ? (pid_t)strtol(digits, NULL, 10)
                                                                : 0;
}

static void recognise_library(struct gathered_dump *dump, const char *folder_path)
{
    char *path = xstrdup(folder_path), *last = strrchr(path, '/');
    bool staging = last && strcmp(last, "/staging") == 0;
    if (staging) {
        *last = '\0';
        last = strrchr(path, '/');
    }
    if (last && fnmatch("/jitscope-[0-9]*-*", last, 0) == 0) {
        dump->library_folder = xstrdup(last + 1);
        dump->staging = staging;
    }
    free(path);
}

bool dump_open(struct gathered_dump *dump, pid_t viewer, const char *path)
{
    *dump = (struct gathered_dump){.inner_pid = dump_pid_in_path(path)};
    const char *name = path_base_name(path);
    char *folder_path = path_folder(path);
    int folder = proc_open_folder(viewer, folder_path);
    if (folder < 0) /* it has ended already, and most likely saw what we see */
        folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool opened = folder >= 0 && side_file_open(&dump->file, folder, name);
    int error = errno;
    if (opened)
        recognise_library(dump, folder_path);
    if (folder >= 0)
        close(folder);
    free(folder_path);
    errno = error;
    return opened;
}

static bool is_inside(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/';
}

/* Takes over `place`, which is a folder. */
static bool try_place(struct gathered_dump *dump, char *place)
{
    mkdir(place, 0700);
    free(dump->target);
    dump->target = xformat("%s/jit-%d.dump", place, dump->pid);
    free(place);
    if (side_file_is(&dump->file, AT_FDCWD, dump->target))
        return true;
    int fd = open(dump->target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno != EEXIST; /* saving will report any other error */
}

void dump_place(struct gathered_dump *dump, pid_t pid, const char *path,
                const struct output_folder *folder)
{
    dump->pid = pid;
    char *place = NULL;
    if (is_inside(path, folder->path) && !is_inside(path, folder->scratch)) {
        place = path_folder(path);
    } else if (dump->library_folder) {
        char *own = xformat("%s/%s", folder->path, dump->library_folder);
        mkdir(own, 0700);
        place = xformat("%s%s", own, dump->staging ? "/staging" : "");
        free(own);
    } else {
        place = xstrdup(folder->path);
    }
    for (int number = 2; !try_place(dump, place); number++)
        place = xformat("%s/jitscope-%d-%d", folder->path, pid, number);
}

void dump_replace_pids(char *bytes, size_t size, uint32_t pid)
{
    struct jscope_jitdump_header header;
    if (size < sizeof header)
        return;
    memcpy(&header, bytes, sizeof header);
    if (header.magic != JSCOPE_JITDUMP_MAGIC)
        return;
    memcpy(bytes + offsetof(struct jscope_jitdump_header, pid), &pid, sizeof pid);
    const uint32_t ids[2] = {pid, pid}; /* the process and thread, in a load as in a move */
    struct jscope_jitdump_prefix record;
    for (size_t at = header.size; at + sizeof record + sizeof ids <= size; at += record.size) {
        memcpy(&record, bytes + at, sizeof record);
        if (record.size < sizeof record)
            break;
        if ((record.id == JSCOPE_JITDUMP_LOAD || record.id == JSCOPE_JITDUMP_MOVE) &&
            record.size >= sizeof record + sizeof ids)
            memcpy(bytes + at + sizeof record, ids, sizeof ids);
    }
}

/* Once a container is gone, perf cannot tell which process a pid from inside it meant. */
static void translate_pids(const struct gathered_dump *dump)
{
    int fd = open(dump->target, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return;
    off_t size = lseek(fd, 0, SEEK_END);
    if (size > 0) {
        char *bytes = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (bytes != MAP_FAILED) {
            dump_replace_pids(bytes, (size_t)size, (uint32_t)dump->pid);
            munmap(bytes, (size_t)size);
        }
    }
    close(fd);
}

/* The original stays, because the dump names it by its absolute path. */
static void copy_listing(const struct gathered_dump *dump)
{
    char *name = xformat("ir-%d.txt", dump->inner_pid);
    struct side_file listing;
    if (side_file_open(&listing, dump->file.folder, name)) {
        char *target = path_beside(dump->target, name);
        side_file_save(&listing, target, false);
        side_file_close(&listing);
        free(target);
    }
    free(name);
}

static void remove_folder_if_empty(const struct gathered_dump *dump)
{
    char *path = xformat("../%s", dump->staging ? "staging" : dump->library_folder);
    unlinkat(dump->file.folder, path, AT_REMOVEDIR);
    free(path);
}

bool dump_save(const struct gathered_dump *dump, bool move)
{
    bool saved = dump->staging && !move ? side_file_snapshot(&dump->file, dump->target)
                                        : side_file_save(&dump->file, dump->target, move);
    if (saved && dump->pid != dump->inner_pid)
        translate_pids(dump);
    if (dump->library_folder && !dump->staging)
        copy_listing(dump);
    if (dump->library_folder && move)
        remove_folder_if_empty(dump);
    return saved;
}

/* --prof and --log-code write such lines near the top. */
static bool is_wanted_log(const struct side_file *log)
{
    char text[65536];
    ssize_t size = pread(log->fd, text, sizeof text - 1, 0);
    text[size < 0 ? 0 : size] = '\0';
    return strstr(text, "\ncode-creation,") || strstr(text, "\nprofiler,");
}

bool dump_remove_v8_logs(const struct gathered_dump *dump)
{
    int fd = openat(dump->file.folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return false;
    bool found = false;
    char *pattern = xformat("isolate-*-%d-v8.log", dump->inner_pid);
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct side_file log;
        if (fnmatch(pattern, entry->d_name, 0) != 0 || !side_file_open(&log, fd, entry->d_name))
            continue;
        found = true;
        if (!is_wanted_log(&log))
            side_file_remove(&log);
        side_file_close(&log);
    }
    free(pattern);
    closedir(folder);
    return found;
}

void dump_close(struct gathered_dump *dump)
{
    side_file_close(&dump->file);
    free(dump->library_folder);
    free(dump->target);
}

#include "record/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/message.h"
#include "base/path.h"
#include "format/jitdump_layout.h"
#include "jitfiles/file_names.h"
#include "linux/proc.h"

static void recognise_library(struct gathered_dump *dump, const char *path)
{
    char *main_dump = path_of_main_dump(path), *folder = path_folder(main_dump ? main_dump : path);
    if (path_dump_folder_pid(folder)) {
        dump->library_folder = xstrdup(path_base_name(folder));
        dump->staging = main_dump != NULL;
    }
    free(folder);
    free(main_dump);
}

bool dump_open(struct gathered_dump *dump, pid_t viewer, const char *path)
{
    *dump = (struct gathered_dump){.inner_pid = (pid_t)path_dump_pid(path)};
    const char *name = path_base_name(path);
    char *folder_path = path_folder(path);
    int folder = proc_open_folder(viewer, folder_path);
    if (folder < 0) /* it has ended already, and most likely saw what we see */
        folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    bool opened = folder >= 0 && side_file_open(&dump->file, folder, name);
    int error = errno;
    if (opened)
        recognise_library(dump, path);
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

/* Takes over `place`, which is a folder. False if another file has the dump's name there. */
static bool try_place(struct gathered_dump *dump, char *place)
{
    free(dump->target);
    dump->target = jit_file_path(place, JIT_FILE_DUMP, (uint32_t)dump->pid);
    free(place);
    if (side_file_is(&dump->file, AT_FDCWD, dump->target) ||
        symlink(dump->original, dump->target) == 0)
        return true;
    /* On a file system without links, an empty file holds the name. Saving reports other errors. */
    int fd = open(dump->target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0)
        close(fd);
    return fd >= 0 || errno != EEXIST;
}

static char *usual_place(const struct gathered_dump *dump, const char *path,
                         const struct output_folder *folder)
{
    if (is_inside(path, folder->path) && !is_inside(path, folder->scratch))
        return path_folder(path);
    if (!dump->library_folder)
        return xstrdup(folder->path);
    char *own = xformat("%s/%s", folder->path, dump->library_folder);
    char *place = xformat("%s%s", own, dump->staging ? "/" STAGING_FOLDER : "");
    mkdir(own, 0700);
    mkdir(place, 0700);
    free(own);
    return place;
}

static void choose_target(struct gathered_dump *dump, const char *path,
                          const struct output_folder *folder)
{
    if (!try_place(dump, usual_place(dump, path, folder)))
        try_place(dump, output_folder_make_dump_folder(folder, (uint32_t)dump->pid));
}

void dump_place(struct gathered_dump *dump, pid_t pid, pid_t viewer, const char *path,
                const struct output_folder *folder)
{
    dump->pid = pid;
    dump->original = side_file_is(&dump->file, AT_FDCWD, path)
                         ? xstrdup(path)
                         : xformat("/proc/%d/root%s", viewer, path);
    choose_target(dump, path, folder);
}

void dump_resume(struct gathered_dump *dump, const struct output_folder *folder)
{
    choose_target(dump, dump->original, folder);
    if (dump->mirror)
        jitdump_mirror_start(dump->mirror, dump->target);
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
static bool translate_pids(const struct gathered_dump *dump)
{
    int fd = open(dump->target, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    off_t size = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    char *bytes =
        size > 0 ? mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0) : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        dump_replace_pids(bytes, (size_t)size, (uint32_t)dump->pid);
        munmap(bytes, (size_t)size);
    } else if (size != 0) {
        message_warn("cannot change the pids in %s: %s; stock perf will not use it", dump->target,
                     message_cause(errno));
    }
    if (fd >= 0)
        close(fd);
    return bytes != MAP_FAILED || size == 0;
}

/* The original stays, because the dump names it by its absolute path. */
static bool copy_listing(const struct gathered_dump *dump)
{
    char *name = jit_file_name(JIT_FILE_LISTING, (uint32_t)dump->inner_pid);
    struct side_file listing;
    bool saved = true;
    if (side_file_open(&listing, dump->file.folder, name)) {
        char *target = path_beside(dump->target, name);
        saved = side_file_save(&listing, target, false);
        side_file_close(&listing);
        free(target);
    }
    free(name);
    return saved;
}

static void remove_folder_if_empty(const struct gathered_dump *dump)
{
    char *path = xformat("../%s", dump->staging ? STAGING_FOLDER : dump->library_folder);
    unlinkat(dump->file.folder, path, AT_REMOVEDIR);
    free(path);
}

static bool save_mirrored(const struct gathered_dump *dump, bool move)
{
    int error = jitdump_mirror_update(dump->mirror);
    if (error)
        message_warn("cannot save %s: %s; the original stays where it is", dump->target,
                     message_cause(error));
    else if (move)
        side_file_remove(&dump->file);
    return !error;
}

bool dump_save(const struct gathered_dump *dump, bool move)
{
    char *place = path_folder(dump->target);
    if (!path_is_folder(place)) /* the recording's folder was removed meanwhile */
        path_make_folders(place, 0700);
    free(place);
    bool saved = dump->mirror             ? save_mirrored(dump, move)
                 : dump->staging && !move ? side_file_snapshot(&dump->file, dump->target)
                                          : side_file_save(&dump->file, dump->target, move);
    if (saved && dump->pid != dump->inner_pid)
        saved = translate_pids(dump);
    if (dump->library_folder && !dump->staging && !dump->mirror)
        saved &= copy_listing(dump);
    if (dump->library_folder && move)
        remove_folder_if_empty(dump);
    return saved;
}

bool dump_cut(struct gathered_dump *dump, bool release)
{
    if (!dump->staging && !dump->mirror) {
        dump->mirror = jitdump_mirror_new(dump->file.fd);
        jitdump_mirror_start(dump->mirror, dump->target);
    }
    bool saved = dump_save(dump, false);
    if (release && dump->mirror)
        jitdump_mirror_release(dump->mirror);
    return saved;
}

void dump_close(struct gathered_dump *dump)
{
    jitdump_mirror_free(dump->mirror);
    free(dump->original);
    side_file_close(&dump->file);
    free(dump->library_folder);
    free(dump->target);
}

#include "record/side_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"
#include "base/path.h"

enum {
    CHUNK_BYTES = 256 << 10,
    MAX_SNAPSHOT_BYTES = 16 << 20,
    SNAPSHOT_TRIES = 50
};

bool side_file_open(struct side_file *file, int folder, const char *name)
{
    *file = (struct side_file){0};
    file->fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (file->fd < 0)
        return false;
    int error = fstat(file->fd, &file->status) < 0 ? errno
                : S_ISREG(file->status.st_mode)    ? 0
                                                   : EINVAL;
    if (!error && (file->folder = fcntl(folder, F_DUPFD_CLOEXEC, 0)) < 0)
        error = errno;
    if (error) {
        close(file->fd);
        errno = error;
        return false;
    }
    file->name = xstrdup(name);
    return true;
}

bool side_file_error_is_ours(int error)
{
    return error != ENOENT && error != ESRCH && error != EACCES && error != EPERM &&
           error != ELOOP && error != ENOTDIR && error != EINVAL && error != ENXIO;
}

void side_file_close(struct side_file *file)
{
    if (!file->name)
        return;
    close(file->fd);
    close(file->folder);
    free(file->name);
    file->name = NULL;
}

bool side_file_is(const struct side_file *file, int folder, const char *name)
{
    struct stat status;
    return fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           status.st_dev == file->status.st_dev && status.st_ino == file->status.st_ino;
}

void side_file_remove(const struct side_file *file)
{
    if (side_file_is(file, file->folder, file->name))
        unlinkat(file->folder, file->name, 0);
}

/* A copy replaces the target, which may be a link to the original, only once it is whole. */
struct copy {
    const char *target;
    char *temporary;
    FILE *out;
    int error;
};

static struct copy start_copy(const char *target)
{
    struct copy copy = {target, path_beside(target, ".jitscope-XXXXXX"), NULL, 0};
    int fd = mkostemp(copy.temporary, O_CLOEXEC);
    copy.out = fd < 0 ? NULL : fdopen(fd, "w");
    copy.error = copy.out ? 0 : errno;
    return copy;
}

/* `size` is the result of a read. */
static void add_to_copy(struct copy *copy, const char *bytes, ssize_t size)
{
    if (!copy->error && (size < 0 || fwrite(bytes, 1, (size_t)size, copy->out) != (size_t)size))
        copy->error = errno;
}

static bool finish_copy(struct copy *copy)
{
    if (copy->out && fclose(copy->out) != 0 && !copy->error)
        copy->error = errno;
    if (!copy->error && rename(copy->temporary, copy->target) != 0)
        copy->error = errno;
    if (copy->error && copy->out)
        unlink(copy->temporary);
    if (copy->error)
        message_warn("cannot save %s: %s; the original stays where it is", copy->target,
                     message_cause(copy->error));
    free(copy->temporary);
    return !copy->error;
}

/* The size is fixed first, because a live process may write faster than we copy. */
static size_t size_now(const struct side_file *file, struct copy *copy)
{
    struct stat status;
    if (fstat(file->fd, &status) == 0)
        return (size_t)status.st_size;
    copy->error = errno;
    return 0;
}

static void copy_in_chunks(const struct side_file *file, size_t size, struct copy *copy)
{
    char *chunk = xmalloc(CHUNK_BYTES);
    for (size_t done = 0; !copy->error && done < size;) {
        size_t wanted = size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
        ssize_t got = pread(file->fd, chunk, wanted, (off_t)done);
        add_to_copy(copy, chunk, got);
        done = got > 0 ? done + (size_t)got : size;
    }
    free(chunk);
}

static void copy_at_one_moment(const struct side_file *file, size_t size, struct copy *copy)
{
    char *first = xcalloc(2, size + 1), *second = first + size + 1;
    ssize_t got = 0;
    for (int i = 0; i < SNAPSHOT_TRIES; i++) {
        got = pread(file->fd, first, size, 0);
        if (got == pread(file->fd, second, size, 0) && memcmp(first, second, size) == 0)
            break;
    }
    add_to_copy(copy, first, got);
    free(first);
}

static bool copy_file(const struct side_file *file, const char *target, bool at_one_moment)
{
    struct copy copy = start_copy(target);
    size_t size = size_now(file, &copy);
    if (at_one_moment && size <= MAX_SNAPSHOT_BYTES)
        copy_at_one_moment(file, size, &copy);
    else
        copy_in_chunks(file, size, &copy);
    return finish_copy(&copy);
}

bool side_file_save(const struct side_file *file, const char *target, bool move)
{
    if (side_file_is(file, AT_FDCWD, target))
        return true;
    if (move && side_file_is(file, file->folder, file->name) &&
        renameat(file->folder, file->name, AT_FDCWD, target) == 0)
        return true;
    if (!copy_file(file, target, false))
        return false;
    if (move && !side_file_is(file, AT_FDCWD, target))
        side_file_remove(file);
    return true;
}

bool side_file_snapshot(const struct side_file *file, const char *target)
{
    return side_file_is(file, AT_FDCWD, target) || copy_file(file, target, true);
}

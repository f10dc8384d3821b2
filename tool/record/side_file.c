#include "record/side_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/message.h"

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
    if (fstat(file->fd, &file->status) < 0 || !S_ISREG(file->status.st_mode)) {
        close(file->fd);
        errno = EINVAL;
        return false;
    }
    file->folder = fcntl(folder, F_DUPFD_CLOEXEC, 0);
    file->name = xstrdup(name);
    return true;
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

static FILE *create(const char *target)
{
    int fd = open(target, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? NULL : fdopen(fd, "w");
}

static bool finish(FILE *out, const char *target, bool written)
{
    if (out && fclose(out) == 0 && written)
        return true;
    message_warn("cannot save %s: %s; the original stays where it is", target, strerror(errno));
    return false;
}

/* The size is fixed first, because a live process may write faster than we copy. */
static size_t size_now(const struct side_file *file)
{
    struct stat status;
    return fstat(file->fd, &status) == 0 ? (size_t)status.st_size : 0;
}

static bool copy(const struct side_file *file, const char *target)
{
    FILE *out = create(target);
    char *chunk = xmalloc(CHUNK_BYTES);
    bool written = out != NULL;
    for (size_t done = 0, size = size_now(file); written && done < size;) {
        size_t wanted = size - done < CHUNK_BYTES ? size - done : CHUNK_BYTES;
        ssize_t got = pread(file->fd, chunk, wanted, (off_t)done);
        written = got >= 0 && fwrite(chunk, 1, (size_t)got, out) == (size_t)got;
        done = got > 0 ? done + (size_t)got : size;
    }
    free(chunk);
    return finish(out, target, written);
}

bool side_file_save(const struct side_file *file, const char *target, bool move)
{
    if (side_file_is(file, AT_FDCWD, target))
        return true;
    if (move && side_file_is(file, file->folder, file->name) &&
        renameat(file->folder, file->name, AT_FDCWD, target) == 0)
        return true;
    if (!copy(file, target))
        return false;
    if (move)
        side_file_remove(file);
    return true;
}

bool side_file_snapshot(const struct side_file *file, const char *target)
{
    size_t size = size_now(file);
    if (size > MAX_SNAPSHOT_BYTES || side_file_is(file, AT_FDCWD, target))
        return side_file_save(file, target, false);
    char *first = xcalloc(2, size + 1), *second = first + size + 1;
    ssize_t got = 0;
    for (int i = 0; i < SNAPSHOT_TRIES; i++) {
        got = pread(file->fd, first, size, 0);
        if (got == pread(file->fd, second, size, 0) && memcmp(first, second, size) == 0)
            break;
    }
    FILE *out = create(target);
    bool written = out && got >= 0 && fwrite(first, 1, (size_t)got, out) == (size_t)got;
    free(first);
    return finish(out, target, written);
}

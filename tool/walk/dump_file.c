#include "walk/dump_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/message.h"

static void fail(struct dump_file *file)
{
    if (!file->failed)
        message_warn("cannot write %s: %s; later code of process %d will have no names", file->path,
                     message_cause(errno), file->pid);
    file->failed = true;
}

void dump_file_open(struct dump_file *file, uint64_t time)
{
    static const struct record_mapping first_page = {
        .length = 4096, .protection = PROT_READ | PROT_EXEC, .flags = MAP_PRIVATE};
    if (file->path)
        return;
    file->path = file->options->place_dump(file->options->context, file->pid);
    file->fd = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    struct record_id id = {(uint32_t)file->pid, (uint32_t)file->pid, time};
    if (file->fd < 0)
        fail(file);
    else
        emit_mmap(&file->options->markers, id, &first_page, file->path);
}

void dump_file_write(void *context, const void *bytes, size_t size)
{
    struct dump_file *file = context;
    for (size_t done = 0; done < size && !file->failed;) {
        ssize_t count = write(file->fd, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            fail(file);
        done += count < 0 ? 0 : (size_t)count;
    }
}

bool dump_file_close(struct dump_file *file)
{
    if (file->path && file->fd >= 0 && close(file->fd) < 0)
        fail(file);
    free(file->path);
    return !file->failed;
}

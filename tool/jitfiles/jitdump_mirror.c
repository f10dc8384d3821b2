#include "jitfiles/jitdump_mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "jitfiles/jitdump_live.h"
#include "jitfiles/jitdump_tail.h"

enum {
    BATCH_BYTES = 1 << 20,
    KEPT_BYTES = 64 << 10 /* at the source's start, by which we tell whether it was emptied */
};

struct jitdump_mirror {
    struct dump dump; /* the header, and for a moment the new records */
    struct dump_position position;
    bool has_header;
    FILE *out; /* NULL before the first file */
    int error;
};

struct jitdump_mirror *jitdump_mirror_new(int source)
{
    struct jitdump_mirror *mirror = xmalloc(sizeof *mirror);
    *mirror =
        (struct jitdump_mirror){.dump.input = input_from_memory("", "", 0), .position.fd = source};
    return mirror;
}

static void close_file(struct jitdump_mirror *mirror)
{
    if (mirror->out)
        fclose(mirror->out);
}

void jitdump_mirror_free(struct jitdump_mirror *mirror)
{
    if (!mirror)
        return;
    close_file(mirror);
    input_close(mirror->dump.input);
    free(mirror);
}

static void put(struct jitdump_mirror *mirror, const void *bytes, size_t size)
{
    if (size && !mirror->error && (fwrite(bytes, size, 1, mirror->out) != 1 || fflush(mirror->out)))
        mirror->error = errno;
}

/* The file is read through its descriptor, since its folder may have been removed. */
static dump_bytes read_live(const struct jitdump_mirror *mirror)
{
    dump_bytes live = {0};
    if (!mirror->out || !mirror->has_header)
        return live;
    char *path = xformat("/proc/self/fd/%d", fileno(mirror->out));
    struct dump dump = {.origin = {.path = path, .decode = dump_decode},
                        .input = input_open(path, "jitdump", INPUT_QUIET)};
    struct code_table *table = code_table_new();
    struct findings ignored = {0}; /* they are for whoever reads the recording */
    if (dump.input && dump_read_header(&dump, &ignored)) {
        dump_walk(&(struct dump_walk){table, &(struct jitdump_options){0}, &ignored, &dump.summary},
                  &dump, &(struct dump_overlap){0});
        dump_put_live(&dump, table, 0, &live);
    }
    findings_free(&ignored);
    code_table_free(table);
    input_close(dump.input);
    free(dump.groups.items);
    free(path);
    return live;
}

void jitdump_mirror_start(struct jitdump_mirror *mirror, const char *path)
{
    dump_bytes live = read_live(mirror);
    close_file(mirror);
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    mirror->out = fd < 0 ? NULL : fdopen(fd, "w");
    mirror->error = mirror->out ? 0 : errno;
    mirror->has_header = live.count > 0;
    put(mirror, live.items, live.count);
    free(live.items);
}

int jitdump_mirror_update(struct jitdump_mirror *mirror)
{
    struct dump *dump = &mirror->dump;
    if (!mirror->has_header && dump_copy_header(dump, mirror->position.fd)) {
        mirror->has_header = true;
        put(mirror, dump->input->data, dump->header.size);
    }
    for (bool more = mirror->has_header; more && !mirror->error;) {
        dump_copy_new(dump, &mirror->position, dump->header.size + BATCH_BYTES);
        size_t size = dump->input->size - dump->header.size;
        put(mirror, dump->input->data + dump->header.size, size);
        input_truncate(dump->input, dump->header.size);
        more = size >= BATCH_BYTES;
    }
    return mirror->error;
}

void jitdump_mirror_release(const struct jitdump_mirror *mirror)
{
    const struct dump_position *position = &mirror->position;
    uint64_t start = position->first_offset + KEPT_BYTES;
    if (mirror->error || position->offset <= start)
        return;
    char *path = xformat("/proc/self/fd/%d", position->fd);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    free(path);
    if (fd < 0)
        return;
    (void)fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)start,
                    (off_t)(position->offset - start));
    close(fd);
}

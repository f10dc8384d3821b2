#include "live/dump.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/memory.h"
#include "base/message.h"
#include "format/jitdump.h"
#include "jitfiles/file_names.h"

enum {
    PAGE_BYTES = 4096,
    FLUSH_BYTES = 256 * 1024,
    LONGEST_CODE = 1 << 30 /* as in the library's own dumps */
};

struct output {
    char *path;
    int fd; /* -1 until it is made */
    struct jscope_buf pending;
};

struct cell_dump {
    struct cell_dump_source source;
    struct output records, listing;
    uint32_t listing_lines;
    uint64_t index;
    bool failed;
};

static const struct jscope_heap heap = {0};

static int write_pending(struct output *output)
{
    const struct jscope_buf *pending = &output->pending;
    if (pending->error || pending->size == 0)
        return -pending->error;
    if (output->fd < 0)
        output->fd = open(output->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (output->fd < 0)
        return errno;
    for (size_t done = 0; done < pending->size;) {
        ssize_t count = write(output->fd, pending->data + done, pending->size - done);
        if (count < 0 && errno != EINTR)
            return errno;
        done += count < 0 ? 0 : (size_t)count;
    }
    return 0;
}

static void flush_output(struct cell_dump *dump, struct output *output)
{
    int error = dump->failed ? 0 : write_pending(output);
    jscope_buf_clear(&output->pending);
    if (!error)
        return;
    dump->failed = true;
    message_warn("cannot write %s: %s; later code of process %" PRIu32 " will have no names",
                 output->path, message_cause(error), dump->source.pid);
}

void cell_dump_flush(struct cell_dump *dump)
{
    flush_output(dump, &dump->listing);
    flush_output(dump, &dump->records);
}

struct cell_dump *cell_dump_open(const char *folder, const struct cell_dump_source *source,
                                 uint64_t time)
{
    struct cell_dump *dump = xmalloc(sizeof *dump);
    *dump = (struct cell_dump){
        .source = *source,
        .records = {jit_file_path(folder, JIT_FILE_DUMP, source->pid), -1, {.heap = &heap}},
        .listing = {jit_file_path(folder, JIT_FILE_LISTING, source->pid), -1, {.heap = &heap}},
        /* perf needs indexes that no other dump has. */
        .index = jscope_hash(time, folder, strlen(folder)) >> 2,
    };
    mkdir(folder, 0700);
    jscope_jitdump_put_header(&dump->records.pending, source->machine, source->pid, time);
    cell_dump_flush(dump);
    return dump;
}

const char *cell_dump_path(const struct cell_dump *dump)
{
    return dump->records.fd < 0 ? NULL : dump->records.path;
}

/* What cannot be read becomes zeros. */
static void read_code(const struct cell_dump_source *source, uint64_t address, char *into,
                      size_t length)
{
    if (source->read(source->context, address, into, length))
        return;
    for (size_t done = 0, piece; done < length; done += piece) {
        piece = PAGE_BYTES - (address + done) % PAGE_BYTES;
        piece = piece < length - done ? piece : length - done;
        if (!source->read(source->context, address + done, into + done, piece))
            memset(into + done, 0, piece);
    }
}

static void add_code(struct cell_dump *dump, uint64_t time, const struct jscope_record *cell)
{
    struct jitscope_record record;
    jscope_record_view(cell, &record);
    struct jscope_jitdump_code code = {.record = &record,
                                       .label_length = cell->label_length,
                                       .time = time,
                                       .index = dump->index++,
                                       .pid = dump->source.pid,
                                       .tid = dump->source.pid,
                                       .spare = record.spare};
    if (dump->source.with_listing && record.ir_count) {
        code.listing = dump->listing.path;
        code.listing_line = dump->listing_lines + 1;
        dump->listing_lines += record.ir_count + 1;
        jscope_jitdump_put_listing(&dump->listing.pending, &record);
    }
    jscope_jitdump_put_code(&dump->records.pending, &code);

    const struct jscope_record_extra *extra = jscope_record_payload(cell);
    uint64_t view = cell->payload_size && extra->bytes ? extra->bytes : cell->start;
    char *bytes = jscope_buf_extend(&dump->records.pending, cell->length);
    if (bytes && record.removed) /* other code may be there by now */
        memset(bytes, 0, cell->length);
    else if (bytes)
        read_code(&dump->source, view, bytes, cell->length);
}

void cell_dump_add(struct cell_dump *dump, uint64_t time, const struct jscope_record *cell)
{
    struct jitscope_source source;
    struct jitscope_image image;
    if (dump->failed)
        return;
    if (cell->type == JSCOPE_RECORD_SOURCE) {
        jscope_record_view_source(cell, &source);
        jscope_jitdump_put_source(&dump->records.pending, time, &source);
    } else if (cell->type == JSCOPE_RECORD_IMAGE) {
        jscope_record_view_image(cell, &image);
        jscope_jitdump_put_image(&dump->records.pending, time, &image);
    } else if (cell->length <= LONGEST_CODE) {
        add_code(dump, time, cell);
    } else {
        message_warn("'%.200s' is left out of the recording, which takes code of up to 1 GiB",
                     jscope_record_label(cell));
    }
    if (dump->records.pending.size > FLUSH_BYTES)
        cell_dump_flush(dump);
}

void cell_dump_remove(struct cell_dump *dump, uint64_t time, uint64_t start, uint64_t length)
{
    jscope_jitdump_put_unload(&dump->records.pending, time, start, length);
}

static void close_output(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    jscope_buf_free(&output->pending);
    free(output->path);
}

bool cell_dump_close(struct cell_dump *dump)
{
    cell_dump_flush(dump);
    bool whole = !dump->failed;
    close_output(&dump->records);
    close_output(&dump->listing);
    free(dump);
    return whole;
}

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

struct live_dump {
    struct live_dump_source source;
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

static void flush_output(struct live_dump *dump, struct output *output)
{
    int error = dump->failed ? 0 : write_pending(output);
    jscope_buf_clear(&output->pending);
    if (!error)
        return;
    dump->failed = true;
    message_warn("cannot write %s: %s; later code of process %" PRIu32 " will have no names",
                 output->path, message_cause(error), dump->source.pid);
}

void live_dump_flush(struct live_dump *dump)
{
    flush_output(dump, &dump->listing);
    flush_output(dump, &dump->records);
}

struct live_dump *live_dump_open(const char *folder, const struct live_dump_source *source,
                                 uint64_t time)
{
    struct live_dump *dump = xmalloc(sizeof *dump);
    *dump = (struct live_dump){
        .source = *source,
        .records = {jit_file_path(folder, JIT_FILE_DUMP, source->pid), -1, {.heap = &heap}},
        .listing = {jit_file_path(folder, JIT_FILE_LISTING, source->pid), -1, {.heap = &heap}},
        /* perf needs indexes that no other dump has. */
        .index = jscope_hash(time, folder, strlen(folder)) >> 2,
    };
    mkdir(folder, 0700);
    jscope_jitdump_put_header(&dump->records.pending, source->machine, source->pid, time);
    live_dump_flush(dump);
    return dump;
}

const char *live_dump_path(const struct live_dump *dump)
{
    return dump->records.fd < 0 ? NULL : dump->records.path;
}

/* What cannot be read becomes zeros. */
static void read_code(const struct live_dump_source *source, uint64_t address, char *into,
                      size_t length)
{
    if (source->read(source->context, address, into, length))
        return;
    for (size_t done = 0, part; done < length; done += part) {
        part = PAGE_BYTES - (address + done) % PAGE_BYTES;
        part = part < length - done ? part : length - done;
        if (!source->read(source->context, address + done, into + done, part))
            memset(into + done, 0, part);
    }
}

static void add_code(struct live_dump *dump, uint64_t time, const struct jscope_record *stored)
{
    struct jitscope_record record;
    jscope_record_view(stored, &record);
    struct jscope_jitdump_code code = {.record = &record,
                                       .label_length = stored->label_length,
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

    const struct jscope_record_extra *extra = jscope_record_payload(stored);
    uint64_t view = stored->payload_size && extra->bytes ? extra->bytes : stored->start;
    char *bytes = jscope_buf_extend(&dump->records.pending, stored->length);
    if (bytes && record.removed) /* other code may be there by now */
        memset(bytes, 0, stored->length);
    else if (bytes)
        read_code(&dump->source, view, bytes, stored->length);
}

void live_dump_add(struct live_dump *dump, uint64_t time, const struct jscope_record *stored)
{
    struct jitscope_source source;
    struct jitscope_image image;
    if (dump->failed)
        return;
    if (stored->type == JSCOPE_RECORD_SOURCE) {
        jscope_record_view_source(stored, &source);
        jscope_jitdump_put_source(&dump->records.pending, time, &source);
    } else if (stored->type == JSCOPE_RECORD_IMAGE) {
        jscope_record_view_image(stored, &image);
        jscope_jitdump_put_image(&dump->records.pending, time, &image);
    } else if (stored->length <= LONGEST_CODE) {
        add_code(dump, time, stored);
    } else {
        message_warn("'%.200s' is left out of the recording, which takes code of up to 1 GiB",
                     jscope_record_label(stored));
    }
    if (dump->records.pending.size > FLUSH_BYTES)
        live_dump_flush(dump);
}

void live_dump_remove(struct live_dump *dump, uint64_t time, uint64_t start, uint64_t length)
{
    jscope_jitdump_put_unload(&dump->records.pending, time, start, length);
}

void live_dump_patch(struct live_dump *dump, uint64_t time, uint64_t start, uint64_t length)
{
    struct jscope_buf *pending = &dump->records.pending;
    size_t before = pending->size;
    if (dump->failed || length > LONGEST_CODE)
        return;
    char *bytes = jscope_jitdump_put_patch(pending, time, start, (uint32_t)length);
    if (bytes && !dump->source.read(dump->source.context, start, bytes, length))
        pending->size = before;
    if (pending->size > FLUSH_BYTES)
        live_dump_flush(dump);
}

void live_dump_event(struct live_dump *dump, const struct jscope_stored_event *event)
{
    jscope_jitdump_put_event(&dump->records.pending, event->time, event);
}

static void close_output(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    jscope_buf_free(&output->pending);
    free(output->path);
}

bool live_dump_close(struct live_dump *dump)
{
    live_dump_flush(dump);
    bool whole = !dump->failed;
    close_output(&dump->records);
    close_output(&dump->listing);
    free(dump);
    return whole;
}

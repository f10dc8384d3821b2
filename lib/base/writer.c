#include "base/writer.h"

#include <errno.h>

int jscope_writer_open(struct jscope_writer *writer, const struct jscope_heap *heap,
                       jitscope_write_fn *write, void *context, size_t capacity)
{
    *writer = (struct jscope_writer){.write = write, .context = context, .heap = heap};
    if (capacity == 0)
        return 0;
    writer->buffer = jscope_alloc(heap, capacity);
    if (!writer->buffer)
        return writer->error = -ENOMEM;
    writer->capacity = capacity;
    return 0;
}

static int writer_pass_on(struct jscope_writer *writer, const struct jitscope_part *parts,
                          size_t count)
{
    int result = writer->write(writer->context, parts, count);
    return writer->error = result > 0 ? -EIO : result;
}

int jscope_writer_flush(struct jscope_writer *writer)
{
    struct jitscope_part part = {writer->buffer, writer->used};
    writer->used = 0;
    return writer->error || part.size == 0 ? writer->error : writer_pass_on(writer, &part, 1);
}

int jscope_writer_put_parts(struct jscope_writer *writer, const struct jitscope_part *parts,
                            size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total += parts[i].size;
    if (total > writer->capacity - writer->used)
        jscope_writer_flush(writer);
    if (writer->error || total == 0)
        return writer->error;
    if (total > writer->capacity)
        return writer_pass_on(writer, parts, count);
    for (size_t i = 0; i < count; i++) {
        if (parts[i].size)
            memcpy(writer->buffer + writer->used, parts[i].data, parts[i].size);
        writer->used += parts[i].size;
    }
    return 0;
}

int jscope_writer_put(struct jscope_writer *writer, const void *data, size_t size)
{
    return jscope_writer_put_parts(writer, &(struct jitscope_part){data, size}, 1);
}

int jscope_writer_put_buf(struct jscope_writer *writer, struct jscope_buf *buf)
{
    if (buf->error && jscope_writer_flush(writer) == 0)
        writer->error = buf->error;
    int error = jscope_writer_put(writer, buf->data, buf->size);
    jscope_buf_clear(buf);
    return error;
}

void jscope_writer_drop_buffer(struct jscope_writer *writer)
{
    jscope_free(writer->heap, writer->buffer, writer->capacity);
    writer->buffer = NULL;
    writer->used = writer->capacity = 0;
}

int jscope_memory_write(void *memory, const struct jitscope_part *parts, size_t count)
{
    struct jscope_memory *target = memory;
    for (size_t i = 0; i < count; i++) {
        size_t size = parts[i].size;
        if (size > SIZE_MAX - target->needed)
            return -EOVERFLOW;
        if (size && target->needed + size <= target->capacity)
            memcpy((char *)target->data + target->needed, parts[i].data, size);
        target->needed += size;
    }
    return 0;
}

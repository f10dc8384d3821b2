/* Optional buffering in front of a jitscope_write_fn. Every output ends in such a function: that of
 * a file (os/os.h), the one for memory below, or the host's. */
#ifndef JSCOPE_BASE_WRITER_H
#define JSCOPE_BASE_WRITER_H

#include "base/buf.h"
#include "jitscope.h"

struct jscope_writer {
    jitscope_write_fn *write;
    void *context;
    const struct jscope_heap *heap;
    unsigned char *buffer;
    size_t used, capacity;
    int error; /* the first one sticks, and nothing is written after it */
};

/* A capacity of 0 passes every write straight on, and cannot fail. */
int jscope_writer_open(struct jscope_writer *writer, const struct jscope_heap *heap,
                       jitscope_write_fn *write, void *context, size_t capacity);

/* What one call is given reaches the callback in one call, so that a record is never split. */
int jscope_writer_put_parts(struct jscope_writer *writer, const struct jitscope_part *parts,
                            size_t count);
int jscope_writer_put(struct jscope_writer *writer, const void *data, size_t size);

/* Writes and empties `buf`. Its error, if it has one, becomes the writer's. */
int jscope_writer_put_buf(struct jscope_writer *writer, struct jscope_buf *buf);

int jscope_writer_flush(struct jscope_writer *writer);

/* Frees the buffer without writing it. Later writes pass straight on. */
void jscope_writer_drop_buffer(struct jscope_writer *writer);

struct jscope_memory {
    void *data;
    size_t capacity;
    size_t needed; /* all that was written, whether or not it fitted */
};

/* A jitscope_write_fn that keeps counting after the memory is full. */
int jscope_memory_write(void *memory, const struct jitscope_part *parts, size_t count);

#endif

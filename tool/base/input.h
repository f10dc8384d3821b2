/* An input file as one block of bytes. Small files are copied and large ones mapped.
 *
 * If a mapped file shrinks, the missing pages read as zeros instead of raising SIGBUS. So a byte
 * may change between two reads: copy a length out before checking it. */
#ifndef TOOL_BASE_INPUT_H
#define TOOL_BASE_INPUT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INPUT_MAX_SIZE (UINT64_C(1) << 40)
#define INPUT_MAX_STREAM (UINT64_C(4) << 30) /* a pipe is held in memory */
#define INPUT_MAX_NAME (1u << 20)            /* bytes in the name of a piece of code */

/* The file is one of many, so a failure is printed as a warning, not as an error. */
#define INPUT_OPTIONAL 0x1u
/* An empty file is no failure. */
#define INPUT_MAY_BE_EMPTY 0x2u
/* Pipes are read to their end, and "-" is standard input. Only for a path that the user typed: a
 * FIFO that was merely found could block for ever. */
#define INPUT_MAY_BE_PIPE 0x4u
/* A failure prints nothing. */
#define INPUT_QUIET 0x8u

struct input {
    const uint8_t *data; /* followed by a NUL */
    size_t size;
    const char *path;
};

/* `what` names the expected content in messages, such as "perf map". On failure it says why and
 * what to do, and gives NULL. `flags` is a mask of INPUT_*. */
struct input *input_open(const char *path, const char *what, unsigned flags);

/* A copy of bytes that are already in memory. */
struct input *input_from_memory(const char *path, const void *data, size_t size);

/* These change an input that was made in memory, and may move its data. The first appends up to
 * `size` bytes from a file, and gives their number. */
size_t input_append(struct input *input, int fd, uint64_t offset, size_t size);
void input_append_bytes(struct input *input, const void *bytes, size_t size);
void input_truncate(struct input *input, size_t size);

/* Says that reading has come to `offset`, so that the pages before it stop counting as our memory.
 * They stay readable, and a second pass may start again from 0. Cheap enough for every record. */
void input_passed(struct input *input, size_t offset);

/* Asks the CPU for the bytes a little after `offset`. Records are found by one another's sizes, so
 * it would otherwise wait for each in turn. `done` starts at 0, and says how far this has come. It
 * is kept for the benchmark of 100,000 functions against perf inject, which has little margin. */
static inline void input_prefetch(const struct input *input, size_t offset, size_t *done)
{
    const size_t distance = 2048, cache_line = 64;
    size_t end = input->size - offset > distance ? offset + distance : input->size;
    size_t at = *done > offset ? *done : offset;
    for (; at < end; at += cache_line)
        __builtin_prefetch(input->data + at);
    *done = at;
}

/* Whether some of the file vanished while it was read. Closing such a file prints a warning. */
bool input_shrank(const struct input *input);

/* Takes NULL too. */
void input_close(struct input *input);

#endif

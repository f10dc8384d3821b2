/* The file in which a recording keeps the text of its sources. See docs/formats.md. */
#ifndef TOOL_SOURCE_STORE_H
#define TOOL_SOURCE_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SOURCE_STORE_FILE "sources.bin"
#define SOURCE_MAX_BYTES (32U << 20)

/* ---- Writing ---- */

/* Set `folder`, and zero the rest. The file is made when it is first needed. */
struct source_writer {
    int folder, fd;
    uint64_t size;
    int error; /* of the first write that failed */
};

/* Each says that from `time` on, code of that source has that text. The first gives the text's
 * number for the second, or 0 if it was not written. */
uint64_t source_writer_add(struct source_writer *writer, uint64_t time, const char *name,
                           const char *text, size_t length);
void source_writer_repeat(struct source_writer *writer, uint64_t time, const char *name,
                          uint64_t text);

/* Gives 0 or an errno. */
int source_writer_close(struct source_writer *writer);

/* ---- Reading ---- */

struct source_store;

/* NULL if the folder has none. A damaged one is used up to the damage, with a warning. */
struct source_store *source_store_open(const char *folder);
void source_store_close(struct source_store *store);

/* The number of the text that a source had at a time, or else of its first; or 0. */
uint64_t source_store_find(const struct source_store *store, const char *name, uint64_t time);

/* The caller frees it. NULL if it is damaged. */
char *source_store_text(const struct source_store *store, uint64_t text);

#endif

/* Writes the jitdump that a scope would have written itself, from its cells. */
#ifndef TOOL_LIVE_DUMP_H
#define TOOL_LIVE_DUMP_H

#include "format/live.h"

struct cell_dump_source {
    uint32_t pid, machine;
    bool with_listing; /* give stock perf the IR in place of lines */
    /* Reads code. True only if all of the bytes were read. */
    bool (*read)(void *context, uint64_t address, void *into, size_t size);
    void *context;
};

struct cell_dump;

/* Makes the folder, whose path is absolute, and the dump in it. A failure to write is told once,
 * and the dump then ignores every call. */
struct cell_dump *cell_dump_open(const char *folder, const struct cell_dump_source *source,
                                 uint64_t time);

/* NULL if the file could not be made. */
const char *cell_dump_path(const struct cell_dump *dump);

/* Times must not go back. */
void cell_dump_add(struct cell_dump *dump, uint64_t time, const struct jscope_record *cell);
void cell_dump_remove(struct cell_dump *dump, uint64_t time, uint64_t start, uint64_t length);
void cell_dump_flush(struct cell_dump *dump);

/* False if anything could not be written. */
bool cell_dump_close(struct cell_dump *dump);

#endif

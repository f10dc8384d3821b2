/* Writes the jitdump that a scope would have written itself, from its records. */
#ifndef TOOL_LIVE_DUMP_H
#define TOOL_LIVE_DUMP_H

#include "format/compiler_event.h"
#include "format/live.h"

struct live_dump_source {
    uint32_t pid, machine;
    bool with_listing; /* give stock perf the IR in place of lines */
    /* Reads code. True only if all of the bytes were read. */
    bool (*read)(void *context, uint64_t address, void *into, size_t size);
    void *context;
};

struct live_dump;

/* Makes the folder, whose path is absolute, and the dump in it. A failure to write is told once,
 * and the dump then ignores every call. */
struct live_dump *live_dump_open(const char *folder, const struct live_dump_source *source,
                                 uint64_t time);

/* NULL if the file could not be made. */
const char *live_dump_path(const struct live_dump *dump);

/* Times must not go back. */
void live_dump_add(struct live_dump *dump, uint64_t time, const struct jscope_record *record);
void live_dump_remove(struct live_dump *dump, uint64_t time, uint64_t start, uint64_t length);
/* Reads the new bytes. Its time may go back. */
void live_dump_patch(struct live_dump *dump, uint64_t time, uint64_t start, uint64_t length);
void live_dump_event(struct live_dump *dump, const struct jscope_stored_event *event);
void live_dump_flush(struct live_dump *dump);

/* False if anything could not be written. */
bool live_dump_close(struct live_dump *dump);

#endif

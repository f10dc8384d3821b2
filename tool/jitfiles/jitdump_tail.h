/* Copies the whole records that a growing dump has gained into a dump in memory. */
#ifndef TOOL_JITFILES_JITDUMP_TAIL_H
#define TOOL_JITFILES_JITDUMP_TAIL_H

#include "jitfiles/jitdump_file.h"

#define DUMP_LARGEST_READ (1U << 30)

/* How far a file has been read. */
struct dump_position {
    int fd;
    uint64_t offset;
    /* The first record that was read. If the file no longer has it, the file was emptied. */
    bool has_first;
    uint64_t first_offset;
    uint8_t first_prefix[DUMP_PREFIX_SIZE];
};

/* These are for a dump whose input is in memory. The first makes that the file's header, and gives
 * false if the file has none yet. The second appends new records until it has `enough` bytes. */
bool dump_copy_header(struct dump *dump, int fd);
void dump_copy_new(struct dump *dump, struct dump_position *position, size_t enough);

bool dump_was_emptied(const struct dump_position *position);
void dump_rewind_if_emptied(const struct dump *dump, struct dump_position *position);

/* Goes through the bytes that were appended at `start`. Sets `kept` to the end of the last function
 * whose records are all there, and moves the position to match. Gives the end of the whole records.
 */
size_t dump_advance(const struct dump *dump, struct dump_position *position, size_t start,
                    size_t *kept);

#endif

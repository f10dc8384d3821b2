/* Reads perf maps, `START SIZE NAME` a line, however they were written or saved. */
#ifndef TOOL_JITFILES_PERFMAP_H
#define TOOL_JITFILES_PERFMAP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/input.h"
#include "model/code.h"

struct findings;

struct perfmap_summary {
    uint64_t entries;
    uint64_t rejected; /* lines that are neither entries, blank nor comments */
};

/* Adds a map's lines to the table. Rejected lines get a warning; an empty map is fine. Gives false,
 * after a warning, if the file cannot be read or is no map. `summary` may be NULL. */
bool perfmap_read(struct code_table *table, const char *path, struct perfmap_summary *summary);

struct perfmap_entry {
    uint64_t start, length;
    const char *name; /* not NUL-ended, and valid only during the visit */
    size_t name_length;
    uint64_t offset, line; /* where it is in the file */
};

/* The header of an .r2rmap is a few empty entries at the top of the 32-bit addresses. */
static inline bool perfmap_is_header(const struct perfmap_entry *entry)
{
    return entry->start >> 4 == 0xfffffff && entry->length == 0;
}

typedef void perfmap_visit_fn(void *context, const struct perfmap_entry *entry);

/* Whether the file begins like a map: it has an entry early on, or nothing but comments. */
bool perfmap_recognise(const struct input *input);

/* Visits the entries in file order. With `findings`, everything that is wrong with a line goes
 * there, in place of warnings. */
struct perfmap_summary perfmap_scan(struct input *input, struct findings *findings,
                                    perfmap_visit_fn *visit, void *context);

/* Finds everything that is wrong with a map: with its lines, between them, and with its name. */
struct perfmap_summary perfmap_check(struct input *input, struct findings *findings);

#endif

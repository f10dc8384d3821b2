/* Reads jitdump files of every dialect, whole or damaged, with our extension records. */
#ifndef TOOL_JITFILES_JITDUMP_H
#define TOOL_JITFILES_JITDUMP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/input.h"
#include "model/code.h"
#include "model/compiler_event.h"

struct findings;

/* Zero is the default. */
struct jitdump_options {
    /* Puts a record's time on the samples' clock. `counter` says that the header claims CPU
     * counter time (ARCH_TIMESTAMP), not CLOCK_MONOTONIC. NULL leaves times alone. */
    uint64_t (*convert_time)(void *context, uint64_t time, bool counter);
    /* Gets each compiler event, whose texts last only for the call; or NULL. */
    void (*take_event)(void *context, const struct compiler_event *event);
    void *context;
    /* Finds a function's file in its name, for line tables whose file names are junk. With NULL
     * those files are called "?". */
    void (*split_name)(const char *symbol, struct name_parts *parts);
    /* Takes everything that is wrong with the file, after slower checks, in place of warnings. */
    struct findings *findings;
};

/* Counts include the staging file's, without duplicates. */
struct jitdump_summary {
    uint32_t pid, machine; /* from the header */
    bool counter_time;     /* the header has ARCH_TIMESTAMP */
    bool ours;             /* it has our extension records or a staging file */
    bool closed;           /* it has a close record */
    bool cut_off;          /* it ends inside a record, so newer code may be missing */
    bool damaged;          /* bytes before the end had to be skipped */
    uint64_t loads, moves, unloads, line_tables, unwindings;
    uint64_t first_time, last_time; /* of loads, unconverted; 0 if there are none */
};

bool jitdump_recognise(const struct input *input);

/* Adds a dump to the table, with `staging/NAME` beside it if there is one. Whatever is lost gets a
 * warning that names the file and the offset. Gives false, after a warning, if nothing can be read.
 *
 * A table takes each dump once, so a staging file and its main dump may both be given, in any
 * order: the later call only repeats the summary. `options` and `summary` may be NULL. */
bool jitdump_read(struct code_table *table, const char *path, const struct jitdump_options *options,
                  struct jitdump_summary *summary);

/* The path of the dump that a staging file belongs to, or else a copy of `path`. */
char *jitdump_main_path(const char *path);

/* Like jitdump_read for an open file, which the table takes over, or closes if it is no dump. */
bool jitdump_read_input(struct code_table *table, struct input *input,
                        const struct jitdump_options *options, struct jitdump_summary *summary);

/* The same for a dump and its staging file that are both open. Either may be NULL. */
bool jitdump_read_pair(struct code_table *table, struct input *input, struct input *staging_input,
                       const struct jitdump_options *options, struct jitdump_summary *summary);

/* ---- A dump that is still being written ---- */

struct jitdump_follower;

/* Opens a dump, or the dump that a staging file belongs to, and reads nothing yet. The table owns
 * the follower, and has one for each dump: a second call gives the same one. Gives NULL, in
 * silence, if the file cannot be opened. */
struct jitdump_follower *jitdump_follow(struct code_table *table, const char *path);

/* Adds the whole records that the dump and its staging file have gained, each once, and gives
 * whether there were any. It prints nothing. The records are copied, so code keeps its bytes and
 * lines if the file is truncated; reading then goes on with whatever is written next.
 *
 * `summary` covers all polls. It and `options`, whose `findings` is not used, may be NULL. */
bool jitdump_poll(struct jitdump_follower *follower, const struct jitdump_options *options,
                  struct jitdump_summary *summary);

#endif

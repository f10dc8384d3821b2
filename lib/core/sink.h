/* What the core and a kind of output know of each other. A sink is the code for one kind, and an
 * output is a sink that is open in one scope.
 *
 * A sink only encodes and writes. The core parses JITSCOPE, holds the lock, replays live code,
 * starts over after fork, and switches off an output whose sink returns an error. */
#ifndef JSCOPE_CORE_SINK_H
#define JSCOPE_CORE_SINK_H

#include "base/options.h"
#include "base/writer.h"
#include "core/scope.h"
#include "registry/change.h"

struct jscope_output {
    const struct jscope_sink *sink;
    struct jitscope *scope;
    void *state;                 /* the sink's `state_size` bytes, zeroed before `open` */
    const char *path;            /* the sink may point this at the name of its main file */
    struct jscope_reason reason; /* the sink explains its errors here */

    bool is_from_environment; /* JITSCOPE asked for it, and the host has not */

    /* The rest is the core's. */
    struct jscope_output *next;
    char *options;
    uint64_t dropped;
    bool running; /* between the sink's `open` and `close` */
    int error;
};

enum jscope_ending {
    JSCOPE_ENDING_CLEAN,  /* flushed, and closed by the host */
    JSCOPE_ENDING_FAILED, /* one of the sink's calls failed, which may have been `open` */
    JSCOPE_ENDING_FORKED  /* this is a child: let go of the parent's files, and write nothing */
};

/* Every call runs under the scope's lock, and all but `open` and `close` may be NULL. */
struct jscope_sink {
    const char *name;
    size_t state_size;
    uint32_t uses;    /* JITSCOPE_LINES and so on: what it wants, if the level includes it */
    uint32_t needs;   /* what it wants at any level */
    bool per_process; /* a child's first report or flush closes it, and opens it anew */

    bool host_may_depend; /* the host's request for it succeeds even if JITSCOPE came first */

    /* A replay of all live code follows it. It is not called if the platform lacks this output. */
    int (*open)(struct jscope_output *output, struct jscope_span options);
    int (*change)(struct jscope_output *output, const struct jscope_change *change);
    int (*patch)(struct jscope_output *output, const struct jscope_patch *patch);
    /* After the changes of one call into the library, such as a batch or a replay. */
    int (*commit)(struct jscope_output *output);
    /* `last` is true before a clean close, and at exit. Other threads may still report after exit,
     * and no flush follows that, so the sink must stop buffering. In a child that exits without a
     * report, `per_process` outputs are not flushed. */
    int (*flush)(struct jscope_output *output, bool last);
    /* Gets each reading of a jitscope_counters_poll. */
    void (*reading)(struct jscope_output *output, const struct jitscope_reading *reading);
    void (*close)(struct jscope_output *output, enum jscope_ending ending);

    /* Writes the scope as it is now, for jitscope_export. It needs no open output. */
    int (*snapshot)(struct jitscope *scope, struct jscope_span options,
                    struct jscope_writer *writer, struct jscope_reason *reason);
};

/* Defined in sink/table.c, and ended by NULL. */
extern const struct jscope_sink *const jscope_sinks[];

/* Counts a record that the output could not take. */
static inline void jscope_output_drop(struct jscope_output *output)
{
    output->dropped++;
    jscope_word_add(&output->scope->live.totals[JSCOPE_LIVE_DROPPED], 1);
}

#endif

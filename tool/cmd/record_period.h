/* One recording while it is written: all of `record`'s, or with --every one period's. Whatever
 * reads the processes starts afresh with each, as after -p, so no period depends on another and
 * nothing piles up in memory.
 *
 *     sampler -> walker -> hosts -> binaries -> gather -> perf.data
 */
#ifndef TOOL_CMD_RECORD_PERIOD_H
#define TOOL_CMD_RECORD_PERIOD_H

#include "cmd/record_options.h"
#include "perfdata/writer.h"
#include "record/binaries.h"
#include "record/hosts.h"
#include "walk/walker.h"

/* What outlasts a period. */
struct period_owner {
    const struct record_options *options;
    struct binary_keeper *binaries;
    const char *events_folder; /* as in struct reader_process */
    void *context;
    void (*capture_frames)(void *context, pid_t pid, struct frame_capture *capture);
};

/* It must not move between period_start and period_stop. */
struct period {
    const struct period_owner *owner;
    char *path; /* as the user would name it */
    struct output_folder folder;
    struct perf_file *file;
    struct hosts *hosts;
    struct walker *walker;         /* NULL unless stacks are walked while recording */
    struct source_keeper *sources; /* the walker's */
    struct record_sink sink;       /* for the sampler's records */
    excerpt_bytes excerpts;        /* of its binaries, once it has stopped */
    bool is_whole;                 /* so far */
};

/* Makes the folder and its perf.data. Says why if it cannot. */
bool period_open(struct period *period, const struct period_owner *owner, const char *path);

/* Sets up the reading of processes. */
void period_start(struct period *period);

/* Call before any record. False if perf.data cannot be written. */
bool period_describe(struct period *period, const struct perf_event_attr *sampled);

/* These lead to perf.data. The second is for the markers of dumps that we write, and also tells the
 * walker, which needs their unwinding tables. */
struct record_sink period_file_sink(struct period *period);
struct record_sink period_marker_sink(struct period *period);

/* After the last record: stops reading the processes. */
void period_stop(struct period *period);

/* For a command such as `make clean`: writes the samples again if the folder has been removed.
 * False if they are lost. */
bool period_keep_in_place(struct period *period);

/* Frees it, and gives whether the recording is whole. */
bool period_close(struct period *period, bool started, struct perf_file_totals *totals);

#endif

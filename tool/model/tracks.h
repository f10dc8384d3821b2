/* Counters over the time of a recording. Texts are untrusted, and none is NULL. */
#ifndef TOOL_MODEL_TRACKS_H
#define TOOL_MODEL_TRACKS_H

#include <stddef.h>
#include <stdint.h>

#include "base/index.h"
#include "base/interner.h"
#include "base/memory.h"

/* The side file of a recording that holds them, and its first line. See docs/export.md. */
#define TRACKS_FILE "counters.tsv"
#define TRACKS_HEADER "time\tpid\tscope\tname\tkind\tunit\tscale\tvalue\tdisplay_name"

enum track_kind {
    TRACK_GAUGE,
    TRACK_TOTAL,
    TRACK_DISTRIBUTION, /* its values are the running count */
    TRACK_KINDS
};

/* "gauge", "total" or "distribution". */
const char *track_kind_name(enum track_kind kind);

struct track_point {
    uint64_t time; /* nanoseconds, on the samples' clock */
    double value;  /* in the track's unit */
};

struct track {
    uint32_t pid;
    enum track_kind kind;
    const char *scope, *name, *display_name, *unit;
    VEC(struct track_point) points; /* in order of time, and no two at the same */
};

/* Zero is empty. */
struct tracks {
    VEC(struct track) all;
    struct interner strings;
    struct index index;
};

/* The track with the same pid, kind, scope and name, made with copies of the texts if there is
 * none. The pointer lasts until the next call. */
struct track *tracks_find(struct tracks *tracks, const struct track *like);

/* What a track shows from each step's time until the next: a gauge's level, or a rate a second. */
size_t track_step_count(const struct track *track);
struct track_point track_step(const struct track *track, size_t step);

void tracks_free(struct tracks *tracks);

#endif

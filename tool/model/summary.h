/* Adds up a profile's samples into rows. */
#ifndef TOOL_MODEL_SUMMARY_H
#define TOOL_MODEL_SUMMARY_H

#include "model/profile.h"

enum summary_by {
    BY_FUNCTION,
    BY_SYMBOL,
    BY_LINE, /* needs a profile that was loaded with lines */
    BY_TIER,
    BY_PROCESS,
    BY_THREAD,
    BY_FILE,
    BY_ACTIVITY, /* needs samples that have theirs */
    BY_COUNT
};

/* "function" and so on, for args_choice. */
extern const char *const summary_by_names[BY_COUNT];

enum summary_focus {
    FOCUS_NONE,
    FOCUS_CALLERS,
    FOCUS_CALLEES
};

struct summary_options {
    enum summary_by by;
    /* With a focus, a row holds the samples in which it calls, or is called by, a marked symbol.
     * Its `self` has those that end in the callee. Not for processes and threads. */
    enum summary_focus focus;
    const bool *marked; /* from profile_match_symbols */
    bool by_total;      /* which a focus implies */
    size_t limit;       /* of rows; 0 for all */
    bool brief;         /* leave out the native and kernel rows that have very little time */
};

struct amount {
    uint64_t samples;
    uint64_t weight; /* each sample weighs 1 if events of different units are mixed */
};

static inline void amount_add(struct amount *sum, struct amount more)
{
    sum->samples += more.samples;
    sum->weight += more.weight;
}

static inline double amount_percent(struct amount part, struct amount whole)
{
    return whole.weight ? 100 * (double)part.weight / (double)whole.weight : 0;
}

struct summary_row {
    struct amount self, total; /* recursion counts once */
    const char *name;
    enum frame_kind kind; /* of a process or thread: the kind that has most of its time */
    /* Only for functions, symbols and lines. Of several functions on a line, it is the one that has
     * most of the line's time. */
    const struct profile_function *function;
    const struct code *code; /* a function's own JIT code that has lines, or NULL */
    const char *tier;        /* NULL unless all of the row's code has the same */
    uint32_t pid, tid;       /* of a process or thread */
};

struct summary {
    const struct profile *profile;
    enum summary_by by;
    VEC(struct summary_row) rows; /* the heaviest first */
    size_t omitted;               /* rows, for `limit` and `brief` */
    struct amount omitted_self;
    uint64_t most_jit_total; /* the samples of the JIT row that has most, omitted or not */
    struct amount all;       /* of every sample, whatever the focus */
    struct amount kinds[FRAME_KINDS];
    const struct profile_event *event; /* NULL if there are none or several */
};

static inline struct amount summary_amount(const struct summary *summary,
                                           const struct profile_sample *sample)
{
    return (struct amount){1, summary->event ? sample->weight : 1};
}

/* The summary points into the profile, and may add to its strings. */
struct summary summary_make(struct profile *profile, const struct summary_options *options);
void summary_free(struct summary *summary);

/* Whether a brief table leaves out a row of that weight, beside one of the `greatest`. */
bool summary_is_minor(const struct summary *summary, enum frame_kind kind, uint64_t weight,
                      uint64_t greatest);

/* The row's name, for a function with its place: "name (file:line:column)". The caller frees it. */
char *summary_full_name(const struct summary *summary, const struct summary_row *row);

#endif

/* The part of a profile that its samples use, arranged as viewers want it: calls merged by symbol,
 * samples by thread, a colour for each tier, and the changes to JIT code in one list. */
#ifndef TOOL_EXPORT_OUTLINE_H
#define TOOL_EXPORT_OUTLINE_H

#include <stdint.h>

#include "model/code.h"
#include "model/profile.h"

/* A symbol that is in some sample's stack. */
struct outline_frame {
    uint32_t symbol; /* in the profile */
    uint32_t category;
    const char *label; /* its function's name, with the place if another function has that name */
};

struct outline_node {
    uint32_t frame;
    uint32_t caller; /* an earlier node, or PROFILE_NONE */
};

struct outline_thread {
    uint32_t thread;       /* in the profile */
    VEC(uint32_t) samples; /* in the profile, in order of time; never empty */
};

/* A tier of JIT code, or another kind of code. */
struct outline_category {
    const char *name;
    const char *colour; /* one that both Firefox Profiler and our page know */
    enum frame_kind kind;
};

/* A move is one change, with no unload of its own. */
struct outline_change {
    uint64_t time; /* on the samples' clock, and kept between the outline's start and end */
    const struct code *code;
    const char *function;
    uint32_t process, category;
    enum code_event_type type;
};

struct outline {
    const struct profile *profile;
    uint64_t start, end; /* the times of the first and last samples */
    VEC(struct outline_frame) frames;
    VEC(struct outline_node) nodes;
    VEC(struct outline_thread) threads; /* the busiest first */
    VEC(struct outline_category) categories;
    VEC(struct outline_change) changes; /* in order of time; see outline_add_changes */
    uint32_t *frame_of_symbol;          /* PROFILE_NONE if unused */
    uint32_t *node_of_stack;            /* likewise */
    struct interner category_names, strings;
};

/* The profile must have a sample, and outlive the outline. */
void outline_build(struct outline *outline, const struct profile *profile);

/* Adds the changes from `from` to `until` in the processes that have samples. */
void outline_add_changes(struct outline *outline, uint64_t from, uint64_t until);

void outline_free(struct outline *outline);

/* The category with this name, made if there is none. */
uint32_t outline_category(struct outline *outline, const char *name, size_t length,
                          enum frame_kind kind);

/* The name of the busiest process. */
const char *outline_title(const struct outline *outline);

/* "NAME (pid PID)" for a main thread, else "NAME (pid PID, tid TID)". The caller frees it. */
char *outline_thread_label(const struct outline *outline, const struct outline_thread *thread);

/* A node's frames, innermost first. */
struct outline_path {
    VEC(uint32_t) frames;
};

void outline_trace(const struct outline *outline, uint32_t node, struct outline_path *path);

static inline const struct profile_symbol *outline_symbol(const struct outline *outline,
                                                          size_t frame)
{
    return &outline->profile->symbols.items[outline->frames.items[frame].symbol];
}

static inline const struct profile_function *outline_function(const struct outline *outline,
                                                              size_t frame)
{
    return &outline->profile->functions.items[outline_symbol(outline, frame)->function];
}

/* An array of PROFILE_NONE, which the caller frees. */
uint32_t *outline_new_map(size_t count);

#endif

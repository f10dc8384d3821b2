/* A profile arranged as viewers want it: a tree of calls that are merged by symbol, the samples of
 * each thread, a colour for each tier, and the changes to JIT code. What no sample uses is left
 * out. */
#ifndef TOOL_EXPORT_CALL_TREE_H
#define TOOL_EXPORT_CALL_TREE_H

#include <stdint.h>

#include "model/code.h"
#include "model/profile.h"

/* A symbol that is in some sample's stack. */
struct call_tree_frame {
    uint32_t symbol; /* in the profile */
    uint32_t category;
    const char *label; /* its function's name, with the place if another function has that name */
};

struct call_tree_node {
    uint32_t frame;
    uint32_t caller; /* an earlier node, or PROFILE_NONE */
};

struct call_tree_thread {
    uint32_t thread;       /* in the profile */
    VEC(uint32_t) samples; /* in the profile, in order of time; never empty */
};

/* A tier of JIT code, or another kind of code. */
struct call_tree_category {
    const char *name;
    const char *colour; /* one that both Firefox Profiler and our page know */
    enum frame_kind kind;
};

/* A move is one change, with no unload of its own. */
struct call_tree_change {
    uint64_t time; /* on the samples' clock, and kept between the tree's start and end */
    const struct code *code;
    const char *function;
    uint32_t process, category;
    enum code_event_type type;
};

struct call_tree {
    const struct profile *profile;
    uint64_t start, end; /* the times of the first and last samples */
    VEC(struct call_tree_frame) frames;
    VEC(struct call_tree_node) nodes;
    VEC(struct call_tree_thread) threads; /* the busiest first */
    VEC(struct call_tree_category) categories;
    VEC(struct call_tree_change) changes; /* in order of time; see call_tree_add_changes */
    uint32_t *frame_of_symbol;            /* PROFILE_NONE if unused */
    uint32_t *node_of_stack;              /* likewise */
    struct interner category_names, strings;
};

/* The profile must have a sample, and outlive the tree. */
void call_tree_build(struct call_tree *tree, const struct profile *profile);

/* Adds the changes from `from` to `until` in the processes that have samples. */
void call_tree_add_changes(struct call_tree *tree, uint64_t from, uint64_t until);

/* Gets the same changes one process after another, without their function and category. */
struct change_visitor {
    uint64_t from, until;
    void (*visit)(void *context, struct call_tree_change change);
    void *context;
};

void call_tree_visit_changes(const struct call_tree *tree, const struct change_visitor *visitor);

void call_tree_free(struct call_tree *tree);

/* The category with this name, made if there is none. */
uint32_t call_tree_category(struct call_tree *tree, const char *name, size_t length,
                            enum frame_kind kind);

/* The category of JIT code with this tier, which may be empty. */
uint32_t call_tree_tier(struct call_tree *tree, struct name_span tier);

/* The name of the busiest process. */
const char *call_tree_title(const struct call_tree *tree);

/* "NAME (pid PID)" for a main thread, else "NAME (pid PID, tid TID)". The caller frees it. */
char *call_tree_thread_label(const struct call_tree *tree, const struct call_tree_thread *thread);

/* A node's frames, innermost first. */
struct call_tree_path {
    VEC(uint32_t) frames;
};

void call_tree_trace(const struct call_tree *tree, uint32_t node, struct call_tree_path *path);

static inline const struct profile_symbol *call_tree_symbol(const struct call_tree *tree,
                                                            size_t frame)
{
    return &tree->profile->symbols.items[tree->frames.items[frame].symbol];
}

static inline const struct profile_function *call_tree_function(const struct call_tree *tree,
                                                                size_t frame)
{
    return &tree->profile->functions.items[call_tree_symbol(tree, frame)->function];
}

/* Nanoseconds from the first sample, and no further than the last. */
static inline uint64_t call_tree_elapsed(const struct call_tree *tree, uint64_t time)
{
    time = time > tree->end ? tree->end : time;
    return time < tree->start ? 0 : time - tree->start;
}

/* An array of PROFILE_NONE, which the caller frees. */
uint32_t *call_tree_new_map(size_t count);

#endif

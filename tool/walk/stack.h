/* Walks one sample's stack. Each machine frame is offered to the process's readers, and else
 * unwound by its file's or its dump's tables, or by its frame pointer. */
#ifndef TOOL_WALK_STACK_H
#define TOOL_WALK_STACK_H

#include "walk/process.h"

/* The user's part of a sample. */
struct stack_sample {
    pid_t tid;
    bool blocked;
    struct unwind_sample machine;
    const uint64_t *chain; /* by frame pointers, from the kernel: the pc, then return addresses */
    size_t chain_count;
    const uint64_t *captured; /* or NULL */
    size_t captured_count;
};

/* Fills the walk's frames, and says why they end where they do. */
enum unwind_end stack_walk(struct walked_process *process, struct unwinder *unwinder,
                           const struct stack_sample *sample, struct walk *walk);

#endif

/* A function's inlined calls as a tree. Each call lists the runs of code that it covers. */
#ifndef JSCOPE_DEBUGINFO_CALL_TREE_H
#define JSCOPE_DEBUGINFO_CALL_TREE_H

#include "base/buf.h"
#include "jitscope.h"

/* Debuggers walk the tree by recursion, so its depth is limited. The code of a deeper call is shown
 * as part of its caller at this depth. */
#define JSCOPE_CALL_TREE_MAX_DEPTH 128u

struct jscope_call_run {
    uint32_t start, end;
    uint32_t next; /* the number of the call's next run, from 1; 0 after its last */
};

/* Calls are known by their numbers. 0 is the function itself, and so also stands for none. */
struct jscope_call_node {
    uint32_t shown; /* itself, unless it is too deep */
    uint32_t depth;
    uint32_t first_child, next_sibling; /* only calls that cover code */
    uint32_t first_run, last_run;
    uint32_t ranges_at, origin_at; /* for the encoder */
};

/* Start one with the heaps of its buffers. */
struct jscope_call_tree {
    struct jscope_buf calls, runs;
};

/* Gives 0 or -ENOMEM. */
int jscope_call_tree_build(struct jscope_call_tree *tree, const struct jitscope_record *record);

#endif

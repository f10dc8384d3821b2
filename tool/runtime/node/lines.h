/* The lines and inlined calls of one piece of compiled JavaScript, as the code log takes them. */
#ifndef TOOL_RUNTIME_NODE_LINES_H
#define TOOL_RUNTIME_NODE_LINES_H

#include "runtime/node/functions.h"
#include "runtime/node/positions.h"

/* Zero but for `function` is empty. */
struct v8_lines {
    const struct v8_function *function;
    VEC(struct logged_call) calls;
    VEC(const struct v8_function *) callees; /* for each call; NULL if it could not be read */
    VEC(struct logged_row) rows;
    const char *no_line_reason;
    struct v8_heap *loop_heap; /* if not NULL, the position of a loop statement gives no line */
};

/* The number of the call that `parent` makes at a position in its script. Equal calls share one. */
uint32_t v8_lines_call(struct v8_lines *lines, uint32_t parent, int32_t in_script,
                       const struct v8_function *callee);

/* Rows come in order. `position.inlined` is the number of a call. */
void v8_lines_row(struct v8_lines *lines, struct v8_position position);

void v8_lines_free(struct v8_lines *lines);

#endif

#include "runtime/node/lines.h"

#include <stdlib.h>

static const struct v8_script *script_of(const struct v8_lines *lines, uint32_t call)
{
    const struct v8_function *function = call ? lines->callees.items[call - 1] : lines->function;
    return function ? function->script : NULL;
}

static int32_t trusted_position(const struct v8_lines *lines, uint32_t call, int32_t in_script)
{
    bool is_doubted = lines->loop_heap &&
                      v8_script_may_loop_at(lines->loop_heap, script_of(lines, call), in_script);
    return is_doubted ? -1 : in_script;
}

uint32_t v8_lines_call(struct v8_lines *lines, uint32_t parent, int32_t in_script,
                       const struct v8_function *callee)
{
    struct v8_place place =
        v8_script_place(script_of(lines, parent), trusted_position(lines, parent, in_script));
    for (size_t i = parent; i < lines->calls.count; i++) {
        const struct logged_call *call = &lines->calls.items[i];
        if (lines->callees.items[i] == callee && call->parent == parent &&
            call->line == place.line && call->column == place.column)
            return (uint32_t)i + 1;
    }
    struct logged_function described = {.name = "[unknown JavaScript]"};
    if (callee)
        described = v8_function_describe(callee, V8_TURBOFAN);
    *vec_push(&lines->calls) = (struct logged_call){parent, described, place.line, place.column};
    *vec_push(&lines->callees) = callee;
    return (uint32_t)lines->calls.count;
}

void v8_lines_row(struct v8_lines *lines, struct v8_position position)
{
    struct v8_place place =
        v8_script_line(script_of(lines, position.inlined),
                       trusted_position(lines, position.inlined, position.in_script));
    const struct logged_row *last =
        lines->rows.count ? &lines->rows.items[lines->rows.count - 1] : NULL;
    if (!last || last->line != place.line || last->column != place.column ||
        last->call != position.inlined)
        *vec_push(&lines->rows) =
            (struct logged_row){position.offset, position.inlined, place.line, place.column};
}

void v8_lines_free(struct v8_lines *lines)
{
    free(lines->calls.items);
    free(lines->callees.items);
    free(lines->rows.items);
}

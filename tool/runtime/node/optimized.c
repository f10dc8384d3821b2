#include "runtime/node/optimized.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/node/instructions.h"

enum {
    INLINED_COUNT = 1, /* an index in the data; the others go by those of the version */
    HEADER_ITEMS = 10,
    MOST_INLINED_CALLS = 2048
};

bool v8_optimized_read(struct v8_heap *heap, struct v8_optimized *code)
{
    const struct v8_version *version = &heap->layout.version;
    uint64_t words[2 + HEADER_ITEMS];
    const uint64_t *items = words + 2;
    if (!v8_read(heap, code->data, 0, words, sizeof words) || v8_integer(words[1]) < HEADER_ITEMS)
        return false;
    code->inlined_count = (uint32_t)v8_integer(items[INLINED_COUNT]);
    code->literals = items[version->deopt_literals];
    code->is_osr = v8_integer(items[version->deopt_literals + 1]) >= 0;
    code->id = (uint32_t)v8_integer(items[version->deopt_function - 1]);
    code->shared = items[version->deopt_function];
    code->inlined_calls = items[version->deopt_function + 1];
    code->first_exit = (uint32_t)v8_integer(items[version->deopt_function + 2]);
    if (version->major >= 13) /* it is in a wrapper */
        code->shared = v8_field(heap, code->shared, 8);
    return true;
}

const struct v8_function *v8_optimized_callee(struct v8_functions *functions,
                                              const struct v8_optimized *code, uint64_t literal)
{
    return v8_function_at(functions,
                          v8_field(functions->heap, code->literals, V8_ARRAY_HEADER + 8 * literal));
}

/* Gives, for each of V8's numbers of a call, ours. The caller frees them. */
static uint32_t *add_calls(struct v8_functions *functions, const struct v8_optimized *code,
                           struct v8_lines *lines, size_t *count)
{
    struct {
        uint64_t position;
        int32_t literal, padding; /* -1 for the code's own function */
    } call;
    struct v8_bytes bytes = v8_array(functions->heap, code->inlined_calls, 1);
    uint32_t *numbers = xcalloc(bytes.count / sizeof call + 1, sizeof *numbers);
    for (*count = 0; *count < bytes.count / sizeof call && *count < MOST_INLINED_CALLS; ++*count) {
        memcpy(&call, bytes.items + *count * sizeof call, sizeof call);
        struct v8_position position = v8_position_unpack(0, call.position);
        if (position.inlined > *count)
            break;
        const struct v8_function *callee =
            call.literal < 0 ? lines->function
                             : v8_optimized_callee(functions, code, (uint64_t)call.literal);
        numbers[*count + 1] =
            v8_lines_call(lines, numbers[position.inlined], position.in_script, callee);
    }
    free(bytes.items);
    return numbers;
}

/* Slow paths, such as those of write barriers, follow the last position and have none of their own.
 * Each ends with a jump back to where it belongs. */
static void add_slow_paths(const struct v8_heap *heap, const struct v8_optimized *code,
                           v8_positions *positions)
{
    const struct v8_position *last = v8_position_at(positions, code->first_exit - 1);
    if (!last || code->first_exit > code->size)
        return;
    size_t own = (size_t)(last - positions->items) + 1, from = last->offset, path = 0, target;
    uint8_t *bytes = memory_copy(heap->memory, code->start, code->first_exit);
    v8_positions paths = {0};
    for (size_t at = from; bytes && at < code->first_exit; at++) {
        if (!x64_long_jump(bytes, code->first_exit, at, false, &target) || target > at)
            continue;
        const struct v8_position *home = v8_position_at(positions, target - 1);
        if (path && home && target <= from)
            *vec_push(&paths) =
                (struct v8_position){(uint32_t)path, home->in_script, home->inlined};
        path = at + 5;
    }
    if (paths.count > 0) {
        vec_reserve(positions, paths.count);
        struct v8_position *after = positions->items + own;
        memmove(after + paths.count, after, (positions->count - own) * sizeof *after);
        memcpy(after, paths.items, paths.count * sizeof *after);
        positions->count += paths.count;
    }
    free(paths.items);
    free(bytes);
}

void v8_optimized_lines(struct v8_functions *functions, const struct v8_optimized *code,
                        v8_positions *positions, struct v8_lines *lines)
{
    size_t count;
    uint32_t *numbers = add_calls(functions, code, lines, &count);
    add_slow_paths(functions->heap, code, positions);
    if (!code->is_osr) /* the prologue */
        *vec_push(&lines->rows) = (struct logged_row){.line = lines->function->start.line};
    for (size_t i = 0; i < positions->count; i++) {
        struct v8_position position = positions->items[i];
        if (i > 0 && position.in_script == positions->items[i - 1].in_script &&
            position.inlined == positions->items[i - 1].inlined)
            continue;
        position.inlined = position.inlined <= count ? numbers[position.inlined]
                                                     : v8_lines_call(lines, 0, -1, NULL);
        v8_lines_row(lines, position);
    }
    /* The exits for deoptimisation have no positions, and must not get the last one. */
    if (code->first_exit < code->size &&
        code->first_exit > positions->items[positions->count - 1].offset)
        v8_lines_row(lines, (struct v8_position){code->first_exit, -1, 0});
    free(numbers);
}

#include "runtime/node/bytecode.h"

#include <stdlib.h>

#include "runtime/node/positions.h"

enum {
    MOST_BYTECODES = 20000,
    MOST_POSITIONS = 1 << 20
};

struct bytecode {
    uint64_t generation, shared, function_hash, length;
    v8_positions positions;
    uint64_t *addresses; /* for each position, once a sample has met it */
};

static void release_bytecode(void *item)
{
    struct bytecode *bytecode = item;
    free(bytecode->positions.items);
    free(bytecode->addresses);
    free(bytecode);
}

struct v8_bytecodes v8_bytecodes_new(struct v8_functions *functions)
{
    return (struct v8_bytecodes){functions, {.release = release_bytecode}, 0};
}

void v8_bytecodes_clear(struct v8_bytecodes *bytecodes)
{
    v8_objects_clear(&bytecodes->known);
    bytecodes->position_count = 0;
}

void v8_bytecodes_trim(struct v8_bytecodes *bytecodes)
{
    if (v8_objects_count(&bytecodes->known) > MOST_BYTECODES ||
        bytecodes->position_count > MOST_POSITIONS)
        v8_bytecodes_clear(bytecodes);
}

static struct bytecode *find_bytecode(struct v8_bytecodes *bytecodes,
                                      const struct v8_interpreted *frame)
{
    struct v8_heap *heap = bytecodes->functions->heap;
    struct bytecode *known = v8_objects_find(&bytecodes->known, frame->bytecode);
    if (known && known->generation == heap->generation)
        return known;
    uint64_t header[2];
    if (!v8_read_as(heap, frame->bytecode, heap->layout.type_bytecode, header, 2))
        return NULL;
    const struct v8_function *function =
        v8_function_of_frame(bytecodes->functions, frame->closure, frame->bytecode);
    if (!function && known)
        function = v8_function_with(bytecodes->functions, known->shared, frame->bytecode);
    if (!function)
        return NULL;
    if (!known || known->function_hash != function->hash || known->length != header[1] >> 32) {
        known = xmalloc(sizeof *known);
        *known = (struct bytecode){.function_hash = function->hash,
                                   .length = header[1] >> 32,
                                   .positions = v8_positions_of_bytecode(heap, frame->bytecode)};
        known->addresses = xcalloc(known->positions.count + 1, sizeof *known->addresses);
        bytecodes->position_count += known->positions.count;
        v8_objects_add(&bytecodes->known, frame->bytecode, known);
    }
    known->shared = function->shared;
    known->generation = heap->generation;
    return known;
}

static const struct v8_position *find_position(const struct v8_layout *layout,
                                               const struct bytecode *bytecode,
                                               const struct v8_interpreted *frame)
{
    uint64_t first = layout->bytecode_data - 1;
    uint64_t offset = frame->live_offset - first;
    if (offset >= bytecode->length) /* the check of the stack at its entry is at -1 */
        offset = frame->saved_offset - first + (frame->saved_offset == first - 1);
    return offset < bytecode->length ? v8_position_at(&bytecode->positions, offset) : NULL;
}

uint64_t v8_bytecode_address(struct v8_bytecodes *bytecodes, const struct v8_interpreted *frame)
{
    struct v8_functions *functions = bytecodes->functions;
    struct bytecode *bytecode = find_bytecode(bytecodes, frame);
    if (!bytecode)
        return 0;
    const struct v8_position *position = find_position(&functions->heap->layout, bytecode, frame);
    uint64_t *kept = position ? &bytecode->addresses[position - bytecode->positions.items] : NULL;
    if (kept && *kept)
        return *kept;
    const struct v8_function *function = v8_function_at(functions, bytecode->shared);
    if (!function || function->hash != bytecode->function_hash)
        return 0;
    struct v8_place place = v8_script_line(function->script, position ? position->in_script : -1);
    uint64_t address = v8_function_position(
        functions, function, frame->tier, place,
        place.line ? NULL : "V8 was entering or leaving the function, or kept no positions for it");
    if (kept)
        *kept = address;
    return address;
}

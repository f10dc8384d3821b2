#include "runtime/node/maglev.h"

#include <stdlib.h>
#include <string.h>

#include "base/number.h"
#include "base/number_map.h"
#include "runtime/node/instructions.h"
#include "runtime/node/safepoints.h"

enum { /* indexes in the deoptimization data */
    TRANSLATIONS = 0,
    BYTECODES = 2,
    EAGER_EXIT_COUNT = 10,
    FIRST_EXIT = 12,
    EXIT_ITEMS = 3,
    EXIT_TRANSLATION = 1
};

enum {                         /* opcodes of a translation */
    LAST_JAVASCRIPT_FRAME = 1, /* operands: an offset in bytecode, a function, its bytecode... */
    LAST_FRAME = 10,
    FIRST_BEGIN = 14, /* operands: the distance back to its base, and two counts */
    LAST_BEGIN = 15,
    COPY_FROM_BASE = V8_TRANSLATION_OPCODES - 1 /* higher bytes are the same, with the count */
};

enum {
    EAGER_EXIT_BYTES = 4,
    MOST_OPERANDS = 6,
    MOST_STEPS = 1 << 21, /* for all translations of one piece of code */
    MOST_CALLS = 512
};

/* A point in the code, and the frames that hold up to it. */
struct point {
    uint32_t end;
    struct v8_position position;
    bool is_call;
    uint32_t target; /* if not 0, it is a jump, and has the frames of the point after its target */
};

struct literal {
    const struct v8_function *function;
    v8_positions positions;
};

struct maglev {
    struct v8_functions *functions;
    const struct v8_optimized *code;
    struct v8_lines *lines;
    struct v8_bytes data, translations;
    size_t exit_count, steps;
    VEC(struct literal) literals;
    struct number_map literal_places; /* a function's and a bytecode's index -> its place, plus 1 */
    VEC(struct point) points;
};

static uint64_t data_item(const struct maglev *maglev, size_t index)
{
    uint64_t item = 0;
    if (index < maglev->data.count)
        memcpy(&item, maglev->data.items + index * sizeof item, sizeof item);
    return item;
}

/* ---- Translations ---- */

struct entry {
    uint8_t opcode;
    uint64_t operands[MOST_OPERANDS];
};

/* A translation may take runs of entries from the same places in an earlier one, its base. */
struct translation {
    struct v8_cursor own, base;
    uint64_t to_copy, base_behind;
};

static bool read_entry(struct maglev *maglev, struct v8_cursor *cursor, struct entry *entry)
{
    const uint32_t *counts = maglev->functions->heap->layout.operand_counts;
    if (cursor->at == cursor->end || ++maglev->steps > MOST_STEPS)
        return false;
    *entry = (struct entry){.opcode = *cursor->at++};
    if (entry->opcode > COPY_FROM_BASE)
        *entry = (struct entry){COPY_FROM_BASE, {(uint64_t)entry->opcode - COPY_FROM_BASE - 1}};
    else
        for (size_t i = 0; i < counts[entry->opcode] && i < MOST_OPERANDS; i++)
            entry->operands[i] = v8_next_number(cursor);
    return !cursor->failed;
}

static bool is_begin(const struct entry *entry)
{
    return entry->opcode == FIRST_BEGIN || entry->opcode == LAST_BEGIN;
}

static bool next_entry(struct maglev *maglev, struct translation *translation, struct entry *entry)
{
    if (translation->to_copy == 0) {
        if (!read_entry(maglev, &translation->own, entry) || is_begin(entry))
            return false;
        if (entry->opcode != COPY_FROM_BASE) {
            translation->base_behind++;
            return true;
        }
        translation->to_copy = entry->operands[0];
    }
    for (; translation->base_behind > 0; translation->base_behind--)
        if (!read_entry(maglev, &translation->base, entry))
            return false;
    translation->to_copy--;
    return read_entry(maglev, &translation->base, entry);
}

/* Bit 0 of these operands is their sign. */
static const struct literal *literal_of(struct maglev *maglev, const struct entry *frame)
{
    uint64_t function = (uint32_t)frame->operands[1] >> 1;
    uint64_t bytecode = (uint32_t)frame->operands[2] >> 1;
    uint64_t place = number_map_get(&maglev->literal_places, function << 32 | bytecode);
    if (!place && maglev->literals.count < MOST_CALLS) {
        struct v8_heap *heap = maglev->functions->heap;
        uint64_t array =
            v8_field(heap, data_item(maglev, BYTECODES), V8_ARRAY_HEADER + 8 * bytecode);
        *vec_push(&maglev->literals) =
            (struct literal){v8_optimized_callee(maglev->functions, maglev->code, function),
                             v8_positions_of_bytecode(heap, array)};
        place = maglev->literals.count;
        number_map_set(&maglev->literal_places, function << 32 | bytecode, place);
    }
    return place ? &maglev->literals.items[place - 1] : NULL;
}

/* The innermost position at an exit. Frames are listed from the outermost. */
static bool read_exit(struct maglev *maglev, size_t exit, struct v8_position *found)
{
    uint64_t start = data_item(maglev, FIRST_EXIT + exit * EXIT_ITEMS + EXIT_TRANSLATION) >> 32;
    struct translation translation = {.own = v8_cursor_of(maglev->translations)};
    struct entry entry;
    if (exit >= maglev->exit_count || start >= maglev->translations.count)
        return false;
    translation.own.at += start;
    translation.base = translation.own;
    if (!read_entry(maglev, &translation.own, &entry) || !is_begin(&entry) ||
        entry.operands[0] > start)
        return false;
    translation.base.at -= entry.operands[0];
    translation.base_behind = 1;
    uint64_t frame_count = entry.operands[1] >> 1, frames = 0, javascript_frames = 0;
    *found = (struct v8_position){.in_script = -1};
    while (frames < frame_count && next_entry(maglev, &translation, &entry)) {
        frames += entry.opcode <= LAST_FRAME;
        if (entry.opcode > LAST_JAVASCRIPT_FRAME)
            continue;
        const struct literal *literal = literal_of(maglev, &entry);
        if (!literal || maglev->lines->calls.count > MOST_CALLS)
            return false;
        if (javascript_frames++ > 0)
            found->inlined =
                v8_lines_call(maglev->lines, found->inlined, found->in_script, literal->function);
        uint64_t offset = entry.operands[0] & 1 ? 0 : entry.operands[0] >> 1;
        const struct v8_position *position = v8_position_at(&literal->positions, offset);
        found->in_script = position ? position->in_script : -1;
    }
    return frames == frame_count && javascript_frames > 0;
}

/* ---- Points ---- */

static void add_exit(struct maglev *maglev, size_t end, size_t exit, bool is_call)
{
    struct point point = {.end = (uint32_t)end, .is_call = is_call};
    if (read_exit(maglev, exit, &point.position))
        *vec_push(&maglev->points) = point;
}

/* Checks jump to eager exits, loops and slow paths jump back, and returns leave the frame. */
static void add_jumps(struct maglev *maglev, const uint8_t *bytes)
{
    static const uint8_t leave_frame[] = {0x48, 0x8b, 0xe5, 0x5d};
    const struct v8_optimized *code = maglev->code;
    uint64_t eager_count = data_item(maglev, EAGER_EXIT_COUNT) >> 32;
    for (size_t at = 0, target; at + sizeof leave_frame < code->first_exit; at++) {
        bool is_jump = x64_long_jump(bytes, code->size, at, false, &target);
        if (is_jump || x64_long_jump(bytes, code->size, at, true, &target)) {
            size_t end = at + (is_jump ? 5 : 6), distance = target - code->first_exit;
            if (distance % EAGER_EXIT_BYTES == 0 && distance / EAGER_EXIT_BYTES < eager_count)
                add_exit(maglev, end, distance / EAGER_EXIT_BYTES, false);
            else if (is_jump && target < at)
                *vec_push(&maglev->points) =
                    (struct point){.end = (uint32_t)end, .target = (uint32_t)target};
        } else if (memcmp(bytes + at, leave_frame, sizeof leave_frame) == 0) {
            *vec_push(&maglev->points) = (struct point){.end = (uint32_t)(at + sizeof leave_frame)};
        }
    }
}

static void add_calls(struct maglev *maglev)
{
    const struct v8_optimized *code = maglev->code;
    v8_safepoints calls = v8_safepoints_read(
        maglev->functions->heap, (struct range){code->start, code->start + code->size}, true);
    for (size_t i = 0; i < calls.count; i++)
        if (calls.items[i].call_end <= code->first_exit)
            add_exit(maglev, calls.items[i].call_end, calls.items[i].exit, true);
    free(calls.items);
}

static int compare_points(const void *left, const void *right)
{
    return number_compare(((const struct point *)left)->end, ((const struct point *)right)->end);
}

/* The call that holds at an offset, among the first `count` points. */
static uint32_t call_at(const struct maglev *maglev, size_t count, uint32_t offset)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (maglev->points.items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count ? maglev->points.items[low].position.inlined : 0;
}

static void add_rows(struct maglev *maglev)
{
    uint32_t from = 0;
    if (maglev->points.count > 0)
        qsort(maglev->points.items, maglev->points.count, sizeof(struct point), compare_points);
    for (size_t i = 0; i < maglev->points.count; i++) {
        struct point *point = &maglev->points.items[i];
        if (point->end <= from)
            continue;
        if (point->target)
            point->position.inlined = call_at(maglev, i, point->target);
        v8_lines_row(maglev->lines, (struct v8_position){from, -1, point->position.inlined});
        if (point->is_call) { /* its last byte is what a caller's frame is looked up by */
            point->position.offset = point->end - 1;
            v8_lines_row(maglev->lines, point->position);
        }
        from = point->end;
    }
    v8_lines_row(maglev->lines, (struct v8_position){from, -1, 0});
}

void v8_maglev_lines(struct v8_functions *functions, const struct v8_optimized *code,
                     struct v8_lines *lines)
{
    struct v8_heap *heap = functions->heap;
    if (heap->layout.operand_counts[0] != MOST_OPERANDS) {
        lines->no_line_reason =
            "this node's Maglev keeps no positions, so functions are approximate: what it inlined "
            "counts for the caller; start node with --no-maglev";
        return;
    }
    lines->no_line_reason = "this node's Maglev keeps positions only at calls, so an inlined "
                            "function is approximate too; start node with --no-maglev";
    struct maglev maglev = {functions, code, lines, .data = v8_array(heap, code->data, 8)};
    uint8_t *bytes = memory_copy(heap->memory, code->start, code->size);
    if (bytes && maglev.data.count > FIRST_EXIT && code->first_exit <= code->size) {
        maglev.translations = v8_array(heap, data_item(&maglev, TRANSLATIONS), 1);
        maglev.exit_count = (maglev.data.count - FIRST_EXIT) / EXIT_ITEMS;
        if (code->inlined_count > 0)
            add_jumps(&maglev, bytes);
        add_calls(&maglev);
        add_rows(&maglev);
    }
    for (size_t i = 0; i < maglev.literals.count; i++)
        free(maglev.literals.items[i].positions.items);
    free(maglev.literals.items);
    number_map_free(&maglev.literal_places);
    free(maglev.points.items);
    free(maglev.translations.items);
    free(maglev.data.items);
    free(bytes);
}

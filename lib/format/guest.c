#include "format/guest.h"

#include "base/hash.h"

#define GUEST_MOST_STEPS 65536u

uint64_t jscope_guest_record_size(const struct jscope_guest_record *record)
{
    return sizeof *record + (uint64_t)record->line_count * sizeof(struct jitscope_guest_line) +
           record->name_size + record->file_size;
}

uint64_t jscope_guest_record_check(const struct jscope_guest_record *record)
{
    size_t skipped = offsetof(struct jscope_guest_record, id);
    return jscope_hash(JSCOPE_GUEST_VERSION, (const char *)record + skipped,
                       (size_t)jscope_guest_record_size(record) - skipped);
}

uint32_t jscope_guest_line_at(const struct jscope_guest_record *record, uint64_t position)
{
    const struct jitscope_guest_line *lines = jscope_guest_lines(record);
    uint64_t offset = position - record->start;
    uint32_t low = 0, high = offset < record->length ? record->line_count : 0;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (lines[middle].offset <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? lines[low - 1].line : 0;
}

uint32_t jscope_guest_frame_line(const struct jitscope_guest *guest,
                                 const struct jscope_guest_record *record,
                                 const struct jscope_guest_frame *frame)
{
    /* A pointer to the next instruction has none before it when its function has just begun. */
    int64_t offset = guest->position.offsets[guest->position.count];
    bool is_at_start = offset < 0 && frame->position == record->start + (uint64_t)offset;
    uint64_t position = is_at_start ? record->start : frame->position;
    return frame->has_position ? jscope_guest_line_at(record, position) : 0;
}

/* ---- Paths ---- */

bool jscope_path_is_given(const struct jitscope_path *path)
{
    return path->count || path->offsets[0];
}

static bool guest_path_is_sound(const struct jitscope_path *path)
{
    if (path->count > JITSCOPE_MAX_LOADS || path->width > 8 || (path->width & (path->width - 1)))
        return false;
    for (uint32_t i = path->count + 1; i <= JITSCOPE_MAX_LOADS; i++)
        if (path->offsets[i])
            return false;
    return path->count || !(path->width || path->mask);
}

const char *jscope_guest_fault(const struct jitscope_guest *guest)
{
    const struct jitscope_path *paths[] = {
        &guest->stack,    &guest->top,      &guest->end,    &guest->resumer, &guest->next,
        &guest->function, &guest->position, &guest->native, &guest->entry,   &guest->compiled};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        if (!guest_path_is_sound(paths[i]))
            return "a path has a bad width, or a count that does not match its offsets";
    if (guest->flags & ~JITSCOPE_GUEST_LAZY)
        return "it has an unknown flag";
    if (!guest->top.count || !guest->function.count || !jscope_path_is_given(&guest->next))
        return "`top` and `function` each need a load, and `next` a load or an offset";
    if (guest->next.count && guest->top.width)
        return "only an array's `top` can be a number of frames";
    if (!guest->next.count && !guest->top.width && !jscope_path_is_given(&guest->end))
        return "an array needs an `end`";
    return NULL;
}

static bool guest_load(const struct jscope_guest_walk *walk, uint64_t address, size_t width,
                       uint64_t *value)
{
    union {
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        uint64_t u64;
    } got = {.u64 = 0};
    bool is_read = walk->read(walk->context, address, &got, width);
    *value = width == 1 ? got.u8 : width == 2 ? got.u16 : width == 4 ? got.u32 : got.u64;
    return is_read;
}

static bool guest_follow(const struct jscope_guest_walk *walk, const struct jitscope_path *path,
                         uint64_t from, uint64_t *value)
{
    for (uint32_t i = 0; i < path->count; i++) {
        size_t width = i + 1 == path->count && path->width ? path->width : sizeof(void *);
        if (!guest_load(walk, from + (uint64_t)(int64_t)path->offsets[i], width, &from))
            return false;
    }
    *value =
        (path->mask ? from & path->mask : from) + (uint64_t)(int64_t)path->offsets[path->count];
    return true;
}

static bool guest_test(const struct jscope_guest_walk *walk, const struct jitscope_path *path,
                       uint64_t frame)
{
    uint64_t value;
    return jscope_path_is_given(path) && guest_follow(walk, path, frame, &value) && value;
}

/* ---- Walking ---- */

/* Finds the ends of `walk->stack`. False if they make no sense. */
static bool guest_enter_stack(struct jscope_guest_walk *walk)
{
    const struct jitscope_guest *guest = walk->guest;
    bool is_array = guest->next.count == 0;
    walk->frame = walk->end = 0;
    walk->after_entry = true;
    if (!walk->stack)
        return true;
    if (!guest_follow(walk, &guest->top, walk->stack, &walk->frame) ||
        ((is_array || jscope_path_is_given(&guest->end)) &&
         !guest_follow(walk, &guest->end, walk->stack, &walk->end)))
        return false;
    if (!is_array)
        return true;
    int64_t step = guest->next.offsets[0];
    if (guest->top.width)
        walk->frame = walk->end - walk->frame * (uint64_t)step;
    uint64_t distance = step < 0 ? walk->frame - walk->end : walk->end - walk->frame;
    return distance <= UINT32_MAX && (uint32_t)distance % (uint32_t)(step < 0 ? -step : step) == 0;
}

void jscope_guest_walk_begin(struct jscope_guest_walk *walk, uint64_t root)
{
    walk->is_broken =
        !guest_follow(walk, &walk->guest->stack, root, &walk->stack) || !guest_enter_stack(walk);
}

static bool guest_resume(struct jscope_guest_walk *walk)
{
    const struct jitscope_path *resumer = &walk->guest->resumer;
    uint64_t stack = walk->stack;
    walk->stack = 0;
    return (!jscope_path_is_given(resumer) || guest_follow(walk, resumer, stack, &walk->stack)) &&
           guest_enter_stack(walk);
}

/* Brent's method: the landmark moves on at each power of two. */
static bool guest_step(struct jscope_guest_walk *walk)
{
    if (walk->frame == walk->landmark)
        return false;
    if ((walk->steps & (walk->steps - 1)) == 0)
        walk->landmark = walk->frame;
    return guest_follow(walk, &walk->guest->next, walk->frame, &walk->frame);
}

/* False if it leads to no function. */
static bool guest_describe(struct jscope_guest_walk *walk, uint64_t at,
                           struct jscope_guest_frame *frame)
{
    const struct jitscope_guest *guest = walk->guest;
    *frame = (struct jscope_guest_frame){.is_running = !walk->has_callee,
                                         .is_compiled = guest_test(walk, &guest->compiled, at),
                                         .starts_run = walk->after_entry};
    bool is_stale = frame->is_running && (guest->flags & JITSCOPE_GUEST_LAZY || frame->is_compiled);
    frame->has_position = jscope_path_is_given(&guest->position) &&
                          guest_follow(walk, &guest->position, at, &frame->position) && !is_stale;
    walk->has_callee = true;
    walk->after_entry = guest_test(walk, &guest->entry, at);
    return guest_follow(walk, &guest->function, at, &frame->function) && frame->function;
}

bool jscope_guest_walk_next(struct jscope_guest_walk *walk, struct jscope_guest_frame *frame)
{
    while (!walk->is_broken && walk->stack) {
        uint64_t at = walk->frame;
        bool is_endless = ++walk->steps > GUEST_MOST_STEPS;
        if (at == 0 || at == walk->end) {
            walk->is_broken = is_endless || !guest_resume(walk);
        } else if (is_endless || !guest_step(walk)) {
            walk->is_broken = true;
        } else if (guest_test(walk, &walk->guest->native, at)) {
            walk->has_callee = walk->after_entry = true;
        } else if (guest_describe(walk, at, frame)) {
            return true;
        } else { /* The innermost may be half built, or its result may have replaced its callee. */
            walk->is_broken = !frame->is_running;
            walk->after_entry = true;
        }
    }
    return false;
}

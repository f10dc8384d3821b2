/* The compilations, moves and unloads of an outline. */
#include "export/call_tree.h"
#include "runtime/names.h"

#include <stdlib.h>
#include <string.h>

/* The code that an event is about, or NULL for the unload of a range that held none. */
static const struct code *code_of(struct code_table *table, const struct code_event *event)
{
    if (event->code || event->time == 0)
        return event->code;
    return code_table_find(table, event->start, event->time - 1).code;
}

/* Whether an unload of `gone` and the event after it are the two halves of a move. Our own dumps
 * write the second half as a load, at most a nanosecond later. */
static bool is_move(const struct code_event *unload, const struct code *gone,
                    const struct code_event *next)
{
    if (unload->code || !next->code || next->time - unload->time > 1)
        return false;
    return code_event_type(next) == CODE_MOVE ||
           (gone && next->length == gone->length && strcmp(next->code->name, gone->name) == 0);
}

static void add_change(struct outline *outline, struct outline_change change)
{
    struct name_parts parts;
    code_parts(change.code, &parts);
    if (parts.tier.length == 0)
        parts.tier = (struct name_span){frame_kind_name(FRAME_JIT), SIZE_MAX};
    change.category = outline_category(outline, parts.tier.text, parts.tier.length, FRAME_JIT);
    change.function = intern_n(&outline->strings, parts.function.text, parts.function.length);
    change.time = change.time < outline->start ? outline->start : change.time;
    change.time = change.time > outline->end ? outline->end : change.time;
    *vec_push(&outline->changes) = change;
}

static void add_process(struct outline *outline, uint32_t id, uint64_t from, uint64_t until)
{
    const struct profile_process *process = &outline->profile->processes.items[id];
    size_t count = 0;
    const struct code_event *events = code_table_events(process->code, &count);
    for (size_t i = 0; i < count; i++) {
        struct outline_change change = {
            .time = events[i].time - (uint64_t)process->clock_offset,
            .code = code_of(process->code, &events[i]),
            .process = id,
            .type = code_event_type(&events[i]),
        };
        if (i + 1 < count && is_move(&events[i], change.code, &events[i + 1])) {
            change.code = events[++i].code;
            change.type = CODE_MOVE;
        }
        if (change.code && change.time >= from && change.time <= until)
            add_change(outline, change);
    }
}

static int earliest_first(const void *left, const void *right)
{
    const struct outline_change *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->code->index != b->code->index)
        return a->code->index < b->code->index ? -1 : 1;
    return (int)a->type - (int)b->type;
}

void outline_add_changes(struct outline *outline, uint64_t from, uint64_t until)
{
    const struct profile *profile = outline->profile;
    bool *done = xcalloc(profile->processes.count, sizeof *done);
    for (size_t i = 0; i < outline->threads.count; i++) {
        uint32_t process = profile->threads.items[outline->threads.items[i].thread].process;
        if (!done[process] && profile->processes.items[process].code)
            add_process(outline, process, from, until);
        done[process] = true;
    }
    free(done);
    if (outline->changes.count > 0)
        qsort(outline->changes.items, outline->changes.count, sizeof *outline->changes.items,
              earliest_first);
}

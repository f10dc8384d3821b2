/* The compilations, moves and unloads of the processes in a tree. */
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
 * write the second half as a load, at most a nanosecond later. A load at the same address only
 * describes the code anew. */
static bool is_move(const struct code_event *unload, const struct code *gone,
                    const struct code_event *next)
{
    if (unload->code || !next->code || next->time - unload->time > 1 ||
        next->start == unload->start)
        return false;
    return code_event_type(next) == CODE_MOVE ||
           (gone && next->length == gone->length && strcmp(next->code->name, gone->name) == 0);
}

static void visit_process(const struct call_tree *tree, uint32_t id,
                          const struct change_visitor *visitor)
{
    const struct profile_process *process = &tree->profile->processes.items[id];
    size_t count = 0;
    const struct code_event *events = code_table_events(process->code, &count);
    for (size_t i = 0; i < count; i++) {
        struct call_tree_change change = {
            .time = events[i].time - (uint64_t)process->clock_offset,
            .code = code_of(process->code, &events[i]),
            .process = id,
            .type = code_event_type(&events[i]),
        };
        if (i + 1 < count && is_move(&events[i], change.code, &events[i + 1])) {
            change.code = events[++i].code;
            change.type = CODE_MOVE;
        }
        if (!change.code || change.time < visitor->from || change.time > visitor->until)
            continue;
        change.time = change.time < tree->start ? tree->start : change.time;
        change.time = change.time > tree->end ? tree->end : change.time;
        visitor->visit(visitor->context, change);
    }
}

void call_tree_visit_changes(const struct call_tree *tree, const struct change_visitor *visitor)
{
    const struct profile *profile = tree->profile;
    bool *done = xcalloc(profile->processes.count, sizeof *done);
    for (size_t i = 0; i < tree->threads.count; i++) {
        uint32_t process = profile->threads.items[tree->threads.items[i].thread].process;
        if (!done[process] && profile->processes.items[process].code)
            visit_process(tree, process, visitor);
        done[process] = true;
    }
    free(done);
}

uint32_t call_tree_tier(struct call_tree *tree, struct name_span tier)
{
    if (tier.length == 0)
        tier = (struct name_span){frame_kind_name(FRAME_JIT), SIZE_MAX};
    return call_tree_category(tree, tier.text, tier.length, FRAME_JIT);
}

static void add_change(void *context, struct call_tree_change change)
{
    struct call_tree *tree = context;
    struct name_parts parts;
    code_parts(change.code, &parts);
    change.category = call_tree_tier(tree, parts.tier);
    change.function = intern_n(&tree->strings, parts.function.text, parts.function.length);
    *vec_push(&tree->changes) = change;
}

static int earliest_first(const void *left, const void *right)
{
    const struct call_tree_change *a = left, *b = right;
    if (a->time != b->time)
        return a->time < b->time ? -1 : 1;
    if (a->process != b->process)
        return a->process < b->process ? -1 : 1;
    if (a->code->index != b->code->index)
        return a->code->index < b->code->index ? -1 : 1;
    return (int)a->type - (int)b->type;
}

void call_tree_add_changes(struct call_tree *tree, uint64_t from, uint64_t until)
{
    call_tree_visit_changes(tree, &(struct change_visitor){from, until, add_change, tree});
    if (tree->changes.count > 0)
        qsort(tree->changes.items, tree->changes.count, sizeof *tree->changes.items,
              earliest_first);
}

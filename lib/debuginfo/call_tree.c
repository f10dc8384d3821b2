#include "debuginfo/call_tree.h"

static void call_tree_open_run(struct jscope_call_tree *tree, struct jscope_call_node *call,
                               uint32_t offset)
{
    struct jscope_call_run run = {.start = offset};
    jscope_buf_put(&tree->runs, &run, sizeof run);
    if (tree->runs.error)
        return;
    uint32_t number = (uint32_t)(tree->runs.size / sizeof run);
    struct jscope_call_run *runs = (void *)tree->runs.data;
    *(call->last_run ? &runs[call->last_run - 1].next : &call->first_run) = number;
    call->last_run = number;
}

/* Leaves `from` and enters `to`, along with their callers up to the one that they share. */
static void call_tree_switch(struct jscope_call_tree *tree, const struct jitscope_record *record,
                             uint32_t from, uint32_t to, uint32_t offset)
{
    struct jscope_call_node *calls = (void *)tree->calls.data;
    while (from != to && !tree->runs.error) {
        if (calls[from].depth >= calls[to].depth) {
            struct jscope_call_run *runs = (void *)tree->runs.data;
            runs[calls[from].last_run - 1].end = offset;
            from = record->calls[from - 1].parent;
        } else {
            call_tree_open_run(tree, &calls[to], offset);
            to = record->calls[to - 1].parent;
        }
    }
}

int jscope_call_tree_build(struct jscope_call_tree *tree, const struct jitscope_record *record)
{
    size_t size = ((size_t)record->call_count + 1) * sizeof(struct jscope_call_node);
    struct jscope_call_node *calls = jscope_buf_extend(&tree->calls, size);
    if (!calls)
        return tree->calls.error;
    memset(calls, 0, size);
    for (uint32_t number = 1; number <= record->call_count; number++) {
        const struct jscope_call_node *parent = &calls[record->calls[number - 1].parent];
        calls[number].depth = parent->depth + 1;
        calls[number].shown = parent->depth < JSCOPE_CALL_TREE_MAX_DEPTH ? number : parent->shown;
    }

    uint32_t current = 0;
    for (uint32_t i = 0; i < record->inlined_count; i++) {
        uint32_t next = calls[record->inlined[i].call].shown;
        call_tree_switch(tree, record, current, next, record->inlined[i].offset);
        current = next;
    }
    call_tree_switch(tree, record, current, 0, (uint32_t)record->length);

    for (uint32_t number = record->call_count; number > 0; number--) {
        struct jscope_call_node *parent = &calls[record->calls[number - 1].parent];
        if (calls[number].first_run) {
            calls[number].next_sibling = parent->first_child;
            parent->first_child = number;
        }
    }
    return tree->runs.error;
}

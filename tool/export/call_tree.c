#include "export/call_tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"

uint32_t *call_tree_new_map(size_t count)
{
    uint32_t *map = xcalloc(count, sizeof *map);
    memset(map, 0xff, count * sizeof *map);
    return map;
}

/* Tiers whose names suggest a role get the same colour in every profile. */
static const char *jit_colour(const struct call_tree *tree, const char *tier)
{
    static const struct {
        const char *part, *colour;
    } roles[] = {
        {"interp", "magenta"},   {"ignition", "magenta"}, {"baseline", "yellow"},
        {"sparkplug", "yellow"}, {"quick", "yellow"},     {"maglev", "orange"},
        {"turbofan", "green"},   {"optimi", "green"},     {"builtin", "blue"},
        {"stub", "brown"},       {"c1", "yellow"},        {"c2", "green"},
    };
    static const char *const spare[] = {"orange", "blue",  "brown", "magenta",
                                        "yellow", "green", "red"};

    bool taken[COUNT_OF(spare)] = {false};
    size_t count = tree->categories.count;
    for (size_t i = 0; i < count && i < 2 * COUNT_OF(spare); i++)
        for (size_t colour = 0; colour < COUNT_OF(spare); colour++)
            taken[colour] |= strcmp(tree->categories.items[i].colour, spare[colour]) == 0;

    const char *wanted = "";
    for (size_t i = 0; i < COUNT_OF(roles) && !*wanted; i++)
        if (strcasestr(tier, roles[i].part))
            wanted = roles[i].colour;
    const char *first_free = NULL;
    for (size_t colour = 0; colour < COUNT_OF(spare); colour++) {
        if (!taken[colour] && strcmp(spare[colour], wanted) == 0)
            return wanted;
        if (!taken[colour] && !first_free)
            first_free = spare[colour];
    }
    return first_free ? first_free : spare[count % COUNT_OF(spare)];
}

uint32_t call_tree_category(struct call_tree *tree, const char *name, size_t length,
                            enum frame_kind kind)
{
    static const char *const colours[FRAME_KINDS] = {
        [FRAME_NATIVE] = "lightblue", [FRAME_KERNEL] = "purple", [FRAME_UNKNOWN] = "grey"};
    uint32_t id = intern_id(&tree->category_names, name, length);
    if (id == tree->categories.count) {
        const char *kept = tree->category_names.texts.items[id];
        const char *colour = kind == FRAME_JIT ? jit_colour(tree, kept) : colours[kind];
        *vec_push(&tree->categories) = (struct call_tree_category){kept, colour, kind};
    }
    return id;
}

static uint32_t add_frame(struct call_tree *tree, uint32_t symbol)
{
    if (tree->frame_of_symbol[symbol] == PROFILE_NONE) {
        tree->frame_of_symbol[symbol] = (uint32_t)tree->frames.count;
        *vec_push(&tree->frames) = (struct call_tree_frame){.symbol = symbol};
    }
    return tree->frame_of_symbol[symbol];
}

static uint32_t add_node(struct call_tree *tree, struct index *index, struct call_tree_node node)
{
    uint64_t hash = hash_word(0, (uint64_t)node.caller << 32 | node.frame);
    struct index_probe probe = index_probe(index, hash);
    uint32_t id = 0;
    while (tree->nodes.items && index_next(&probe, &id)) {
        struct call_tree_node known = tree->nodes.items[id];
        if (known.frame == node.frame && known.caller == node.caller)
            return id;
    }
    id = (uint32_t)tree->nodes.count;
    *vec_push(&tree->nodes) = node;
    index_add(index, hash, id);
    return id;
}

static void add_nodes(struct call_tree *tree)
{
    const struct profile *profile = tree->profile;
    bool *used = xcalloc(profile->stacks.count, sizeof *used);
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t stack = profile->samples.items[i].stack;
        for (; stack != PROFILE_NONE && !used[stack]; stack = profile->stacks.items[stack].caller)
            used[stack] = true;
    }
    struct index index = {0};
    for (uint32_t stack = 0; stack < profile->stacks.count; stack++) {
        if (!used[stack])
            continue;
        uint32_t caller = profile->stacks.items[stack].caller;
        struct call_tree_node node = {
            .frame = add_frame(tree, profile_stack_frame(profile, stack)->symbol),
            .caller = caller == PROFILE_NONE ? PROFILE_NONE : tree->node_of_stack[caller],
        };
        tree->node_of_stack[stack] = add_node(tree, &index, node);
    }
    index_free(&index);
    free(used);
}

/* Kind by kind, so that the JIT's tiers come first in a legend. */
static void add_categories(struct call_tree *tree)
{
    for (enum frame_kind kind = FRAME_JIT; kind < FRAME_KINDS; kind++) {
        for (size_t i = 0; i < tree->frames.count; i++) {
            const struct profile_symbol *symbol = call_tree_symbol(tree, i);
            if (symbol->kind != kind)
                continue;
            const char *tier = tree->profile->tiers.items[symbol->tier];
            tree->frames.items[i].category = call_tree_category(tree, tier, strlen(tier), kind);
        }
    }
}

static const char *label_with_place(struct call_tree *tree, const struct profile_function *function)
{
    const char *file = function->file;
    if (!file && function->module)
        file = path_base_name(function->module);
    if (!file)
        return function->name;
    struct name_parts parts = profile_function_parts(function);
    parts.file = (struct name_span){file, strlen(file)};
    return intern_take(&tree->strings, name_merged(&parts));
}

static void add_labels(struct call_tree *tree)
{
    struct interner names = {0};
    uint32_t *owners = call_tree_new_map(tree->frames.count);
    bool *shared = xcalloc(tree->frames.count, sizeof *shared);
    for (size_t i = 0; i < tree->frames.count; i++) {
        const char *name = call_tree_function(tree, i)->name;
        uint32_t id = intern_id(&names, name, strlen(name));
        uint32_t function = call_tree_symbol(tree, i)->function;
        shared[id] |= owners[id] != PROFILE_NONE && owners[id] != function;
        owners[id] = function;
    }
    for (size_t i = 0; i < tree->frames.count; i++) {
        const struct profile_function *function = call_tree_function(tree, i);
        bool needs_place = shared[intern_id(&names, function->name, strlen(function->name))];
        tree->frames.items[i].label =
            needs_place ? label_with_place(tree, function) : function->name;
    }
    free(shared);
    free(owners);
    interner_free(&names);
}

static int busiest_first(const void *left, const void *right)
{
    const struct call_tree_thread *a = left, *b = right;
    if (a->samples.count != b->samples.count)
        return a->samples.count > b->samples.count ? -1 : 1;
    return a->thread < b->thread ? -1 : 1;
}

static void add_threads(struct call_tree *tree)
{
    const struct profile *profile = tree->profile;
    vec_reserve(&tree->threads, profile->threads.count);
    struct call_tree_thread *threads = tree->threads.items;
    for (uint32_t i = 0; i < profile->threads.count; i++)
        threads[i] = (struct call_tree_thread){.thread = i};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        struct call_tree_thread *thread = &threads[profile->samples.items[i].thread];
        tree->threads.count += thread->samples.count == 0;
        *vec_push(&thread->samples) = i;
    }
    qsort(threads, profile->threads.count, sizeof *threads, busiest_first);
}

void call_tree_build(struct call_tree *tree, const struct profile *profile)
{
    *tree = (struct call_tree){
        .profile = profile,
        .start = profile->samples.items[0].time,
        .end = profile->samples.items[profile->samples.count - 1].time,
        .frame_of_symbol = call_tree_new_map(profile->symbols.count),
        .node_of_stack = call_tree_new_map(profile->stacks.count),
    };
    add_nodes(tree);
    add_categories(tree);
    add_labels(tree);
    add_threads(tree);
}

void call_tree_free(struct call_tree *tree)
{
    for (size_t i = 0; i < tree->threads.count; i++)
        free(tree->threads.items[i].samples.items);
    free(tree->frames.items);
    free(tree->nodes.items);
    free(tree->threads.items);
    free(tree->categories.items);
    free(tree->changes.items);
    free(tree->frame_of_symbol);
    free(tree->node_of_stack);
    interner_free(&tree->category_names);
    interner_free(&tree->strings);
}

const char *call_tree_title(const struct call_tree *tree)
{
    const struct profile *profile = tree->profile;
    uint32_t process = profile->threads.items[tree->threads.items[0].thread].process;
    return profile->processes.items[process].name;
}

char *call_tree_thread_label(const struct call_tree *tree, const struct call_tree_thread *thread)
{
    const struct profile_thread *own = &tree->profile->threads.items[thread->thread];
    uint32_t pid = tree->profile->processes.items[own->process].pid;
    if (own->tid == pid)
        return xformat("%s (pid %u)", own->name, pid);
    return xformat("%s (pid %u, tid %u)", own->name, pid, own->tid);
}

void call_tree_trace(const struct call_tree *tree, uint32_t node, struct call_tree_path *path)
{
    path->frames.count = 0;
    for (; node != PROFILE_NONE; node = tree->nodes.items[node].caller)
        *vec_push(&path->frames) = tree->nodes.items[node].frame;
}

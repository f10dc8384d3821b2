#include "export/call_tree.h"

#include <stdlib.h>
#include <string.h>

#include "base/path.h"

uint32_t *outline_new_map(size_t count)
{
    uint32_t *map = xcalloc(count, sizeof *map);
    memset(map, 0xff, count * sizeof *map);
    return map;
}

/* Tiers whose names suggest a role get the same colour in every profile. */
static const char *jit_colour(const struct outline *outline, const char *tier)
{
    static const struct {
        const char *part, *colour;
    } roles[] = {
        {"interp", "magenta"},   {"ignition", "magenta"}, {"baseline", "yellow"},
        {"sparkplug", "yellow"}, {"quick", "yellow"},     {"maglev", "orange"},
        {"turbofan", "green"},   {"optimi", "green"},     {"builtin", "blue"},
        {"stub", "brown"},
    };
    static const char *const spare[] = {"orange",  "red",    "blue", "brown",
                                        "magenta", "yellow", "green"};

    bool taken[COUNT_OF(spare)] = {false};
    size_t count = outline->categories.count;
    for (size_t i = 0; i < count && i < 2 * COUNT_OF(spare); i++)
        for (size_t colour = 0; colour < COUNT_OF(spare); colour++)
            taken[colour] |= strcmp(outline->categories.items[i].colour, spare[colour]) == 0;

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

uint32_t outline_category(struct outline *outline, const char *name, size_t length,
                          enum frame_kind kind)
{
    static const char *const colours[FRAME_KINDS] = {
        [FRAME_NATIVE] = "lightblue", [FRAME_KERNEL] = "purple", [FRAME_UNKNOWN] = "grey"};
    uint32_t id = intern_id(&outline->category_names, name, length);
    if (id == outline->categories.count) {
        const char *kept = outline->category_names.texts.items[id];
        const char *colour = kind == FRAME_JIT ? jit_colour(outline, kept) : colours[kind];
        *vec_push(&outline->categories) = (struct outline_category){kept, colour, kind};
    }
    return id;
}

static uint32_t add_frame(struct outline *outline, uint32_t symbol)
{
    if (outline->frame_of_symbol[symbol] == PROFILE_NONE) {
        outline->frame_of_symbol[symbol] = (uint32_t)outline->frames.count;
        *vec_push(&outline->frames) = (struct outline_frame){.symbol = symbol};
    }
    return outline->frame_of_symbol[symbol];
}

static uint32_t add_node(struct outline *outline, struct index *index, struct outline_node node)
{
    uint64_t hash = hash_word(0, (uint64_t)node.caller << 32 | node.frame);
    struct index_probe probe = index_probe(index, hash);
    uint32_t id = 0;
    while (outline->nodes.items && index_next(&probe, &id)) {
        struct outline_node known = outline->nodes.items[id];
        if (known.frame == node.frame && known.caller == node.caller)
            return id;
    }
    id = (uint32_t)outline->nodes.count;
    *vec_push(&outline->nodes) = node;
    index_add(index, hash, id);
    return id;
}

static void add_nodes(struct outline *outline)
{
    const struct profile *profile = outline->profile;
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
        struct outline_node node = {
            .frame = add_frame(outline, profile_stack_frame(profile, stack)->symbol),
            .caller = caller == PROFILE_NONE ? PROFILE_NONE : outline->node_of_stack[caller],
        };
        outline->node_of_stack[stack] = add_node(outline, &index, node);
    }
    index_free(&index);
    free(used);
}

/* Kind by kind, so that the JIT's tiers come first in a legend. */
static void add_categories(struct outline *outline)
{
    for (enum frame_kind kind = FRAME_JIT; kind < FRAME_KINDS; kind++) {
        for (size_t i = 0; i < outline->frames.count; i++) {
            const struct profile_symbol *symbol = outline_symbol(outline, i);
            if (symbol->kind != kind)
                continue;
            const char *tier = outline->profile->tiers.items[symbol->tier];
            outline->frames.items[i].category = outline_category(outline, tier, strlen(tier), kind);
        }
    }
}

static const char *label_with_place(struct outline *outline,
                                    const struct profile_function *function)
{
    const char *file = function->file;
    if (!file && function->module)
        file = path_base_name(function->module);
    if (!file)
        return function->name;
    struct name_parts parts = profile_function_parts(function);
    parts.file = (struct name_span){file, strlen(file)};
    return intern_take(&outline->strings, name_merged(&parts));
}

static void add_labels(struct outline *outline)
{
    struct interner names = {0};
    uint32_t *owners = outline_new_map(outline->frames.count);
    bool *shared = xcalloc(outline->frames.count, sizeof *shared);
    for (size_t i = 0; i < outline->frames.count; i++) {
        const char *name = outline_function(outline, i)->name;
        uint32_t id = intern_id(&names, name, strlen(name));
        uint32_t function = outline_symbol(outline, i)->function;
        shared[id] |= owners[id] != PROFILE_NONE && owners[id] != function;
        owners[id] = function;
    }
    for (size_t i = 0; i < outline->frames.count; i++) {
        const struct profile_function *function = outline_function(outline, i);
        bool needs_place = shared[intern_id(&names, function->name, strlen(function->name))];
        outline->frames.items[i].label =
            needs_place ? label_with_place(outline, function) : function->name;
    }
    free(shared);
    free(owners);
    interner_free(&names);
}

static int busiest_first(const void *left, const void *right)
{
    const struct outline_thread *a = left, *b = right;
    if (a->samples.count != b->samples.count)
        return a->samples.count > b->samples.count ? -1 : 1;
    return a->thread < b->thread ? -1 : 1;
}

static void add_threads(struct outline *outline)
{
    const struct profile *profile = outline->profile;
    vec_reserve(&outline->threads, profile->threads.count);
    struct outline_thread *threads = outline->threads.items;
    for (uint32_t i = 0; i < profile->threads.count; i++)
        threads[i] = (struct outline_thread){.thread = i};
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        struct outline_thread *thread = &threads[profile->samples.items[i].thread];
        outline->threads.count += thread->samples.count == 0;
        *vec_push(&thread->samples) = i;
    }
    qsort(threads, profile->threads.count, sizeof *threads, busiest_first);
}

void outline_build(struct outline *outline, const struct profile *profile)
{
    *outline = (struct outline){
        .profile = profile,
        .start = profile->samples.items[0].time,
        .end = profile->samples.items[profile->samples.count - 1].time,
        .frame_of_symbol = outline_new_map(profile->symbols.count),
        .node_of_stack = outline_new_map(profile->stacks.count),
    };
    add_nodes(outline);
    add_categories(outline);
    add_labels(outline);
    add_threads(outline);
}

void outline_free(struct outline *outline)
{
    for (size_t i = 0; i < outline->threads.count; i++)
        free(outline->threads.items[i].samples.items);
    free(outline->frames.items);
    free(outline->nodes.items);
    free(outline->threads.items);
    free(outline->categories.items);
    free(outline->changes.items);
    free(outline->frame_of_symbol);
    free(outline->node_of_stack);
    interner_free(&outline->category_names);
    interner_free(&outline->strings);
}

const char *outline_title(const struct outline *outline)
{
    const struct profile *profile = outline->profile;
    uint32_t process = profile->threads.items[outline->threads.items[0].thread].process;
    return profile->processes.items[process].name;
}

char *outline_thread_label(const struct outline *outline, const struct outline_thread *thread)
{
    const struct profile_thread *own = &outline->profile->threads.items[thread->thread];
    uint32_t pid = outline->profile->processes.items[own->process].pid;
    if (own->tid == pid)
        return xformat("%s (pid %u)", own->name, pid);
    return xformat("%s (pid %u, tid %u)", own->name, pid, own->tid);
}

void outline_trace(const struct outline *outline, uint32_t node, struct outline_path *path)
{
    path->frames.count = 0;
    for (; node != PROFILE_NONE; node = outline->nodes.items[node].caller)
        *vec_push(&path->frames) = outline->nodes.items[node].frame;
}

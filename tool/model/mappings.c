/* A treap with copying on write, so that neither many mappings nor many forks cost quadratic time.
 * Node 0 is nil. A space changes only the nodes that it owns, and copies the others first. */
#include "model/mappings.h"

#include <string.h>

#include "base/index.h"

struct editor {
    struct mapping_pool *pool;
    uint32_t owner;
};

struct halves {
    uint32_t low, high;
};

static struct mapping_node *node_at(struct editor editor, uint32_t id)
{
    return &editor.pool->nodes.items[id];
}

static uint32_t add_node(struct editor editor, struct mapping_node node)
{
    node.owner = editor.owner;
    *vec_push(&editor.pool->nodes) = node;
    return (uint32_t)editor.pool->nodes.count - 1;
}

static uint32_t owned(struct editor editor, uint32_t id)
{
    struct mapping_node node = *node_at(editor, id);
    return node.owner == editor.owner ? id : add_node(editor, node);
}

static uint64_t priority(struct editor editor, uint32_t id)
{
    /* The pool's address differs between runs, so no file can choose a lopsided tree. */
    return hash_word(hash_word((uintptr_t)editor.pool, node_at(editor, id)->mapping.start), 0);
}

/* Parts the mappings that start below `address` from the others. */
static struct halves split(struct editor editor, uint32_t id, uint64_t address)
{
    if (!id)
        return (struct halves){0, 0};
    id = owned(editor, id);
    if (node_at(editor, id)->mapping.start < address) {
        struct halves halves = split(editor, node_at(editor, id)->right, address);
        node_at(editor, id)->right = halves.low;
        return (struct halves){id, halves.high};
    }
    struct halves halves = split(editor, node_at(editor, id)->left, address);
    node_at(editor, id)->left = halves.high;
    return (struct halves){halves.low, id};
}

static uint32_t join(struct editor editor, uint32_t low, uint32_t high)
{
    if (!low || !high)
        return low ? low : high;
    if (priority(editor, low) > priority(editor, high)) {
        low = owned(editor, low);
        uint32_t right = join(editor, node_at(editor, low)->right, high);
        node_at(editor, low)->right = right;
        return low;
    }
    high = owned(editor, high);
    uint32_t left = join(editor, low, node_at(editor, high)->left);
    node_at(editor, high)->left = left;
    return high;
}

void mappings_add(struct mapping_pool *pool, struct mappings *space, struct mapping mapping)
{
    if (mapping.end <= mapping.start)
        return;
    if (!space->owner)
        space->owner = ++pool->owners;
    struct editor editor = {pool, space->owner};
    if (pool->nodes.count == 0)
        add_node(editor, (struct mapping_node){0});

    /* Mappings that stick out at either end are removed with the rest, and put back shortened. */
    struct mapping parts[3] = {mapping, mapping, mapping};
    const struct mapping *before = mappings_find(pool, *space, mapping.start);
    const struct mapping *after = mappings_find(pool, *space, mapping.end - 1);
    parts[0] = before ? *before : mapping;
    parts[0].end = mapping.start;
    parts[2] = after ? *after : mapping;
    parts[2].offset += mapping.end - parts[2].start;
    parts[2].start = mapping.end;

    struct halves outer = split(editor, space->root, parts[0].start);
    uint32_t root = outer.low, high = split(editor, outer.high, mapping.end).high;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (parts[i].start < parts[i].end)
            root = join(editor, root, add_node(editor, (struct mapping_node){.mapping = parts[i]}));
    space->root = join(editor, root, high);
}

const struct mapping *mappings_next(const struct mapping_pool *pool, struct mappings space,
                                    uint64_t address)
{
    const struct mapping *found = NULL;
    for (uint32_t id = space.root; id;) {
        const struct mapping_node *node = &pool->nodes.items[id];
        if (node->mapping.end > address)
            found = &node->mapping;
        id = node->mapping.end > address ? node->left : node->right;
    }
    return found;
}

const struct mapping *mappings_find(const struct mapping_pool *pool, struct mappings space,
                                    uint64_t address)
{
    const struct mapping *next = mappings_next(pool, space, address);
    return next && next->start <= address ? next : NULL;
}

struct mappings mappings_fork(struct mappings *parent)
{
    parent->owner = 0; /* so neither owns a node until it next changes */
    return *parent;
}

bool mapping_name_is_anonymous(const char *name)
{
    static const char *const prefixes[] = {"//anon", "/dev/zero", "/anon_hugepage",
                                           "/SYSV",  "/memfd:",   "[anon",
                                           "[heap]", "[stack",    "/dev/ashmem"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (strncmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    /* Shared memory that was unlinked is the other usual way to get two views of code. */
    return !*name || (strncmp(name, "/dev/shm/", 9) == 0 && strstr(name, " (deleted)"));
}

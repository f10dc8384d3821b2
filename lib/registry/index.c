/* A reader may run between any two stores of the writer, and must still find every record that is
 * not being removed. So a node in the tree is changed in place in only three ways:
 *
 * - A slot is emptied, and keeps its key. Readers step left over empty slots, and over subtrees
 *   that have nothing at or before their key.
 * - An empty slot gets a new item, if that keeps the keys in order.
 * - A child is replaced by one that holds all its records, and perhaps those of the next child.
 *
 * Any other change builds new nodes, and publishes them with one atomic store. The first slot of an
 * inner node is never empty and has key 0; slots that were never used have the greatest key. */
#include "registry/index.h"

#include "os/compiler.h"

enum {
    INDEX_FANOUT = 16,
    INDEX_MERGED_MAX = 14
};

struct index_slot {
    _Alignas(8) _Atomic uint64_t key;
    void *_Atomic item;
};

struct jscope_node {
    uint32_t handle;
    uint8_t height; /* 0 for a leaf */
    uint8_t filled;
    uint8_t newest; /* the slot that was filled last */
    struct jscope_node *link;
    struct index_slot slots[INDEX_FANOUT];
};

struct index_entry {
    uint64_t key;
    void *item;
};

static uint64_t index_key(const struct jscope_node *node, uint32_t slot)
{
    return jscope_word_get(&node->slots[slot].key);
}

static void *index_item(const struct jscope_node *node, uint32_t slot)
{
    return atomic_load_explicit(&((struct jscope_node *)node)->slots[slot].item,
                                memory_order_acquire);
}

static void index_set_item(struct jscope_node *node, uint32_t slot, void *item)
{
    atomic_store_explicit(&node->slots[slot].item, item, memory_order_release);
}

static struct jscope_node *index_root(const struct jscope_index *index)
{
    return atomic_load_explicit(&((struct jscope_index *)index)->root, memory_order_acquire);
}

/* The number of slots whose key is at most `key`, in two rounds of loads and with no branch. */
static uint32_t index_rank(const struct jscope_node *node, uint64_t key)
{
    uint32_t at = 4 * (uint32_t)((index_key(node, 3) <= key) + (index_key(node, 7) <= key) +
                                 (index_key(node, 11) <= key));
    return at + (uint32_t)((index_key(node, at) <= key) + (index_key(node, at + 1) <= key) +
                           (index_key(node, at + 2) <= key) + (index_key(node, at + 3) <= key));
}

static struct jscope_record *index_search(const struct jscope_node *node, uint64_t key)
{
    for (uint32_t slot = index_rank(node, key); slot-- > 0;) {
        void *item = index_item(node, slot);
        if (!item)
            continue;
        struct jscope_record *record = node->height ? index_search(item, key) : item;
        if (record && record->start <= key)
            return record;
    }
    return NULL;
}

static inline struct index_slot *index_halve(struct index_slot *slot, size_t half, uint64_t key)
{
    struct index_slot *upper = slot + half;
    return jscope_word_get(&upper->key) <= key ? upper : slot;
}

/* The item of the last slot whose key is at most `key`, or else of the first. */
static inline void *index_pick(struct jscope_node *node, uint64_t key)
{
    struct index_slot *slot = index_halve(index_halve(node->slots, 8, key), 4, key);
    slot = index_halve(index_halve(slot, 2, key), 1, key);
    return atomic_load_explicit(&slot->item, memory_order_acquire);
}

/* All but the middle, which is read first. The node may be NULL. */
static inline void index_prefetch(const struct jscope_node *node)
{
    uintptr_t slots = (uintptr_t)node + offsetof(struct jscope_node, slots);
    JSCOPE_PREFETCH((const void *)slots);
    JSCOPE_PREFETCH((const void *)(slots + 64));
    JSCOPE_PREFETCH((const void *)(slots + 192));
    JSCOPE_PREFETCH((const void *)(slots + 255));
}

/* Going straight down finds the record unless an empty slot is in the way. It takes no branch that
 * depends on the key, and few instructions, so the CPU can work ahead while it waits for memory. */
struct jscope_record *jscope_index_peek(const struct jscope_index *index, uint64_t key)
{
    struct jscope_node *root = index_root(index), *node = root;
    if (!root)
        return NULL;
    for (uint32_t height = root->height; node && height > 0; height--) {
        node = index_pick(node, key);
        if (height <= 2)
            index_prefetch(node);
    }
    struct jscope_record *record = node ? index_pick(node, key) : NULL;
    JSCOPE_PREFETCH((const void *)((uintptr_t)record + 64));
    JSCOPE_PREFETCH((const void *)((uintptr_t)record + 111));
    return record && record->start <= key ? record : index_search(root, key);
}

/* The nearest filled slot before or after this one, or INDEX_FANOUT. */
static uint32_t index_before(const struct jscope_node *node, uint32_t slot)
{
    while (slot-- > 0)
        if (index_item(node, slot))
            return slot;
    return INDEX_FANOUT;
}

static uint32_t index_after(const struct jscope_node *node, uint32_t slot)
{
    while (++slot < INDEX_FANOUT && !index_item(node, slot))
        continue;
    return slot;
}

static struct jscope_record *index_search_up(const struct jscope_node *node, uint64_t key)
{
    uint32_t slot = node->height ? index_before(node, index_rank(node, key)) : 0;
    for (; slot < INDEX_FANOUT; slot++) {
        void *item = index_item(node, slot);
        if (item && node->height)
            item = index_search_up(item, key);
        if (item && (node->height || index_key(node, slot) >= key))
            return item;
    }
    return NULL;
}

struct jscope_record *jscope_index_ceiling(const struct jscope_index *index, uint64_t key)
{
    const struct jscope_node *root = index_root(index);
    return root ? index_search_up(root, key) : NULL;
}

static void index_descend(struct jscope_index *index, uint64_t key)
{
    struct jscope_node *node = index_root(index);
    index->low = 0;
    index->high = UINT64_MAX;
    for (; node && node->height; node = index_item(node, index->turns[node->height])) {
        uint32_t turn = index_before(node, index_rank(node, key)), next = index_after(node, turn);
        index->path[node->height] = node;
        index->turns[node->height] = turn;
        if (turn > 0)
            index->low = index_key(node, turn);
        if (next < INDEX_FANOUT)
            index->high = index_key(node, next) - 1;
    }
    index->path[0] = node;
    index->has_path = true;
}

/* The leaf for a key, or NULL in an empty tree. JITs mostly add next to their last code. */
static inline struct jscope_node *index_seek(struct jscope_index *index, uint64_t key)
{
    if (!index->has_path || key < index->low || key > index->high)
        index_descend(index, key);
    return index->path[0];
}

/* index_rank, with a short cut for a key that comes right after the leaf's newest. */
static inline uint32_t index_leaf_rank(const struct jscope_node *leaf, uint64_t key)
{
    uint32_t next = leaf->newest + 1u;
    bool follows =
        next < INDEX_FANOUT && index_key(leaf, next - 1) <= key && index_key(leaf, next) > key;
    return follows ? next : index_rank(leaf, key);
}

struct jscope_record *jscope_index_floor(struct jscope_index *index, uint64_t key)
{
    const struct jscope_node *leaf = index_seek(index, key);
    uint32_t slot = leaf ? index_before(leaf, index_leaf_rank(leaf, key)) : INDEX_FANOUT;
    return slot < INDEX_FANOUT ? index_item(leaf, slot) : jscope_index_peek(index, key);
}

bool jscope_index_preallocate(struct jscope_index *index, uint32_t count)
{
    if (index->height + 1 >= JSCOPE_INDEX_DEPTH)
        return false;
    for (; index->spare_count < count; index->spare_count++) {
        uint32_t handle;
        struct jscope_node *node = jscope_pool_take(index->pool, sizeof *node, &handle);
        if (!node)
            return false;
        node->handle = handle;
        node->link = index->spare;
        index->spare = node;
    }
    return true;
}

static struct jscope_node *index_build(struct jscope_index *index, uint32_t height,
                                       const struct index_entry *entries, uint32_t count)
{
    struct jscope_node *node = index->spare;
    index->spare = node->link;
    index->spare_count--;
    node->height = (uint8_t)height;
    node->filled = (uint8_t)count;
    node->newest = INDEX_FANOUT;
    for (uint32_t i = 0; i < count; i++) {
        atomic_init(&node->slots[i].key, entries[i].key);
        atomic_init(&node->slots[i].item, entries[i].item);
    }
    for (uint32_t i = count; i < INDEX_FANOUT; i++) {
        atomic_init(&node->slots[i].key, UINT64_MAX);
        atomic_init(&node->slots[i].item, NULL);
    }
    if (height)
        jscope_word_set(&node->slots[0].key, 0);
    return node;
}

static uint32_t index_gather(const struct jscope_node *node, uint32_t from, uint32_t to,
                             struct index_entry *entries)
{
    uint32_t count = 0;
    for (uint32_t slot = from; slot < to; slot++)
        if (index_item(node, slot))
            entries[count++] = (struct index_entry){index_key(node, slot), index_item(node, slot)};
    return count;
}

static void index_unlink(struct jscope_index *index, struct jscope_node *node)
{
    node->link = index->unlinked[0];
    index->unlinked[0] = node;
    index->unlinked_count++;
    index->has_path = false;
}

static void index_set_root(struct jscope_index *index, struct jscope_node *root)
{
    index->height = root ? root->height : 0;
    index->has_path = false;
    atomic_store_explicit(&index->root, root, memory_order_release);
}

/* Puts one or two nodes in the place of the path's node at `level`. */
static void index_replace(struct jscope_index *index, uint32_t level, struct jscope_node *left,
                          struct index_entry right)
{
    index_unlink(index, index->path[level]);
    struct index_entry entries[INDEX_FANOUT + 1] = {{0, left}, right};
    if (level++ == index->height) {
        index_set_root(index, right.item ? index_build(index, level, entries, 2) : left);
        return;
    }
    struct jscope_node *parent = index->path[level];
    uint32_t turn = index->turns[level];
    if (!right.item) {
        index_set_item(parent, turn, left);
        return;
    }
    uint32_t count = index_gather(parent, 0, turn, entries);
    entries[count++] = (struct index_entry){index_key(parent, turn), left};
    entries[count++] = right;
    bool at_end = count > INDEX_FANOUT;
    count += index_gather(parent, turn + 1, INDEX_FANOUT, entries + count);
    uint32_t cut = count <= INDEX_FANOUT ? count : at_end ? INDEX_FANOUT : count / 2;
    right = (struct index_entry){0};
    if (cut < count)
        right = (struct index_entry){entries[cut].key,
                                     index_build(index, level, entries + cut, count - cut)};
    index_replace(index, level, index_build(index, level, entries, cut), right);
}

/* Where to split a full leaf whose new entry is at `at`. A run of rising or falling addresses is
 * cut next to that entry, which leaves full leaves behind it. */
static uint32_t index_leaf_cut(const struct jscope_node *leaf, uint32_t at)
{
    if (at == 0 || at == INDEX_FANOUT)
        return at ? at : 1;
    if (at == leaf->newest + 1u)
        return at + 1;
    return at == leaf->newest ? at : INDEX_FANOUT / 2;
}

/* Starts a new leaf after a full one, which stays as it is, if their parent has a slot left. */
static bool index_append_leaf(struct jscope_index *index, struct index_entry entry)
{
    struct jscope_node *parent = index->path[1];
    uint32_t slot = index->turns[1] + 1;
    if (index->height == 0 || slot == INDEX_FANOUT || index_key(parent, slot) != UINT64_MAX ||
        index_item(parent, slot))
        return false;
    index->low = index_key(index->path[0], INDEX_FANOUT - 1) + 1;
    index->turns[1] = slot;
    index->path[0] = index_build(index, 0, &entry, 1);
    index->path[0]->newest = 0;
    jscope_word_set(&parent->slots[slot].key, index->low);
    index_set_item(parent, slot, index->path[0]);
    parent->filled++;
    return true;
}

static void index_rebuild_leaf(struct jscope_index *index, uint32_t rank, struct index_entry entry)
{
    const struct jscope_node *leaf = index->path[0];
    struct index_entry entries[INDEX_FANOUT + 1], right = {0};
    uint32_t at = index_gather(leaf, 0, rank, entries);
    entries[at] = entry;
    uint32_t count = at + 1 + index_gather(leaf, rank, INDEX_FANOUT, entries + at + 1);
    uint32_t cut = count <= INDEX_FANOUT ? count : index_leaf_cut(leaf, at);
    struct jscope_node *left = index_build(index, 0, entries, cut);
    if (at < cut)
        left->newest = (uint8_t)at;
    if (cut < count) {
        struct jscope_node *next = index_build(index, 0, entries + cut, count - cut);
        if (at >= cut)
            next->newest = (uint8_t)(at - cut);
        /* The gap between the two goes to the side of the new entry, where more will come. */
        right = (struct index_entry){at < cut ? entries[cut].key : entries[cut - 1].key + 1, next};
    }
    index_replace(index, 0, left, right);
}

void jscope_index_insert(struct jscope_index *index, struct jscope_record *record)
{
    struct index_entry entry = {record->start, record};
    struct jscope_node *leaf = index_seek(index, entry.key);
    if (!leaf) {
        index_set_root(index, index_build(index, 0, &entry, 1));
        return;
    }
    uint32_t rank = index_leaf_rank(leaf, entry.key);
    uint32_t slot = rank > 0 && !index_item(leaf, rank - 1) ? rank - 1 : rank;
    if (slot == INDEX_FANOUT || index_item(leaf, slot)) {
        if (slot < INDEX_FANOUT || leaf->filled < INDEX_FANOUT || !index_append_leaf(index, entry))
            index_rebuild_leaf(index, rank, entry);
        return;
    }
    jscope_word_set(&leaf->slots[slot].key, entry.key);
    index_set_item(leaf, slot, record);
    leaf->newest = (uint8_t)slot;
    leaf->filled++;
}

/* Empties a slot of the path's node at `level`, and takes away the nodes that become needless. */
static void index_empty_slot(struct jscope_index *index, uint32_t level, uint32_t slot)
{
    struct jscope_node *node = index->path[level];
    if (level > 0 && slot == 0 && node->filled > 1) {
        slot = index_after(node, 0);
        index_set_item(node, 0, index_item(node, slot));
    }
    index_set_item(node, slot, NULL);
    node->filled--;
    if (node->filled == 0 && level < index->height) {
        index_unlink(index, node);
        index_empty_slot(index, level + 1, index->turns[level + 1]);
    }
    if (node != index_root(index))
        return;
    while (node && node->filled <= (node->height ? 1 : 0)) {
        index_unlink(index, node);
        node = index_item(node, 0);
        index_set_root(index, node);
    }
}

/* Joins two leaves of the path's lowest inner node if they are sparse, and memory allows. */
static bool index_merge(struct jscope_index *index, uint32_t first, uint32_t second)
{
    struct jscope_node *parent = index->path[1];
    if (first == INDEX_FANOUT || second == INDEX_FANOUT)
        return false;
    struct jscope_node *left = index_item(parent, first), *right = index_item(parent, second);
    if (left->filled + right->filled > INDEX_MERGED_MAX ||
        !jscope_index_preallocate(index, jscope_index_worst_need(index) + 1))
        return false;
    struct index_entry entries[INDEX_FANOUT];
    uint32_t count = index_gather(left, 0, INDEX_FANOUT, entries);
    count += index_gather(right, 0, INDEX_FANOUT, entries + count);
    index_set_item(parent, first, index_build(index, 0, entries, count));
    index_unlink(index, left);
    index_unlink(index, right);
    index_empty_slot(index, 1, second);
    return true;
}

void jscope_index_remove(struct jscope_index *index, const struct jscope_record *record)
{
    struct jscope_node *leaf = index_seek(index, record->start);
    index_empty_slot(index, 0, index_before(leaf, index_rank(leaf, record->start)));
    if (leaf->filled == 0 || leaf->filled > INDEX_FANOUT / 2 || index->height == 0)
        return;
    uint32_t turn = index->turns[1];
    if (!index_merge(index, index_before(index->path[1], turn), turn))
        index_merge(index, turn, index_after(index->path[1], turn));
}

void jscope_index_reclaim(struct jscope_index *index)
{
    for (struct jscope_node *node = index->unlinked[1], *next; node; node = next) {
        next = node->link;
        jscope_pool_give(index->pool, node->handle);
        index->unlinked_count--;
    }
    index->unlinked[1] = index->unlinked[0];
    index->unlinked[0] = NULL;
}

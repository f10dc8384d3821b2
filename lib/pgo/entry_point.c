#include "pgo/entry_point.h"

#include <errno.h>

void jscope_entry_points_init(struct jscope_entry_points *entries, const struct jscope_heap *heap)
{
    entries->by_address.heap = entries->by_code.heap = heap;
    entries->by_address.shared = true;
}

void jscope_entry_points_free(struct jscope_entry_points *entries)
{
    jscope_map_free(&entries->by_address);
    jscope_map_free(&entries->by_code);
}

const struct jscope_entry_point *jscope_entry_points_peek(const struct jscope_entry_points *entries,
                                                          uint64_t address)
{
    const struct jscope_entry_point *entry = jscope_map_peek(&entries->by_address, address);
    return entry && entry->address == address ? entry : NULL;
}

/* In a move of many records, another entry may have come to this address already. */
static void entry_forget_address(struct jscope_entry_points *entries,
                                 const struct jscope_entry_point *entry)
{
    if (jscope_map_get(&entries->by_address, entry->address) == entry)
        jscope_map_remove(&entries->by_address, entry->address);
}

static void entry_bury(struct jscope_entry_points *entries, struct jscope_entry_point *entry)
{
    entry_forget_address(entries, entry);
    entry->address = JSCOPE_ENTRY_DEAD;
    entry->next = entry->list->dead;
    entry->list->dead = entry;
}

static void entry_unbind(struct jscope_entry_points *entries, struct jscope_entry_point *entry)
{
    if (entry->next)
        entry->next->previous = entry->previous;
    if (entry->previous)
        entry->previous->next = entry->next;
    else if (entry->next)
        jscope_map_put(&entries->by_code, entry->code, entry->next);
    else
        jscope_map_remove(&entries->by_code, entry->code);
    entry_bury(entries, entry);
}

int jscope_entry_points_bind(struct jscope_entry_points *entries, struct jitscope_profile *profile,
                             struct jscope_entry_list *list, uint64_t code, uint64_t address)
{
    if (jscope_map_reserve(&entries->by_address) != 0 || jscope_map_reserve(&entries->by_code) != 0)
        return -ENOMEM;
    struct jscope_entry_point *earlier = jscope_map_get(&entries->by_address, address);
    if (earlier && earlier->profile == profile) {
        earlier->order = ++entries->bindings;
        return 0;
    }
    struct jscope_entry_point *entry = list->dead;
    if (entry) {
        list->dead = entry->next;
    } else {
        entry = jscope_alloc_zeroed(entries->by_code.heap, sizeof *entry);
        if (!entry)
            return -ENOMEM;
        entry->profile = profile;
        entry->list = list;
        entry->sibling = list->all;
        list->all = entry;
    }
    if (earlier)
        entry_unbind(entries, earlier);
    entry->code = code;
    entry->order = ++entries->bindings;
    entry->next = jscope_map_get(&entries->by_code, code);
    entry->previous = NULL;
    if (entry->next)
        entry->next->previous = entry;
    entry->address = address;
    jscope_map_put(&entries->by_code, code, entry);
    jscope_map_put(&entries->by_address, address, entry);
    return 0;
}

void jscope_entry_points_move(struct jscope_entry_points *entries,
                              const struct jitscope_record *from, const struct jitscope_record *to)
{
    struct jscope_entry_point *first = jscope_map_get(&entries->by_code, from->id);
    if (!first)
        return;
    /* Each key that comes takes the space of one that has gone, so this cannot fail. */
    jscope_map_remove(&entries->by_code, from->id);
    jscope_map_put(&entries->by_code, to->id, first);
    for (struct jscope_entry_point *entry = first; entry; entry = entry->next) {
        entry_forget_address(entries, entry);
        entry->code = to->id;
        entry->address = entry->address - from->start + to->start;
        jscope_map_put(&entries->by_address, entry->address, entry);
    }
}

void jscope_entry_points_remove(struct jscope_entry_points *entries, uint64_t code)
{
    struct jscope_entry_point *entry = jscope_map_get(&entries->by_code, code);
    if (entry)
        jscope_map_remove(&entries->by_code, code);
    for (struct jscope_entry_point *next; entry; entry = next) {
        next = entry->next;
        entry_bury(entries, entry);
    }
}

uint64_t jscope_entry_list_latest(const struct jscope_entry_list *list)
{
    const struct jscope_entry_point *latest = NULL;
    for (const struct jscope_entry_point *entry = list->all; entry; entry = entry->sibling)
        if (entry->address != JSCOPE_ENTRY_DEAD && (!latest || entry->order > latest->order))
            latest = entry;
    return latest ? latest->address : 0;
}

void jscope_entry_list_free(struct jscope_entry_list *list, const struct jscope_heap *heap)
{
    for (struct jscope_entry_point *entry = list->all, *next; entry; entry = next) {
        next = entry->sibling;
        jscope_free(heap, entry, sizeof *entry);
    }
}

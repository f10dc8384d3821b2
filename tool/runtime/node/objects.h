/* What is known of V8's objects, by their addresses. */
#ifndef TOOL_RUNTIME_NODE_OBJECTS_H
#define TOOL_RUNTIME_NODE_OBJECTS_H

#include "base/number_map.h"

/* Empty when all but `release` is zero. */
struct v8_objects {
    void (*release)(void *item);
    struct number_map items;
};

static inline void *v8_objects_find(const struct v8_objects *objects, uint64_t address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (void *)(uintptr_t)number_map_get(&objects->items, address);
}

static inline size_t v8_objects_count(const struct v8_objects *objects)
{
    return objects->items.items.count;
}

/* Releases what was at the address before. */
static inline void v8_objects_add(struct v8_objects *objects, uint64_t address, void *item)
{
    void *old = v8_objects_find(objects, address);
    number_map_set(&objects->items, address, (uintptr_t)item);
    if (old)
        objects->release(old);
}

static inline void v8_objects_clear(struct v8_objects *objects)
{
    for (size_t i = 0; i < v8_objects_count(objects); i++)
        objects->release(v8_objects_find(objects, objects->items.items.items[i].key));
    number_map_free(&objects->items);
}

#endif

/* Items that each cover a range of addresses. A new item replaces those that it overlaps. */
#ifndef TOOL_BASE_RANGE_MAP_H
#define TOOL_BASE_RANGE_MAP_H

#include <stddef.h>
#include <stdint.h>

/* The first member of an item. It is not empty. */
struct range {
    uint64_t start, end;
};

enum {
    RANGE_MAP_RECENT = 1024
};

/* Empty when all but `release` is zero. */
struct range_map {
    void (*release)(void *item); /* frees an item that leaves the map */
    void *tree;
    size_t count;
    struct range **recent; /* by a hash of the address; stacks repeat the same few */
};

void range_map_add(struct range_map *map, struct range *item);

/* The item that covers an address, or NULL. */
void *range_map_find(const struct range_map *map, uint64_t address);

/* Any item that overlaps the range, or NULL. */
void *range_map_find_overlap(const struct range_map *map, struct range range);

/* Releases every item that overlaps the range. */
void range_map_remove(struct range_map *map, struct range range);

/* Releases all, and leaves the map usable. */
void range_map_clear(struct range_map *map);

#endif

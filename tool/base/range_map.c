#include "base/range_map.h"

#include <search.h>

/* Ranges that overlap are equal, so a search finds any item that touches the key. */
static int compare(const void *left, const void *right)
{
    const struct range *a = left, *b = right;
    return a->end <= b->start ? -1 : b->end <= a->start;
}

static struct range *find(const struct range_map *map, struct range range)
{
    struct range **node = tfind(&range, &map->tree, compare);
    return node ? *node : NULL;
}

void range_map_remove(struct range_map *map, struct range range)
{
    for (struct range *item; (item = find(map, range)); map->count--) {
        tdelete(item, &map->tree, compare);
        map->release(item);
    }
}

void range_map_add(struct range_map *map, struct range *item)
{
    range_map_remove(map, *item);
    map->count += tsearch(item, &map->tree, compare) != NULL;
}

void *range_map_find(const struct range_map *map, uint64_t address)
{
    return find(map, (struct range){address, address + 1});
}

void *range_map_find_overlap(const struct range_map *map, struct range range)
{
    return find(map, range);
}

void range_map_clear(struct range_map *map)
{
    tdestroy(map->tree, map->release);
    map->tree = NULL;
    map->count = 0;
}

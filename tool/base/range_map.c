#include "base/range_map.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/index.h"
#include "base/memory.h"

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
        memset(map->recent, 0, RANGE_MAP_RECENT * sizeof *map->recent);
        tdelete(item, &map->tree, compare);
        map->release(item);
    }
}

void range_map_add(struct range_map *map, struct range *item)
{
    if (!map->recent)
        map->recent = xcalloc(RANGE_MAP_RECENT, sizeof *map->recent);
    range_map_remove(map, *item);
    map->count += tsearch(item, &map->tree, compare) != NULL;
}

void *range_map_find(const struct range_map *map, uint64_t address)
{
    if (!map->recent)
        return NULL;
    struct range **recent = &map->recent[hash_word(0, address) % RANGE_MAP_RECENT];
    if (!*recent || address < (*recent)->start || address >= (*recent)->end)
        *recent = find(map, (struct range){address, address + 1});
    return *recent;
}

void *range_map_find_overlap(const struct range_map *map, struct range range)
{
    return find(map, range);
}

void range_map_clear(struct range_map *map)
{
    tdestroy(map->tree, map->release);
    free(map->recent);
    *map = (struct range_map){.release = map->release};
}

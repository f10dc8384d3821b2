#include "base/number_map.h"

#include <stdlib.h>

static struct number_pair *find(const struct number_map *map, uint64_t key)
{
    struct index_probe probe = index_probe(&map->index, hash_word(0, key));
    for (uint32_t id = 0; index_next(&probe, &id);)
        if (map->items.items[id].key == key)
            return &map->items.items[id];
    return NULL;
}

uint64_t number_map_get(const struct number_map *map, uint64_t key)
{
    const struct number_pair *pair = map->items.count ? find(map, key) : NULL;
    return pair ? pair->value : 0;
}

uint64_t number_map_set(struct number_map *map, uint64_t key, uint64_t value)
{
    struct number_pair *pair = find(map, key);
    uint64_t before = pair ? pair->value : 0;
    if (!pair) {
        index_add(&map->index, hash_word(0, key), (uint32_t)map->items.count);
        pair = vec_push(&map->items);
    }
    *pair = (struct number_pair){key, value};
    return before;
}

void number_map_free(struct number_map *map)
{
    free(map->items.items);
    index_free(&map->index);
    *map = (struct number_map){0};
}

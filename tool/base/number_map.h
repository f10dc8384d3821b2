/* A map from 64-bit numbers to 64-bit numbers, in which every key starts with the value 0. */
#ifndef TOOL_BASE_NUMBER_MAP_H
#define TOOL_BASE_NUMBER_MAP_H

#include "base/index.h"
#include "base/memory.h"

struct number_pair {
    uint64_t key, value;
};

/* Zero is empty. */
struct number_map {
    VEC(struct number_pair) items;
    struct index index;
};

uint64_t number_map_get(const struct number_map *map, uint64_t key);

/* Gives the value that the key had before. */
uint64_t number_map_set(struct number_map *map, uint64_t key, uint64_t value);

void number_map_free(struct number_map *map);

#endif

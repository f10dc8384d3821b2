/* Sorts numbered 64-bit keys: by key, and equal ones by number. */
#ifndef TOOL_MODEL_CODE_SORT_H
#define TOOL_MODEL_CODE_SORT_H

#include <stddef.h>
#include <stdint.h>

struct code_key {
    uint64_t key;
    size_t number;
};

void code_sort(struct code_key *keys, size_t count);

#endif

/* A stable sort of numbered 64-bit keys, in linear time. */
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

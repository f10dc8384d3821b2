/* A fast 64-bit hash for tables and checksums. Its values must never change: readers in other
 * processes use it to check what they have read. */
#ifndef JSCOPE_BASE_HASH_H
#define JSCOPE_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

static inline uint64_t jscope_hash_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
    return hash ^ hash >> 29;
}

uint64_t jscope_hash(uint64_t seed, const void *data, size_t size);

#endif

#include "base/hash.h"

#include <string.h>

static uint64_t hash_load(const unsigned char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

uint64_t jscope_hash(uint64_t seed, const void *data, size_t size)
{
    const unsigned char *bytes = data;
    uint64_t a = seed, b = size, c = 1, d = 2; /* four lanes, whose multiplications overlap */
    for (; size >= 32; size -= 32, bytes += 32) {
        a = jscope_hash_word(a, hash_load(bytes));
        b = jscope_hash_word(b, hash_load(bytes + 8));
        c = jscope_hash_word(c, hash_load(bytes + 16));
        d = jscope_hash_word(d, hash_load(bytes + 24));
    }
    for (; size >= 8; size -= 8, bytes += 8)
        a = jscope_hash_word(a, hash_load(bytes));
    uint64_t tail = 0;
    while (size > 0)
        tail = tail << 8 | bytes[--size];
    b = jscope_hash_word(jscope_hash_word(b, tail), jscope_hash_word(jscope_hash_word(0, c), d));
    return jscope_hash_word(jscope_hash_word(a, 0), b);
}

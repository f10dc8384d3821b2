#include "model/code_sort.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

enum {
    DIGIT_BITS = 11,
    DIGITS = 1 << DIGIT_BITS,
    FEW_KEYS = 64 /* are sorted sooner than the digits of one pass are counted */
};

static void sort_by_insertion(struct code_key *keys, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct code_key key = keys[i];
        size_t at = i;
        for (; at > 0 && keys[at - 1].key > key.key; at--)
            keys[at] = keys[at - 1];
        keys[at] = key;
    }
}

static void sort_by_digit(const struct code_key *from, struct code_key *to, size_t count,
                          unsigned shift)
{
    size_t places[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        places[(from[i].key >> shift) % DIGITS]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        size_t here = places[digit];
        places[digit] = total;
        total += here;
    }
    for (size_t i = 0; i < count; i++)
        to[places[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void code_sort(struct code_key *keys, size_t count)
{
    if (count <= FEW_KEYS) {
        sort_by_insertion(keys, count);
        return;
    }
    bool sorted = true;
    uint64_t varying = 0;
    for (size_t i = 1; i < count; i++) {
        sorted &= keys[i - 1].key <= keys[i].key;
        varying |= keys[i - 1].key ^ keys[i].key;
    }
    if (sorted)
        return;

    struct code_key *scratch = xreallocarray(NULL, count, sizeof *keys);
    struct code_key *from = keys, *to = scratch;
    while (varying) { /* bits that all keys share need no pass */
        unsigned shift = (unsigned)__builtin_ctzll(varying);
        sort_by_digit(from, to, count, shift);
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
        struct code_key *filled = to;
        to = from;
        from = filled;
    }
    if (from != keys)
        memcpy(keys, from, count * sizeof *keys);
    free(scratch);
}

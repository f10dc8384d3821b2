#include "base/interner.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_SIZE = 64 << 10
};

static const char *keep(struct interner *interner, const char *text, size_t length)
{
    if (length >= interner->spare_size) {
        interner->spare_size = length < BLOCK_SIZE ? BLOCK_SIZE : length + 1;
        interner->spare = xmalloc(interner->spare_size);
        *vec_push(&interner->blocks) = interner->spare;
    }
    char *copy = memcpy(interner->spare, text, length);
    copy[length] = '\0';
    interner->spare += length + 1;
    interner->spare_size -= length + 1;
    return copy;
}

uint32_t intern_id(struct interner *interner, const char *text, size_t length)
{
    length = strnlen(text, length);
    uint64_t hash = hash_bytes(0, text, length);
    struct index_probe probe = index_probe(&interner->index, hash);
    uint32_t id = 0;
    while (index_next(&probe, &id)) {
        const char *known = interner->texts.items[id];
        if (strncmp(known, text, length) == 0 && known[length] == '\0')
            return id;
    }
    id = (uint32_t)interner->texts.count;
    const char *copy = keep(interner, text, length);
    *vec_push(&interner->texts) = copy;
    index_add(&interner->index, hash, id);
    return id;
}

const char *intern_n(struct interner *interner, const char *text, size_t length)
{
    uint32_t id = intern_id(interner, text, length);
    return interner->texts.items[id];
}

const char *intern(struct interner *interner, const char *text)
{
    return intern_n(interner, text, strlen(text));
}

const char *intern_take(struct interner *interner, char *text)
{
    const char *kept = intern(interner, text);
    free(text);
    return kept;
}

void interner_free(struct interner *interner)
{
    for (size_t i = 0; i < interner->blocks.count; i++)
        free(interner->blocks.items[i]);
    free(interner->blocks.items);
    free(interner->texts.items);
    index_free(&interner->index);
    *interner = (struct interner){0};
}

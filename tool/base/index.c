#include "base/index.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"

static void place(struct index *index, struct index_slot slot)
{
    size_t at = slot.hash & index->mask;
    while (index->slots[at].id_plus_one)
        at = (at + 1) & index->mask;
    index->slots[at] = slot;
}

static void grow(struct index *index)
{
    struct index_slot *old = index->slots;
    size_t old_size = old ? index->mask + 1 : 0, size = old ? old_size * 2 : 16;
    /* Not calloc: its fresh pages would fault twice, when probed and again when written. */
    index->slots = xreallocarray(NULL, size, sizeof *index->slots);
    memset(index->slots, 0, size * sizeof *index->slots);
    index->mask = size - 1;
    for (size_t i = 0; i < old_size; i++)
        if (old[i].id_plus_one)
            place(index, old[i]);
    free(old);
}

void index_add(struct index *index, uint64_t hash, uint32_t id)
{
    if (index->count >= index->mask / 4 * 3)
        grow(index);
    place(index, (struct index_slot){(uint32_t)hash, id + 1});
    index->count++;
}

void index_free(struct index *index)
{
    free(index->slots);
    *index = (struct index){0};
}

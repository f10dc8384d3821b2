/* The address table, through which every call goes, so that code can move or be evicted. */
#include <stdlib.h>

#include "vm.h"

static uint8_t *empty_leaf[LEAF_SIZE];

void table_start(struct address_table *table)
{
    for (int i = 0; i < MAX_FUNCTIONS / LEAF_SIZE; i++)
        table->leaves[i] = empty_leaf;
    table->total_bytes = sizeof table->leaves;
}

void table_stop(struct address_table *table)
{
    for (int i = 0; i < MAX_FUNCTIONS / LEAF_SIZE; i++)
        if (table->leaves[i] != empty_leaf)
            free(table->leaves[i]);
}

uint8_t *table_get(const struct address_table *table, int function)
{
    return table->leaves[function / LEAF_SIZE][function % LEAF_SIZE];
}

void table_set(struct address_table *table, int function, uint8_t *code)
{
    uint8_t ***leaf = &table->leaves[function / LEAF_SIZE];
    if (*leaf == empty_leaf) {
        *leaf = allocate(1, sizeof empty_leaf);
        table->leaf_bytes += (int64_t)sizeof empty_leaf;
        table->total_bytes += (int64_t)sizeof empty_leaf;
    }
    (*leaf)[function % LEAF_SIZE] = code;
}

/* The executable mappings of an address space. A new mapping replaces whatever it overlaps. */
#ifndef TOOL_MODEL_MAPPINGS_H
#define TOOL_MODEL_MAPPINGS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define MAPPING_ANONYMOUS UINT32_MAX

struct mapping {
    uint64_t start, end;
    uint64_t offset; /* of `start` in the file */
    uint32_t file;   /* the caller's own number, or MAPPING_ANONYMOUS */
};

struct mapping_node {
    struct mapping mapping;
    uint32_t left, right, owner;
};

/* Holds the nodes of all address spaces, which share them after a fork. Zero is empty. */
struct mapping_pool {
    VEC(struct mapping_node) nodes;
    uint32_t owners;
};

/* Zero is empty. */
struct mappings {
    uint32_t root, owner;
};

void mappings_add(struct mapping_pool *pool, struct mappings *space, struct mapping mapping);

/* The lowest mapping that ends above `address`, or NULL. It lasts until the pool next changes. */
const struct mapping *mappings_next(const struct mapping_pool *pool, struct mappings space,
                                    uint64_t address);

/* The same, if it covers the address. */
const struct mapping *mappings_find(const struct mapping_pool *pool, struct mappings space,
                                    uint64_t address);

/* A copy, in constant time. */
struct mappings mappings_fork(struct mappings *parent);

/* Whether the kernel's name for a mapping means memory that no file on disk explains. */
bool mapping_name_is_anonymous(const char *name);

#endif

/* The symbol table of PGO data: its names, and the shape of each function. As in LLVM, a function
 * is identified by its name together with a hash that the JIT chooses. */
#ifndef JSCOPE_PGO_SYMTAB_H
#define JSCOPE_PGO_SYMTAB_H

#include "base/buf.h"
#include "base/map.h"
#include "base/reason.h"
#include "jitscope.h"

#define JSCOPE_SITE_KINDS 2 /* LLVM numbers them as enum jitscope_site_kind does */

/* What LLVM calls a target that is no function of the profile. */
#define JSCOPE_UNKNOWN_CALLEE "** External Symbol **"

/* Every format writes the same escaped `text`, so that their files can be merged. */
struct jscope_name {
    uint64_t ref;                /* jscope_md5_ref of `text` */
    struct jscope_shape *latest; /* NULL for a name that is only a call target */
    struct jscope_name *next;
    const char *plain; /* as the JIT gave it */
    size_t length;
    char text[];
};

/* What identifies a function, and how many counters and sites it has. It is the first member of the
 * struct that holds the function's counts. Call sites are numbered before value sites. */
struct jscope_shape {
    struct jscope_name *name;
    uint64_t hash;
    uint32_t counter_count;
    uint32_t sites[JSCOPE_SITE_KINDS];
    /* Set by jscope_symtab_add. */
    uint64_t ref; /* the name's, where writers find it without a cache miss */
    struct jscope_shape *next_alike;
};

struct jscope_symtab {
    const struct jscope_heap *heap;
    struct jscope_shape **shapes; /* in the order of their adding */
    size_t count, capacity;
    uint64_t counter_total, name_total; /* over all the shapes; names are in bytes */
    struct jscope_name *names;
    struct jscope_map by_ref, by_identity;
    struct jscope_buf scratch;
};

void jscope_symtab_init(struct jscope_symtab *symtab, const struct jscope_heap *heap);

/* It does not free the shapes. */
void jscope_symtab_free(struct jscope_symtab *symtab);

/* These find or add a name, which is not empty. NULL if memory is short. */
struct jscope_name *jscope_symtab_name(struct jscope_symtab *symtab, const char *plain);
struct jscope_name *jscope_symtab_read_name(struct jscope_symtab *symtab, const char *text,
                                            size_t length);
struct jscope_name *jscope_symtab_copy_name(struct jscope_symtab *symtab,
                                            const struct jscope_name *name);

static inline struct jscope_name *jscope_symtab_find_name(const struct jscope_symtab *symtab,
                                                          uint64_t ref)
{
    return jscope_map_get(&symtab->by_ref, ref);
}

/* Finds the shape with the name and hash of `like`, which may be from another table; or NULL. */
struct jscope_shape *jscope_symtab_find(const struct jscope_symtab *symtab,
                                        const struct jscope_shape *like);
int jscope_symtab_add(struct jscope_symtab *symtab, struct jscope_shape *shape);

static inline uint32_t jscope_shape_sites(const struct jscope_shape *shape)
{
    return shape->sites[JITSCOPE_SITE_CALL] + shape->sites[JITSCOPE_SITE_VALUE];
}

static inline bool jscope_shape_fits(const struct jscope_shape *a, const struct jscope_shape *b)
{
    return a->counter_count == b->counter_count && memcmp(a->sites, b->sites, sizeof a->sites) == 0;
}

/* Explains why two shapes do not fit, and gives -EEXIST. */
int jscope_shape_mismatch(const struct jscope_shape *a, const struct jscope_shape *b,
                          struct jscope_reason *reason);

/* A value and how often it came. A call target is the `ref` of its name, or 0 if it has none. */
struct jscope_value_count {
    uint64_t value, count;
};

/* Adds to a list that has the most frequent first, and gives its new length. A full one loses its
 * rarest value. */
uint32_t jscope_value_count_add(struct jscope_value_count *list, uint32_t length, uint32_t capacity,
                                struct jscope_value_count seen);

static inline uint64_t jscope_count_add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t jscope_count_subtract(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

/* How encoders get at counts, whether these are live or were read from a file. */
struct jscope_counts {
    const struct jscope_symtab *symtab;
    void (*counters)(const struct jscope_shape *shape, uint32_t first, uint32_t count,
                     uint64_t *counters);
    /* Fills up to JITSCOPE_MAX_SITE_VALUES of a list, and gives its length. */
    uint32_t (*values)(const struct jscope_shape *shape, uint32_t site,
                       struct jscope_value_count *list);
    /* Hints that a function's counters or values will be asked for soon. They may be NULL. */
    void (*prefetch_counters)(const struct jscope_shape *shape);
    void (*prefetch_values)(const struct jscope_shape *shape);
};

#endif

/* A scope's PGO state: the counters and sites of each function, and what was loaded from files.
 * Every function needs the scope's lock. */
#ifndef JSCOPE_PGO_STATE_H
#define JSCOPE_PGO_STATE_H

#include "core/scope.h"
#include "pgo/count_table.h"
#include "pgo/covmap.h"
#include "pgo/site.h"

/* The host's own arrays of counters for one function. */
struct jscope_host_counters {
    struct jscope_buf arrays; /* of uint64_t * */
    struct jscope_map places; /* from an array to its index there, plus 1 */
    uint64_t retired[];       /* the sums of the arrays that it has retired */
};

/* One function. Each of its counts is the sum of `counters` and of the host's arrays. Two more
 * things follow `counters` in memory: the counts at the time when this process was forked, and the
 * sites. */
struct jitscope_profile {
    struct jscope_shape shape;
    struct jscope_host_counters *host;
    bool inherited; /* whether any count was above 0 at the fork */
    uint32_t site_values;
    struct jitscope *scope;
    struct jscope_entry_list entries;
    struct jscope_covmap *covmap;
    uint64_t counters[];
};

/* What this process has added to a shared file so far. */
struct jscope_merged {
    struct jscope_merged *next;
    char *path;
    uint64_t restarts; /* `table` is out of date unless jscope_pgo has the same number */
    struct jscope_count_table table;
};

struct jscope_pgo {
    struct jscope_symtab symtab; /* of jitscope_profile */
    struct jscope_entry_points entries;
    struct jscope_count_table loaded;
    struct jscope_merged *merged;
    uint64_t restarts; /* how often the counts for files went back to 0, by a reset or a fork */
};

/* Gives scope->pgo, and makes it on first use. NULL if memory is short. */
struct jscope_pgo *jscope_pgo_of(struct jitscope *scope);

/* The bytes to allocate for a profile, and for its `host`. */
size_t jscope_profile_size(const struct jscope_shape *shape, uint32_t site_values);
size_t jscope_host_counters_size(const struct jitscope_profile *profile);
void jscope_profile_free(const struct jscope_heap *heap, struct jitscope_profile *profile);

static inline struct jitscope_profile *jscope_profile_of(const struct jscope_shape *shape)
{
    return (struct jitscope_profile *)shape;
}

static inline uint64_t *jscope_profile_inherited(const struct jitscope_profile *profile)
{
    return (uint64_t *)profile->counters + profile->shape.counter_count;
}

static inline struct jitscope_site *jscope_profile_site(const struct jitscope_profile *profile,
                                                        uint32_t index)
{
    char *sites = (char *)(jscope_profile_inherited(profile) + profile->shape.counter_count);
    return (struct jitscope_site *)(sites + index * jscope_site_size(profile->site_values));
}

/* Generated code may be adding to it. */
static inline uint64_t jscope_count_peek(const uint64_t *counter)
{
    return atomic_load_explicit((_Atomic uint64_t *)counter, memory_order_relaxed);
}

/* Counts since the last reset, the inherited ones included, and none of those loaded. */
void jscope_profile_sum(const struct jitscope_profile *profile, uint32_t first, uint32_t count,
                        uint64_t *sums);

#endif

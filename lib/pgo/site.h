/* Sites, at which generated code counts the values or call targets that it sees. Recording takes no
 * lock. */
#ifndef JSCOPE_PGO_SITE_H
#define JSCOPE_PGO_SITE_H

#include "pgo/entry_point.h"
#include "pgo/symtab.h"

struct jscope_site_slot {
    _Alignas(8) _Atomic uint64_t
        key; /* the value, or at a call site the address of a jscope_entry_point */
    _Alignas(8) _Atomic uint64_t count; /* of this key and of those that had the slot before */
    _Alignas(8) _Atomic uint64_t floor; /* the count when this key came */
    uint64_t inherited;                 /* the count when this process was forked */
};

struct jitscope_site {
    bool is_call, is_atomic;
    uint32_t capacity;
    uint32_t index; /* among all the sites of its profile */
    struct jitscope_profile *profile;
    const struct jscope_entry_points *entries;
    struct jscope_site_slot slots[];
};

static inline size_t jscope_site_size(uint32_t capacity)
{
    return sizeof(struct jitscope_site) + capacity * sizeof(struct jscope_site_slot);
}

/* These need the scope's lock. Clearing also prepares a new site. */
void jscope_site_clear(struct jitscope_site *site);
void jscope_site_inherit(struct jitscope_site *site);

/* Slots come into use in order. */
bool jscope_site_uses(const struct jitscope_site *site, uint32_t slot);

/* One slot's value and count. At a call site the value is the address of the callee's profile, or
 * 0. `own` leaves out what was inherited. */
struct jscope_value_count jscope_site_value(const struct jitscope_site *site, uint32_t slot,
                                            bool own);
uint64_t jscope_site_total(const struct jitscope_site *site);

#endif

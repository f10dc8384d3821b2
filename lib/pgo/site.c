/* This is the Space-Saving algorithm of Metwally, Agrawal and El Abbadi: a new value takes over the
 * slot with the least count, count and all. That keeps every value whose share is above 1 in
 * `capacity`, whenever it comes. What is reported is the count since the takeover, which is never
 * too high. Races may put one value in two slots, and readers add those up. */
#include "pgo/site.h"

#include "os/parts.h"

/* An empty slot of a value site. The value itself can be recorded, but is never reported. */
#define SITE_NO_VALUE UINT64_C(0x9b5e3c1fd2a74681)

/* Keys of call sites that match no address. */
static const struct jscope_entry_point site_no_entry = {.address = JSCOPE_ENTRY_DEAD};
static const struct jscope_entry_point site_unbound_entry = {.address = JSCOPE_ENTRY_DEAD};

static inline uint64_t site_load(const _Atomic uint64_t *word)
{
    return atomic_load_explicit((_Atomic uint64_t *)word, memory_order_acquire);
}

static inline void site_store(_Atomic uint64_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_release);
}

static inline const struct jscope_entry_point *site_entry(uint64_t key)
{
    return (const struct jscope_entry_point *)(uintptr_t)key;
}

static uint64_t site_empty_key(const struct jitscope_site *site)
{
    return site->is_call ? (uintptr_t)&site_no_entry : SITE_NO_VALUE;
}

static inline void site_count(const struct jitscope_site *site, struct jscope_site_slot *slot)
{
    /* An atomic add costs several times all the rest. */
    if (!site->is_atomic) {
        uint64_t count = atomic_load_explicit(&slot->count, memory_order_relaxed);
        atomic_store_explicit(&slot->count, count + 1, memory_order_relaxed);
    } else {
        atomic_fetch_add_explicit(&slot->count, 1, memory_order_relaxed);
    }
}

/* Counts a key that was in no slot a moment ago. */
static void site_admit(struct jitscope_site *site, uint64_t key)
{
    struct jscope_site_slot *rarest = site->slots;
    uint64_t least = UINT64_MAX, empty = site_empty_key(site);
    for (struct jscope_site_slot *slot = rarest; slot < site->slots + site->capacity; slot++) {
        uint64_t count = site_load(&slot->count), held = site_load(&slot->key);
        if (held == empty && atomic_compare_exchange_strong(&slot->key, &held, key)) {
            site_store(&slot->floor, count);
            held = key;
        }
        if (held == key) {
            site_count(site, slot);
            return;
        }
        rarest = count < least ? slot : rarest;
        least = count < least ? count : least;
    }
    site_store(&rarest->floor, site_load(&rarest->count));
    site_store(&rarest->key, key);
    site_count(site, rarest);
}

static void site_admit_call(struct jitscope_site *site, uint64_t address)
{
    const struct jscope_entry_point *entry = jscope_entry_points_peek(site->entries, address);
    site_admit(site, (uintptr_t)(entry ? entry : &site_unbound_entry));
}

void jitscope_site_record(struct jitscope_site *site, uint64_t value)
{
    if (!JITSCOPE_WITH_PGO || !site)
        return;
    struct jscope_site_slot *slot = site->slots;
    if (site->is_call) {
        for (uint32_t left = site->capacity;
             site_load(&site_entry(site_load(&slot->key))->address) != value; slot++) {
            if (--left == 0) {
                site_admit_call(site, value);
                return;
            }
        }
    } else {
        for (uint32_t left = site->capacity; site_load(&slot->key) != value; slot++) {
            if (--left == 0) {
                site_admit(site, value);
                return;
            }
        }
    }
    site_count(site, slot);
}

void jscope_site_clear(struct jitscope_site *site)
{
    for (uint32_t i = 0; i < site->capacity; i++) {
        struct jscope_site_slot *slot = &site->slots[i];
        site_store(&slot->count, 0);
        site_store(&slot->floor, 0);
        site_store(&slot->key, site_empty_key(site));
        slot->inherited = 0;
    }
}

void jscope_site_inherit(struct jitscope_site *site)
{
    for (uint32_t i = 0; i < site->capacity; i++) {
        struct jscope_site_slot *slot = &site->slots[i];
        if (slot->inherited != slot->count) /* a store would copy the parent's page */
            slot->inherited = slot->count;
    }
}

bool jscope_site_uses(const struct jitscope_site *site, uint32_t index)
{
    return site_load(&site->slots[index].key) != site_empty_key(site);
}

struct jscope_value_count jscope_site_value(const struct jitscope_site *site, uint32_t index,
                                            bool own)
{
    /* In this order, a takeover in between makes the count too low, and never too high. */
    const struct jscope_site_slot *slot = &site->slots[index];
    uint64_t count = site_load(&slot->count);
    uint64_t key = site_load(&slot->key);
    uint64_t floor = site_load(&slot->floor);
    if (key == site_empty_key(site))
        return (struct jscope_value_count){0, 0};
    if (own && slot->inherited > floor)
        floor = slot->inherited;
    return (struct jscope_value_count){site->is_call ? (uintptr_t)site_entry(key)->profile : key,
                                       jscope_count_subtract(count, floor)};
}

uint64_t jscope_site_total(const struct jitscope_site *site)
{
    uint64_t total = 0;
    for (uint32_t i = 0; i < site->capacity; i++)
        total += site_load(&site->slots[i].count);
    return total;
}

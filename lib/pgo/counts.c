#include "pgo/counts.h"

#include <errno.h>

/* While a call site is read, a callee is its profile or, with this bit, a loaded jscope_name. */
#define COUNTS_NAME_ONLY 1u

static void counts_own_counters(const struct jscope_shape *shape, uint32_t first, uint32_t count,
                                uint64_t *counters)
{
    const struct jitscope_profile *profile = jscope_profile_of(shape);
    jscope_profile_sum(profile, first, count, counters);
    const uint64_t *inherited = jscope_profile_inherited(profile) + first;
    for (uint32_t i = 0; profile->inherited && i < count; i++)
        counters[i] = jscope_count_subtract(counters[i], inherited[i]);
}

static uint32_t counts_own_values(const struct jscope_shape *shape, uint32_t index,
                                  struct jscope_value_count *list)
{
    const struct jitscope_site *site = jscope_profile_site(jscope_profile_of(shape), index);
    uint32_t length = 0;
    for (uint32_t i = 0; i < site->capacity && jscope_site_uses(site, i); i++) {
        struct jscope_value_count seen = jscope_site_value(site, i, true);
        if (site->is_call && seen.value)
            seen.value = ((const struct jitscope_profile *)(uintptr_t)seen.value)->shape.ref;
        length = jscope_value_count_add(list, length, JITSCOPE_MAX_SITE_VALUES, seen);
    }
    return length;
}

static void counts_prefetch_counters(const struct jscope_shape *shape)
{
    const struct jitscope_profile *profile = jscope_profile_of(shape);
    JSCOPE_PREFETCH(profile->counters);
    JSCOPE_PREFETCH(profile->counters + shape->counter_count - 1);
}

static void counts_prefetch_values(const struct jscope_shape *shape)
{
    if (jscope_shape_sites(shape) == 0)
        return;
    const struct jitscope_site *site = jscope_profile_site(jscope_profile_of(shape), 0);
    JSCOPE_PREFETCH(site);
    JSCOPE_PREFETCH(site->slots + 1);
    JSCOPE_PREFETCH(site->slots + 2);
}

struct jscope_counts jscope_pgo_counts(const struct jscope_pgo *pgo)
{
    return (struct jscope_counts){&pgo->symtab, counts_own_counters, counts_own_values,
                                  counts_prefetch_counters, counts_prefetch_values};
}

int jitscope_profile_read(struct jitscope_profile *profile, uint64_t *counts, size_t count)
{
    if (!counts && count)
        return -EINVAL;
    for (size_t i = 0; i < count; i++)
        counts[i] = 0;
    if (!JITSCOPE_WITH_PGO || !profile)
        return 0;
    int error = jscope_lock(&profile->scope->lock);
    if (error)
        return error;
    if (count > profile->shape.counter_count)
        count = profile->shape.counter_count;
    jscope_profile_sum(profile, 0, (uint32_t)count, counts);
    const struct jscope_counted_function *loaded =
        jscope_count_table_find(&profile->scope->pgo->loaded, &profile->shape);
    for (size_t i = 0; loaded && i < count; i++)
        counts[i] = jscope_count_add(counts[i], loaded->counters[i]);
    return jscope_unlock(&profile->scope->lock, 0);
}

/* Files name a callee but not its shape, so the latest profile of that name stands for it. */
static uint64_t counts_loaded_callee(const struct jscope_pgo *pgo, uint64_t ref)
{
    const struct jscope_name *name = jscope_symtab_find_name(&pgo->symtab, ref);
    if (name && name->latest)
        return (uintptr_t)name->latest;
    name = jscope_symtab_find_name(&pgo->loaded.symtab, ref);
    return name ? (uintptr_t)name | COUNTS_NAME_ONLY : 0;
}

static struct jitscope_value counts_row(const struct jitscope_site *site,
                                        struct jscope_value_count seen)
{
    struct jitscope_value row = {.count = seen.count};
    if (!site->is_call) {
        row.value = seen.value;
    } else if (seen.value & COUNTS_NAME_ONLY) {
        row.name = ((const struct jscope_name *)(uintptr_t)(seen.value - COUNTS_NAME_ONLY))->plain;
    } else if (seen.value) {
        row.profile = (struct jitscope_profile *)(uintptr_t)seen.value;
        row.name = row.profile->shape.name->plain;
        row.value = jscope_entry_list_latest(&row.profile->entries);
    }
    return row;
}

/* Gives the site's total. */
static uint64_t counts_read_site(const struct jitscope_site *site, struct jitscope_value *values,
                                 size_t count)
{
    const struct jscope_pgo *pgo = site->profile->scope->pgo;
    struct jscope_value_count list[2 * JITSCOPE_MAX_SITE_VALUES];
    const uint32_t capacity = sizeof list / sizeof *list;
    uint32_t length = 0;
    for (uint32_t i = 0; i < site->capacity; i++)
        length = jscope_value_count_add(list, length, capacity, jscope_site_value(site, i, false));
    uint64_t total = jscope_site_total(site);

    const struct jscope_counted_function *loaded =
        jscope_count_table_find(&pgo->loaded, &site->profile->shape);
    for (uint32_t i = 0; loaded && i < loaded->sites[site->index].length; i++) {
        struct jscope_value_count seen = loaded->sites[site->index].list[i];
        if (site->is_call)
            seen.value = counts_loaded_callee(pgo, seen.value);
        length = jscope_value_count_add(list, length, capacity, seen);
        total = jscope_count_add(total, seen.count);
    }
    for (size_t i = 0; i < count && i < length; i++)
        values[i] = counts_row(site, list[i]);
    return total;
}

int jitscope_site_read(struct jitscope_site *site, struct jitscope_value *values, size_t count,
                       uint64_t *total)
{
    if (!values && count)
        return -EINVAL;
    for (size_t i = 0; i < count; i++)
        values[i] = (struct jitscope_value){0};
    if (total)
        *total = 0;
    if (!JITSCOPE_WITH_PGO || !site)
        return 0;
    int error = jscope_lock(&site->profile->scope->lock);
    if (error)
        return error;
    uint64_t recorded = counts_read_site(site, values, count);
    if (total)
        *total = recorded;
    return jscope_unlock(&site->profile->scope->lock, 0);
}

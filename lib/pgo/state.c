#include "pgo/state.h"

#include "core/pgo_hooks.h"

#define PGO_CHUNK 256u /* counters that are summed at a time */

/* The limits keep this below 2^31. */
size_t jscope_profile_size(const struct jscope_shape *shape, uint32_t site_values)
{
    return sizeof(struct jitscope_profile) + 2 * sizeof(uint64_t) * shape->counter_count +
           jscope_shape_sites(shape) * jscope_site_size(site_values);
}

size_t jscope_host_counters_size(const struct jitscope_profile *profile)
{
    return sizeof(struct jscope_host_counters) + profile->shape.counter_count * sizeof(uint64_t);
}

void jscope_profile_free(const struct jscope_heap *heap, struct jitscope_profile *profile)
{
    if (profile->host) {
        jscope_buf_free(&profile->host->arrays);
        jscope_map_free(&profile->host->places);
    }
    jscope_free(heap, profile->host, jscope_host_counters_size(profile));
    jscope_covmap_free(heap, profile->covmap);
    jscope_entry_list_free(&profile->entries, heap);
    jscope_free(heap, profile, jscope_profile_size(&profile->shape, profile->site_values));
}

static void pgo_on_close(struct jitscope *scope)
{
    struct jscope_pgo *pgo = scope->pgo;
    for (size_t i = 0; i < pgo->symtab.count; i++)
        jscope_profile_free(&scope->heap, jscope_profile_of(pgo->symtab.shapes[i]));
    for (struct jscope_merged *merged = pgo->merged, *next; merged; merged = next) {
        next = merged->next;
        jscope_count_table_free(&merged->table);
        jscope_string_free(&scope->heap, merged->path);
        jscope_free(&scope->heap, merged, sizeof *merged);
    }
    jscope_symtab_free(&pgo->symtab);
    jscope_entry_points_free(&pgo->entries);
    jscope_count_table_free(&pgo->loaded);
    jscope_free(&scope->heap, pgo, sizeof *pgo);
    scope->pgo = NULL;
}

static void pgo_on_change(struct jitscope *scope, const struct jscope_change *change)
{
    const struct jitscope_event *event = &change->event;
    if (event->type == JITSCOPE_EVENT_MOVE)
        jscope_entry_points_move(&scope->pgo->entries, event->old, event->record);
    else if (event->type == JITSCOPE_EVENT_REMOVE)
        jscope_entry_points_remove(&scope->pgo->entries, event->record->id);
}

void jscope_profile_sum(const struct jitscope_profile *profile, uint32_t first, uint32_t count,
                        uint64_t *sums)
{
    for (uint32_t i = 0; i < count; i++)
        sums[i] = jscope_count_peek(&profile->counters[first + i]);
    const struct jscope_host_counters *host = profile->host;
    if (!host)
        return;
    for (uint32_t i = 0; i < count; i++)
        sums[i] = jscope_count_add(sums[i], host->retired[first + i]);
    uint64_t *const *arrays = (const void *)host->arrays.data;
    for (size_t array = 0; array < host->arrays.size / sizeof *arrays; array++)
        for (uint32_t i = 0; i < count; i++)
            sums[i] = jscope_count_add(sums[i], jscope_count_peek(&arrays[array][first + i]));
}

/* The JIT may base decisions on its counters, so a child keeps their values. It remembers them, and
 * writes only the difference to files. */
static void pgo_inherit(struct jitscope_profile *profile)
{
    uint64_t *inherited = jscope_profile_inherited(profile);
    for (uint32_t first = 0; first < profile->shape.counter_count; first += PGO_CHUNK) {
        uint64_t sums[PGO_CHUNK];
        uint32_t left = profile->shape.counter_count - first;
        uint32_t count = left < PGO_CHUNK ? left : PGO_CHUNK;
        jscope_profile_sum(profile, first, count, sums);
        if (memcmp(inherited + first, sums, count * sizeof *sums) == 0)
            continue; /* a store would copy the parent's page */
        memcpy(inherited + first, sums, count * sizeof *sums);
        profile->inherited = true;
    }
    for (uint32_t i = 0; i < jscope_shape_sites(&profile->shape); i++)
        jscope_site_inherit(jscope_profile_site(profile, i));
}

static void pgo_on_fork(struct jitscope *scope)
{
    struct jscope_pgo *pgo = scope->pgo;
    for (size_t i = 0; i < pgo->symtab.count; i++)
        pgo_inherit(jscope_profile_of(pgo->symtab.shapes[i]));
    pgo->restarts++;
}

struct jscope_pgo *jscope_pgo_of(struct jitscope *scope)
{
    static const struct jscope_pgo_hooks hooks = {pgo_on_change, pgo_on_fork, pgo_on_close};
    if (scope->pgo)
        return scope->pgo;
    struct jscope_pgo *pgo = jscope_alloc_zeroed(&scope->heap, sizeof *pgo);
    if (pgo) {
        jscope_symtab_init(&pgo->symtab, &scope->heap);
        jscope_entry_points_init(&pgo->entries, &scope->heap);
        jscope_count_table_init(&pgo->loaded, &scope->heap);
    }
    scope->pgo_hooks = &hooks;
    return scope->pgo = pgo;
}

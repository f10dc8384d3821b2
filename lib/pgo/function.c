/* The public calls that make a function's jitscope_profile, give it counters and entry points, and
 * reset it. */

#include <errno.h>
#include <inttypes.h>

#include "base/sized.h"
#include "os/path.h"
#include "pgo/state.h"

#define PGO_SITE_VALUES 8u

static bool pgo_is_named(const char *name)
{
    return name && *name && strlen(name) <= JITSCOPE_MAX_NAME;
}

static const char *pgo_fault(const struct jitscope_profile_opts *opts)
{
    if (opts->counter_count == 0 || opts->counter_count > JITSCOPE_MAX_PROFILE_COUNTERS)
        return "needs from 1 to JITSCOPE_MAX_PROFILE_COUNTERS counters";
    if (opts->call_sites > JITSCOPE_MAX_SITES || opts->value_sites > JITSCOPE_MAX_SITES)
        return "has more than JITSCOPE_MAX_SITES sites of one kind";
    if (opts->site_values > JITSCOPE_MAX_SITE_VALUES)
        return "asks for more than JITSCOPE_MAX_SITE_VALUES values a site";
    if (opts->region_count > JITSCOPE_MAX_PROFILE_COUNTERS)
        return "has more than JITSCOPE_MAX_PROFILE_COUNTERS regions";
    if (opts->region_count && (!opts->regions || !pgo_is_named(opts->file)))
        return "has a region_count, and so needs regions and a file";
    return NULL;
}

static int pgo_check(struct jitscope *scope, const struct jitscope_profile_opts *opts)
{
    if (opts->flags & ~JITSCOPE_PROFILE_ATOMIC || opts->reserved)
        return jscope_complain(&scope->log, -EINVAL,
                               "a profile has an unknown flag; zero its options");
    if (!pgo_is_named(opts->name))
        return jscope_complain(&scope->log, -EINVAL, "a profile needs a name of 1 to %u bytes",
                               JITSCOPE_MAX_NAME);
    const char *fault = pgo_fault(opts);
    if (fault)
        return jscope_complain(&scope->log, -EINVAL, "the profile of '%.100s' %s", opts->name,
                               fault);
    for (uint32_t i = 0; i < opts->region_count; i++) {
        fault = jscope_covmap_fault(&opts->regions[i], opts->counter_count);
        if (fault)
            return jscope_complain(&scope->log, -EINVAL, "region %" PRIu32 " of '%.100s' %s", i,
                                   opts->name, fault);
    }
    return 0;
}

static struct jitscope_profile *pgo_new(struct jitscope *scope, const struct jscope_shape *shape,
                                        const struct jitscope_profile_opts *opts)
{
    uint32_t site_values = opts->site_values ? opts->site_values : PGO_SITE_VALUES;
    struct jitscope_profile *profile =
        jscope_alloc_zeroed(&scope->heap, jscope_profile_size(shape, site_values));
    if (!profile)
        return NULL;
    profile->shape = *shape;
    profile->site_values = site_values;
    profile->scope = scope;
    for (uint32_t i = 0; i < jscope_shape_sites(shape); i++) {
        struct jitscope_site *site = jscope_profile_site(profile, i);
        site->is_call = i < shape->sites[JITSCOPE_SITE_CALL];
        site->is_atomic = opts->flags & JITSCOPE_PROFILE_ATOMIC;
        site->capacity = site_values;
        site->index = i;
        site->profile = profile;
        site->entries = &scope->pgo->entries;
        jscope_site_clear(site);
    }
    if (jscope_symtab_add(&scope->pgo->symtab, &profile->shape) != 0) {
        jscope_profile_free(&scope->heap, profile);
        return NULL;
    }
    return profile;
}

/* The index of one of the host's arrays plus 1, or 0 if the function does not have it. */
static uintptr_t pgo_find_host_counters(const struct jitscope_profile *profile,
                                        const uint64_t *counters)
{
    if (!profile->host)
        return 0;
    return (uintptr_t)jscope_map_get(&profile->host->places, (uintptr_t)counters);
}

static int pgo_borrow(struct jitscope_profile *profile, uint64_t *counters)
{
    if (!counters || counters == profile->counters || pgo_find_host_counters(profile, counters))
        return 0;
    if (!profile->host)
        profile->host =
            jscope_alloc_zeroed(&profile->scope->heap, jscope_host_counters_size(profile));
    struct jscope_host_counters *host = profile->host;
    if (!host)
        return -ENOMEM;
    host->arrays.heap = host->places.heap = &profile->scope->heap;
    host->arrays.error = jscope_map_reserve(&host->places);
    jscope_buf_put(&host->arrays, &counters, sizeof counters);
    if (host->arrays.error == 0)
        jscope_map_put(&host->places, (uintptr_t)counters,
                       (void *)(host->arrays.size / sizeof counters));
    return host->arrays.error;
}

static int pgo_find_or_add(struct jitscope *scope, const struct jitscope_profile_opts *opts,
                           struct jitscope_profile **out)
{
    struct jscope_pgo *pgo = jscope_pgo_of(scope);
    struct jscope_shape shape = {
        .name = pgo ? jscope_symtab_name(&pgo->symtab, opts->name) : NULL,
        .hash = opts->hash,
        .counter_count = opts->counter_count,
        .sites = {opts->call_sites, opts->value_sites},
    };
    if (!shape.name)
        return -ENOMEM;
    struct jscope_reason reason;
    const struct jscope_shape *known = jscope_symtab_find(&pgo->symtab, &shape);
    if (known && !jscope_shape_fits(known, &shape))
        return jscope_complain(&scope->log, jscope_shape_mismatch(known, &shape, &reason), "%s",
                               reason.text);
    const struct jscope_shape *loaded =
        known ? NULL : jscope_symtab_find(&pgo->loaded.symtab, &shape);
    if (loaded && !jscope_shape_fits(loaded, &shape))
        jscope_complain(&scope->log, jscope_shape_mismatch(loaded, &shape, &reason),
                        "ignoring loaded counts: %s", reason.text);
    *out = known ? jscope_profile_of(known) : pgo_new(scope, &shape, opts);
    return *out ? 0 : -ENOMEM;
}

static int pgo_get(struct jitscope *scope, const struct jitscope_profile_opts *opts,
                   struct jitscope_profile **out)
{
    struct jscope_covmap *covmap = NULL;
    if (opts->region_count) {
        char folder[JSCOPE_PATH_MAX];
        jscope_os_path_prefix(opts->file, folder); /* failing that, the name stays relative */
        covmap =
            jscope_covmap_new(&scope->heap, folder, opts->file, opts->regions, opts->region_count);
        if (!covmap)
            return -ENOMEM;
    }
    struct jitscope_profile *profile = NULL;
    int error = pgo_find_or_add(scope, opts, &profile);
    if (profile)
        error = pgo_borrow(profile, opts->counters);
    if (!profile || error) {
        jscope_covmap_free(&scope->heap, covmap);
        return error;
    }
    if (covmap) {
        jscope_covmap_free(&scope->heap, profile->covmap);
        profile->covmap = covmap;
    }
    *out = profile;
    return 0;
}

int jitscope_profile_get(struct jitscope *scope, const struct jitscope_profile_opts *opts,
                         struct jitscope_profile **out)
{
    if (out)
        *out = NULL;
    if (!JITSCOPE_WITH_PGO || !scope)
        return 0;
    struct jitscope_profile_opts given;
    int error = opts && out ? jscope_struct_read(&given, sizeof given, opts) : -EINVAL;
    if (error == 0)
        error = jscope_lock(&scope->lock);
    if (error)
        return error;
    error = pgo_check(scope, &given);
    return jscope_unlock(&scope->lock, error ? error : pgo_get(scope, &given, out));
}

uint64_t *jitscope_profile_counters(struct jitscope_profile *profile)
{
    return profile ? profile->counters : NULL;
}

struct jitscope_site *jitscope_profile_site(struct jitscope_profile *profile,
                                            enum jitscope_site_kind kind, uint32_t index)
{
    if (!JITSCOPE_WITH_PGO || !profile || (unsigned)kind >= JSCOPE_SITE_KINDS ||
        index >= profile->shape.sites[kind])
        return NULL;
    return jscope_profile_site(profile, kind ? profile->shape.sites[0] + index : index);
}

int jitscope_profile_retire(struct jitscope_profile *profile, const uint64_t *counters)
{
    if (!JITSCOPE_WITH_PGO || !profile)
        return 0;
    int error = jscope_lock(&profile->scope->lock);
    if (error)
        return error;
    uintptr_t place = pgo_find_host_counters(profile, counters);
    if (!place)
        return jscope_unlock(&profile->scope->lock, -ENOENT);
    struct jscope_host_counters *host = profile->host;
    for (uint32_t i = 0; i < profile->shape.counter_count; i++)
        host->retired[i] = jscope_count_add(host->retired[i], jscope_count_peek(&counters[i]));
    uint64_t **arrays = (void *)host->arrays.data;
    host->arrays.size -= sizeof *arrays;
    arrays[place - 1] = arrays[host->arrays.size / sizeof *arrays];
    jscope_map_put(&host->places, (uintptr_t)arrays[place - 1], (void *)place);
    jscope_map_remove(&host->places, (uintptr_t)counters);
    return jscope_unlock(&profile->scope->lock, 0);
}

int jitscope_profile_bind(struct jitscope_profile *profile, const void *entry)
{
    if (!JITSCOPE_WITH_PGO || !profile)
        return 0;
    struct jitscope *scope = profile->scope;
    int error = jscope_lock(&scope->lock);
    if (error)
        return error;
    uint64_t address = (uintptr_t)entry;
    const struct jscope_record *record =
        jscope_registry_touching(&scope->registry.code, address, address);
    if (!record)
        return jscope_unlock(&scope->lock, -ENOENT);
    struct jitscope_record view;
    jscope_record_view(record, &view);
    return jscope_unlock(&scope->lock,
                         jscope_entry_points_bind(&scope->pgo->entries, profile, &profile->entries,
                                                  view.id, address));
}

static void pgo_zero(uint64_t *counters, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        atomic_store_explicit((_Atomic uint64_t *)&counters[i], 0, memory_order_relaxed);
}

static void pgo_reset(struct jitscope_profile *profile)
{
    uint32_t count = profile->shape.counter_count;
    pgo_zero(profile->counters, count);
    pgo_zero(jscope_profile_inherited(profile), count);
    profile->inherited = false;
    if (profile->host) {
        uint64_t **arrays = (void *)profile->host->arrays.data;
        for (size_t i = 0; i < profile->host->arrays.size / sizeof *arrays; i++)
            pgo_zero(arrays[i], count);
        pgo_zero(profile->host->retired, count);
    }
    for (uint32_t i = 0; i < jscope_shape_sites(&profile->shape); i++)
        jscope_site_clear(jscope_profile_site(profile, i));
}

int jitscope_profiles_reset(struct jitscope *scope)
{
    if (!JITSCOPE_WITH_PGO || !scope)
        return 0;
    int error = jscope_lock(&scope->lock);
    if (error)
        return error;
    struct jscope_pgo *pgo = scope->pgo;
    if (pgo) {
        for (size_t i = 0; i < pgo->symtab.count; i++)
            pgo_reset(jscope_profile_of(pgo->symtab.shapes[i]));
        jscope_count_table_zero(&pgo->loaded);
        pgo->restarts++;
    }
    return jscope_unlock(&scope->lock, 0);
}

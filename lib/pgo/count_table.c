#include "pgo/count_table.h"

#include <errno.h>

#define TALLY_CHUNK 256u /* counters that are copied at a time */

static size_t tally_function_size(const struct jscope_shape *shape)
{
    return sizeof(struct jscope_tally_function) + shape->counter_count * sizeof(uint64_t) +
           jscope_shape_sites(shape) * sizeof(struct jscope_tally_site);
}

static struct jscope_tally_function *tally_function_of(const struct jscope_shape *shape)
{
    return (struct jscope_tally_function *)shape;
}

void jscope_tally_init(struct jscope_tally *tally, const struct jscope_heap *heap)
{
    jscope_catalog_init(&tally->catalog, heap);
}

void jscope_tally_free(struct jscope_tally *tally)
{
    const struct jscope_heap *heap = tally->catalog.heap;
    for (size_t i = 0; i < tally->catalog.count; i++) {
        struct jscope_tally_function *function = tally_function_of(tally->catalog.shapes[i]);
        for (uint32_t j = 0; j < jscope_shape_sites(&function->shape); j++) {
            struct jscope_tally_site *site = &function->sites[j];
            jscope_free(heap, site->list, site->capacity * sizeof *site->list);
        }
        jscope_free(heap, function, tally_function_size(&function->shape));
    }
    jscope_catalog_free(&tally->catalog);
}

void jscope_tally_zero(struct jscope_tally *tally)
{
    for (size_t i = 0; i < tally->catalog.count; i++) {
        struct jscope_tally_function *function = tally_function_of(tally->catalog.shapes[i]);
        memset(function->counters, 0, function->shape.counter_count * sizeof(uint64_t));
        for (uint32_t j = 0; j < jscope_shape_sites(&function->shape); j++)
            function->sites[j].length = 0;
    }
}

static void tally_counters(const struct jscope_shape *shape, uint32_t first, uint32_t count,
                           uint64_t *counters)
{
    memcpy(counters, tally_function_of(shape)->counters + first, count * sizeof *counters);
}

static uint32_t tally_values(const struct jscope_shape *shape, uint32_t index,
                             struct jscope_seen *list)
{
    const struct jscope_tally_site *site = &tally_function_of(shape)->sites[index];
    if (site->length)
        memcpy(list, site->list, site->length * sizeof *list);
    return site->length;
}

struct jscope_counts jscope_tally_counts(const struct jscope_tally *tally)
{
    return (struct jscope_counts){&tally->catalog, tally_counters, tally_values, NULL, NULL};
}

struct jscope_tally_function *jscope_tally_find(const struct jscope_tally *tally,
                                                const struct jscope_shape *like)
{
    struct jscope_shape *shape = jscope_catalog_find(&tally->catalog, like);
    return shape && jscope_shape_fits(shape, like) ? tally_function_of(shape) : NULL;
}

int jscope_tally_function(struct jscope_tally *tally, const struct jscope_shape *like,
                          struct jscope_tally_function **out, struct jscope_reason *reason)
{
    struct jscope_shape *known = jscope_catalog_find(&tally->catalog, like);
    *out = tally_function_of(known);
    if (known)
        return jscope_shape_fits(known, like) ? 0 : jscope_shape_mismatch(known, like, reason);

    struct jscope_name *name = jscope_catalog_copy_name(&tally->catalog, like->name);
    size_t size = tally_function_size(like);
    struct jscope_tally_function *function =
        name ? jscope_alloc_zeroed(tally->catalog.heap, size) : NULL;
    if (!function)
        return -ENOMEM;
    function->shape = *like;
    function->shape.name = name;
    function->sites = (void *)(function->counters + like->counter_count);
    if (jscope_catalog_add(&tally->catalog, &function->shape) != 0) {
        jscope_free(tally->catalog.heap, function, size);
        return -ENOMEM;
    }
    *out = function;
    return 0;
}

static int tally_reserve_values(struct jscope_tally *tally, struct jscope_tally_site *site,
                                uint32_t more)
{
    if (site->length + more <= site->capacity || site->capacity == JITSCOPE_MAX_SITE_VALUES)
        return 0;
    uint32_t capacity = site->length * 2 + more;
    if (capacity > JITSCOPE_MAX_SITE_VALUES)
        capacity = JITSCOPE_MAX_SITE_VALUES;
    struct jscope_seen *list = jscope_alloc(tally->catalog.heap, capacity * sizeof *list);
    if (!list)
        return -ENOMEM;
    if (site->length)
        memcpy(list, site->list, site->length * sizeof *list);
    jscope_free(tally->catalog.heap, site->list, site->capacity * sizeof *list);
    site->list = list;
    site->capacity = capacity;
    return 0;
}

int jscope_tally_see(struct jscope_tally *tally, struct jscope_tally_site *site,
                     struct jscope_seen seen)
{
    int error = tally_reserve_values(tally, site, 1);
    if (error == 0)
        site->length = jscope_seen_add(site->list, site->length, site->capacity, seen);
    return error;
}

/* Takes all the memory that adding one function's counts will need. */
static int tally_prepare(struct jscope_tally *tally, const struct jscope_counts *from,
                         const struct jscope_shape *shape, struct jscope_reason *reason)
{
    struct jscope_tally_function *function;
    int error = jscope_tally_function(tally, shape, &function, reason);
    for (uint32_t i = 0; error == 0 && i < jscope_shape_sites(shape); i++) {
        struct jscope_seen list[JITSCOPE_MAX_SITE_VALUES];
        error = tally_reserve_values(tally, &function->sites[i], from->values(shape, i, list));
    }
    return error;
}

static void tally_add_counters(struct jscope_tally_function *function,
                               const struct jscope_counts *from, const struct jscope_shape *shape,
                               const struct jscope_tally_function *less)
{
    for (uint32_t first = 0; first < shape->counter_count; first += TALLY_CHUNK) {
        uint64_t chunk[TALLY_CHUNK];
        uint32_t left = shape->counter_count - first;
        uint32_t count = left < TALLY_CHUNK ? left : TALLY_CHUNK;
        from->counters(shape, first, count, chunk);
        for (uint32_t i = 0; i < count; i++) {
            uint64_t more = jscope_count_subtract(chunk[i], less ? less->counters[first + i] : 0);
            function->counters[first + i] = jscope_count_add(function->counters[first + i], more);
        }
    }
}

static void tally_add_values(struct jscope_tally_site *site, struct jscope_seen *list,
                             uint32_t length, const struct jscope_tally_site *less)
{
    for (uint32_t i = 0; i < length; i++) {
        for (uint32_t j = 0; less && j < less->length; j++)
            if (less->list[j].value == list[i].value)
                list[i].count = jscope_count_subtract(list[i].count, less->list[j].count);
        site->length = jscope_seen_add(site->list, site->length, site->capacity, list[i]);
    }
}

int jscope_tally_add(struct jscope_tally *tally, const struct jscope_counts *from,
                     const struct jscope_tally *less, struct jscope_reason *reason)
{
    const struct jscope_catalog *catalog = from->catalog;
    struct jscope_reason unused;
    for (const struct jscope_name *name = catalog->names; name; name = name->next)
        if (!jscope_catalog_copy_name(&tally->catalog, name))
            return -ENOMEM;
    for (size_t i = 0; i < catalog->count; i++) {
        int error = tally_prepare(tally, from, catalog->shapes[i], reason ? reason : &unused);
        if (error && (reason || error != -EEXIST))
            return error;
    }

    for (size_t i = 0; i < catalog->count; i++) {
        const struct jscope_shape *shape = catalog->shapes[i];
        struct jscope_tally_function *function = jscope_tally_find(tally, shape);
        const struct jscope_tally_function *earlier = less ? jscope_tally_find(less, shape) : NULL;
        if (!function)
            continue;
        tally_add_counters(function, from, shape, earlier);
        for (uint32_t j = 0; j < jscope_shape_sites(shape); j++) {
            struct jscope_seen list[JITSCOPE_MAX_SITE_VALUES];
            uint32_t length = from->values(shape, j, list);
            tally_add_values(&function->sites[j], list, length,
                             earlier ? &earlier->sites[j] : NULL);
        }
    }
    return 0;
}

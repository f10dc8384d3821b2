#include "pgo/count_table.h"

#include <errno.h>

#define COUNT_TABLE_CHUNK 256u /* counters that are copied at a time */

static size_t count_table_function_size(const struct jscope_shape *shape)
{
    return sizeof(struct jscope_counted_function) + shape->counter_count * sizeof(uint64_t) +
           jscope_shape_sites(shape) * sizeof(struct jscope_counted_site);
}

static struct jscope_counted_function *count_table_function_of(const struct jscope_shape *shape)
{
    return (struct jscope_counted_function *)shape;
}

void jscope_count_table_init(struct jscope_count_table *table, const struct jscope_heap *heap)
{
    jscope_symtab_init(&table->symtab, heap);
}

void jscope_count_table_free(struct jscope_count_table *table)
{
    const struct jscope_heap *heap = table->symtab.heap;
    for (size_t i = 0; i < table->symtab.count; i++) {
        struct jscope_counted_function *function = count_table_function_of(table->symtab.shapes[i]);
        for (uint32_t j = 0; j < jscope_shape_sites(&function->shape); j++) {
            struct jscope_counted_site *site = &function->sites[j];
            jscope_free(heap, site->list, site->capacity * sizeof *site->list);
        }
        jscope_free(heap, function, count_table_function_size(&function->shape));
    }
    jscope_symtab_free(&table->symtab);
}

void jscope_count_table_zero(struct jscope_count_table *table)
{
    for (size_t i = 0; i < table->symtab.count; i++) {
        struct jscope_counted_function *function = count_table_function_of(table->symtab.shapes[i]);
        memset(function->counters, 0, function->shape.counter_count * sizeof(uint64_t));
        for (uint32_t j = 0; j < jscope_shape_sites(&function->shape); j++)
            function->sites[j].length = 0;
    }
}

static void count_table_counters(const struct jscope_shape *shape, uint32_t first, uint32_t count,
                                 uint64_t *counters)
{
    memcpy(counters, count_table_function_of(shape)->counters + first, count * sizeof *counters);
}

static uint32_t count_table_values(const struct jscope_shape *shape, uint32_t index,
                                   struct jscope_value_count *list)
{
    const struct jscope_counted_site *site = &count_table_function_of(shape)->sites[index];
    if (site->length)
        memcpy(list, site->list, site->length * sizeof *list);
    return site->length;
}

struct jscope_counts jscope_count_table_counts(const struct jscope_count_table *table)
{
    return (struct jscope_counts){&table->symtab, count_table_counters, count_table_values, NULL,
                                  NULL};
}

struct jscope_counted_function *jscope_count_table_find(const struct jscope_count_table *table,
                                                        const struct jscope_shape *like)
{
    struct jscope_shape *shape = jscope_symtab_find(&table->symtab, like);
    return shape && jscope_shape_fits(shape, like) ? count_table_function_of(shape) : NULL;
}

int jscope_count_table_get(struct jscope_count_table *table, const struct jscope_shape *like,
                           struct jscope_counted_function **out, struct jscope_reason *reason)
{
    struct jscope_shape *known = jscope_symtab_find(&table->symtab, like);
    *out = count_table_function_of(known);
    if (known)
        return jscope_shape_fits(known, like) ? 0 : jscope_shape_mismatch(known, like, reason);

    struct jscope_name *name = jscope_symtab_copy_name(&table->symtab, like->name);
    size_t size = count_table_function_size(like);
    struct jscope_counted_function *function =
        name ? jscope_alloc_zeroed(table->symtab.heap, size) : NULL;
    if (!function)
        return -ENOMEM;
    function->shape = *like;
    function->shape.name = name;
    function->sites = (void *)(function->counters + like->counter_count);
    if (jscope_symtab_add(&table->symtab, &function->shape) != 0) {
        jscope_free(table->symtab.heap, function, size);
        return -ENOMEM;
    }
    *out = function;
    return 0;
}

static int count_table_reserve_values(struct jscope_count_table *table,
                                      struct jscope_counted_site *site, uint32_t more)
{
    if (site->length + more <= site->capacity || site->capacity == JITSCOPE_MAX_SITE_VALUES)
        return 0;
    uint32_t capacity = site->length * 2 + more;
    if (capacity > JITSCOPE_MAX_SITE_VALUES)
        capacity = JITSCOPE_MAX_SITE_VALUES;
    struct jscope_value_count *list = jscope_alloc(table->symtab.heap, capacity * sizeof *list);
    if (!list)
        return -ENOMEM;
    if (site->length)
        memcpy(list, site->list, site->length * sizeof *list);
    jscope_free(table->symtab.heap, site->list, site->capacity * sizeof *list);
    site->list = list;
    site->capacity = capacity;
    return 0;
}

int jscope_count_table_add_value(struct jscope_count_table *table, struct jscope_counted_site *site,
                                 struct jscope_value_count seen)
{
    int error = count_table_reserve_values(table, site, 1);
    if (error == 0)
        site->length = jscope_value_count_add(site->list, site->length, site->capacity, seen);
    return error;
}

/* Takes all the memory that adding one function's counts will need. */
static int count_table_prepare(struct jscope_count_table *table, const struct jscope_counts *from,
                               const struct jscope_shape *shape, struct jscope_reason *reason)
{
    struct jscope_counted_function *function;
    int error = jscope_count_table_get(table, shape, &function, reason);
    for (uint32_t i = 0; error == 0 && i < jscope_shape_sites(shape); i++) {
        struct jscope_value_count list[JITSCOPE_MAX_SITE_VALUES];
        error =
            count_table_reserve_values(table, &function->sites[i], from->values(shape, i, list));
    }
    return error;
}

static void count_table_add_counters(struct jscope_counted_function *function,
                                     const struct jscope_counts *from,
                                     const struct jscope_shape *shape,
                                     const struct jscope_counted_function *less)
{
    for (uint32_t first = 0; first < shape->counter_count; first += COUNT_TABLE_CHUNK) {
        uint64_t chunk[COUNT_TABLE_CHUNK];
        uint32_t left = shape->counter_count - first;
        uint32_t count = left < COUNT_TABLE_CHUNK ? left : COUNT_TABLE_CHUNK;
        from->counters(shape, first, count, chunk);
        for (uint32_t i = 0; i < count; i++) {
            uint64_t more = jscope_count_subtract(chunk[i], less ? less->counters[first + i] : 0);
            function->counters[first + i] = jscope_count_add(function->counters[first + i], more);
        }
    }
}

static void count_table_add_values(struct jscope_counted_site *site,
                                   struct jscope_value_count *list, uint32_t length,
                                   const struct jscope_counted_site *less)
{
    for (uint32_t i = 0; i < length; i++) {
        for (uint32_t j = 0; less && j < less->length; j++)
            if (less->list[j].value == list[i].value)
                list[i].count = jscope_count_subtract(list[i].count, less->list[j].count);
        site->length = jscope_value_count_add(site->list, site->length, site->capacity, list[i]);
    }
}

int jscope_count_table_add(struct jscope_count_table *table, const struct jscope_counts *from,
                           const struct jscope_count_table *less, struct jscope_reason *reason)
{
    const struct jscope_symtab *symtab = from->symtab;
    struct jscope_reason unused;
    for (const struct jscope_name *name = symtab->names; name; name = name->next)
        if (!jscope_symtab_copy_name(&table->symtab, name))
            return -ENOMEM;
    for (size_t i = 0; i < symtab->count; i++) {
        int error = count_table_prepare(table, from, symtab->shapes[i], reason ? reason : &unused);
        if (error && (reason || error != -EEXIST))
            return error;
    }

    for (size_t i = 0; i < symtab->count; i++) {
        const struct jscope_shape *shape = symtab->shapes[i];
        struct jscope_counted_function *function = jscope_count_table_find(table, shape);
        const struct jscope_counted_function *earlier =
            less ? jscope_count_table_find(less, shape) : NULL;
        if (!function)
            continue;
        count_table_add_counters(function, from, shape, earlier);
        for (uint32_t j = 0; j < jscope_shape_sites(shape); j++) {
            struct jscope_value_count list[JITSCOPE_MAX_SITE_VALUES];
            uint32_t length = from->values(shape, j, list);
            count_table_add_values(&function->sites[j], list, length,
                                   earlier ? &earlier->sites[j] : NULL);
        }
    }
    return 0;
}

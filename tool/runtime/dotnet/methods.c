#include "runtime/dotnet/methods.h"

#include <search.h>
#include <stdlib.h>

#include "base/number.h"
#include "runtime/dotnet/modules.h"
#include "runtime/dotnet/symbol.h"

enum {
    BLOCK_SHIFT = 7, /* samples are noted by block of addresses */
    MOST_BLOCKS = 1 << 16
};

struct method {
    struct range code;
    struct event *load;
    bool is_logged;
};

struct methods {
    struct code_log *log;
    uint64_t start_time; /* of the first sample */
    struct modules modules;
    struct range_map live;
    struct number_map met, met_before; /* a block -> the time of its last sample */
    struct number_map tiers;           /* a method's id -> the name of its latest tier */
};

static void release_method(void *item)
{
    struct method *method = item;
    event_free(method->load);
    free(method);
}

struct methods *methods_new(struct images *images)
{
    struct methods *methods = xmalloc(sizeof *methods);
    *methods = (struct methods){
        .log = images->process->log, .modules.images = images, .live.release = release_method};
    return methods;
}

void methods_free(struct methods *methods)
{
    range_map_clear(&methods->live);
    modules_free(&methods->modules);
    number_map_free(&methods->met);
    number_map_free(&methods->met_before);
    number_map_free(&methods->tiers);
    free(methods);
}

static uint64_t time_of(const struct methods *methods, const struct event *event)
{
    return number_max(event->time, methods->start_time);
}

static void log_method(struct methods *methods, struct method *method)
{
    method->is_logged = true;
    modules_log_method(&methods->modules, method->load, time_of(methods, method->load));
}

/* ---- Events ---- */

static bool was_met(const struct methods *methods, struct range code, uint64_t since)
{
    for (uint64_t block = code.start >> BLOCK_SHIFT; block <= (code.end - 1) >> BLOCK_SHIFT;
         block++)
        if (number_map_get(&methods->met, block) > since ||
            number_map_get(&methods->met_before, block) > since)
            return true;
    return false;
}

static void end_method(struct methods *methods, const struct method *method, uint64_t time)
{
    struct range code = method->code;
    if (method->is_logged)
        code_log_remove_since(methods->log, code.start, code.end - code.start, time);
    range_map_remove(&methods->live, code);
}

/* The image that has precompiled code at an address, and the extent of that method; or NULL. */
static struct assembly *find_precompiled(const struct methods *methods, uint64_t address,
                                         struct range *code, uint64_t *base)
{
    struct runtime_function function;
    struct assembly *image = images_find(methods->modules.images, address, base);
    if (!image || !precompiled_function(&image->precompiled, address - *base, &function))
        return NULL;
    *code = (struct range){*base + function.method.start, *base + function.method.end};
    return code->start < code->end && code->end - code->start <= LONGEST_METHOD ? image : NULL;
}

/* The rundown, the live events and the image may each tell of one method. */
static bool is_repeat(const struct event *old, const struct event *load)
{
    return !old->is_dynamic && old->code.start == load->code.start &&
           strcmp(old->tier, load->tier) == 0 &&
           (old->is_precompiled || old->method_id == load->method_id);
}

/* A method that is made in memory is compiled once, and its id is reused. */
static void note_tier(struct methods *methods, const struct event *load)
{
    if (!methods->modules.images->process->events_folder || load->is_dynamic)
        return;
    const char *old =
        load->method_id
            ? (const char *)number_map_set(&methods->tiers, load->method_id, (uintptr_t)load->tier)
            : NULL;
    bool is_higher = strstr(load->tier, "Tier1") || strstr(load->tier, "Instrumented");
    if (is_higher && load->time)
        modules_log_tier_change(&methods->modules, load, old);
}

static void load_method(struct methods *methods, struct event *load)
{
    uint64_t base, start = load->code.start;
    const struct method *old = range_map_find(&methods->live, start);
    if ((old && is_repeat(old->load, load)) ||
        (load->code.end == start && !find_precompiled(methods, start, &load->code, &base)) ||
        load->code.start != start) {
        event_free(load);
        return;
    }
    while ((old = range_map_find_overlap(&methods->live, load->code)))
        end_method(methods, old, time_of(methods, load));
    struct method *method = xmalloc(sizeof *method);
    *method = (struct method){load->code, load, false};
    range_map_add(&methods->live, &method->code);
    note_tier(methods, load);
    if (was_met(methods, method->code, load->time))
        log_method(methods, method);
}

static void unload_method(struct methods *methods, struct event *unload)
{
    const struct method *method = range_map_find(&methods->live, unload->code.start);
    if (method && method->load->time <= unload->time)
        end_method(methods, method, time_of(methods, unload));
    event_free(unload);
}

static void collect_load(const void *node, VISIT visit, void *list)
{
    if (visit == postorder || visit == leaf)
        *vec_push((event_list *)list) = (*(const struct method *const *)node)->load;
}

/* The events stay their methods'. */
static event_list list_loads(const struct methods *methods)
{
    event_list loads = {0};
    twalk_r(methods->live.tree, collect_load, &loads);
    return loads;
}

/* A module's methods go with it, with no events of their own. `ends` has each module's time. */
static void unload_modules(struct methods *methods, const struct number_map *ends)
{
    event_list loads = list_loads(methods);
    for (size_t i = 0; i < loads.count; i++) {
        const struct event *load = loads.items[i];
        uint64_t end = number_map_get(ends, load->module_id);
        if (end > load->time && !load->is_precompiled)
            end_method(methods, range_map_find(&methods->live, load->code.start), end);
    }
    free(loads.items);
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = *(struct event *const *)left, *b = *(struct event *const *)right;
    return a->time != b->time ? number_compare(a->time, b->time) : number_compare(a->kind, b->kind);
}

void methods_apply(struct methods *methods, event_list *events, uint64_t time)
{
    event_list due = {0};
    size_t kept = 0;
    for (size_t i = 0; i < events->count; i++)
        *(events->items[i]->time <= time ? vec_push(&due) : &events->items[kept++]) =
            events->items[i];
    events->count = kept;
    if (due.count)
        qsort(due.items, due.count, sizeof *due.items, compare_events);
    struct number_map module_ends = {0};
    for (size_t i = 0; i < due.count; i++) {
        if (due.items[i]->kind == EVENT_MODULE_UNLOAD)
            number_map_set(&module_ends, due.items[i]->module_id, due.items[i]->time);
        if (due.items[i]->kind == EVENT_METHOD_LOAD)
            load_method(methods, due.items[i]);
        else if (due.items[i]->kind == EVENT_METHOD_UNLOAD)
            unload_method(methods, due.items[i]);
        else
            modules_apply(&methods->modules, due.items[i]);
    }
    if (module_ends.items.count)
        unload_modules(methods, &module_ends);
    number_map_free(&module_ends);
    free(due.items);
}

void methods_lose_track(struct methods *methods, uint64_t time)
{
    event_list loads = list_loads(methods);
    for (size_t i = 0; i < loads.count; i++)
        if (loads.items[i]->is_dynamic)
            end_method(methods, range_map_find(&methods->live, loads.items[i]->code.start),
                       number_max(time, time_of(methods, loads.items[i]) + 1));
    free(loads.items);
}

/* ---- Samples ---- */

/* The rundown leaves out precompiled P/Invoke stubs. Their image names them, like any method that
 * is not generic. */
static void load_from_image(struct methods *methods, uint64_t address)
{
    uint64_t base;
    struct range code;
    struct assembly *image = find_precompiled(methods, address, &code, &base);
    uint32_t token = image ? assembly_token_at(image, code.start - base) : 0;
    if (!token)
        return;
    struct event *load = xmalloc(sizeof *load);
    *load = (struct event){.code = code,
                           .kind = EVENT_METHOD_LOAD,
                           .signature = xstrdup(""),
                           .token = token,
                           .tier = PRECOMPILED_TIER,
                           .is_precompiled = true};
    symbol_read_names(&image->metadata, token, &load->type, &load->name);
    load_method(methods, load);
}

bool methods_meet(struct methods *methods, uint64_t address)
{
    uint64_t now = code_log_time(methods->log);
    if (!methods->start_time)
        methods->start_time = now;
    if (methods->met.items.count == MOST_BLOCKS) {
        number_map_free(&methods->met_before);
        methods->met_before = methods->met;
        methods->met = (struct number_map){0};
    }
    number_map_set(&methods->met, address >> BLOCK_SHIFT, now);
    struct method *method = range_map_find(&methods->live, address);
    if (!method)
        load_from_image(methods, address);
    else if (!method->is_logged)
        log_method(methods, method);
    return method != NULL;
}

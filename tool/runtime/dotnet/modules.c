#include "runtime/dotnet/modules.h"

#include <stdlib.h>

#include "base/number.h"
#include "base/path.h"
#include "runtime/dotnet/pdb.h"
#include "runtime/dotnet/symbol.h"

struct loaded_module {
    struct event *load;
    struct assembly *assembly; /* opened when it is first needed */
    bool was_tried;
};

struct rows {
    struct logged_row *items;
    const char **files;
    size_t count;
};

static struct loaded_module *find_module(const struct modules *modules, uint64_t id)
{
    for (size_t i = 0; i < modules->loaded.count; i++)
        if (modules->loaded.items[i].load->module_id == id)
            return &modules->loaded.items[i];
    return NULL;
}

static void close_module(struct loaded_module *module)
{
    event_free(module->load);
    assembly_close(module->assembly);
}

void modules_apply(struct modules *modules, struct event *event)
{
    struct loaded_module *old = find_module(modules, event->module_id);
    if (old) {
        close_module(old);
        *old = modules->loaded.items[--modules->loaded.count];
    }
    if (event->kind == EVENT_MODULE_LOAD)
        *vec_push(&modules->loaded) = (struct loaded_module){.load = event};
    else
        event_free(event);
}

void modules_free(struct modules *modules)
{
    for (size_t i = 0; i < modules->loaded.count; i++)
        close_module(&modules->loaded.items[i]);
    free(modules->loaded.items);
    interner_free(&modules->files);
}

/* ---- The assembly that defines a method ---- */

/* NULL if it was made in memory, or if its file is now another build. */
static struct assembly *assembly_of(const struct modules *modules, struct loaded_module *module)
{
    if (!module->was_tried && module->load->name[0] == '/') {
        struct assembly *found = assembly_open(modules->images->opener, module->load->name);
        if (found && memcmp(found->pdb_id, module->load->pdb_id, GUID_SIZE) == 0)
            module->assembly = found;
        else
            assembly_close(found);
    }
    module->was_tried = true;
    return module->assembly;
}

static bool defines(const struct assembly *assembly, const struct method_names *names)
{
    return assembly && symbol_is_defined(names, &assembly->metadata);
}

/* A generic method may be precompiled into another assembly's image, and its live event then names
 * no module that is sure to be its own. */
static struct assembly *find_definition(const struct modules *modules, struct loaded_module *named,
                                        struct assembly *image, const struct method_names *names)
{
    if (defines(image, names))
        return image;
    if (named && defines(assembly_of(modules, named), names))
        return named->assembly;
    for (size_t i = 0; image && names->token && i < modules->loaded.count; i++)
        if (defines(assembly_of(modules, &modules->loaded.items[i]), names))
            return modules->loaded.items[i].assembly;
    return NULL;
}

/* The caller frees it. */
static char *assembly_name(const struct modules *modules, struct loaded_module *module)
{
    if (!module)
        return xstrdup("?");
    const struct assembly *assembly = assembly_of(modules, module);
    const char *path = module->load->name, *base = path_base_name(path), *dot = strrchr(base, '.');
    if (assembly || path[0] != '/')
        return xstrdup(assembly ? assembly->name : path);
    return xstrndup(base, dot ? (size_t)(dot - base) : strlen(base));
}

/* ---- Lines ---- */

/* Of entries at one offset, all but the last have no code. */
static int compare_entries(const void *left, const void *right)
{
    const struct il_entry *a = left, *b = right;
    int order = number_compare(a->native_offset, b->native_offset);
    return order ? order : (a->il_offset > b->il_offset) - (a->il_offset < b->il_offset);
}

static bool is_one_line(const sequence_points *points)
{
    for (size_t i = 1; i < points->count; i++)
        if (points->items[i].line != points->items[0].line ||
            points->items[i].file != points->items[0].file)
            return false;
    return points->count > 0;
}

static struct rows make_rows(struct modules *modules, const struct metadata *pdb, uint32_t token,
                             il_map map)
{
    sequence_points points = pdb_read_points(pdb, token, &modules->files);
    /* The JIT often gives no map for the body of a short optimised method. */
    struct il_entry whole = {0};
    if (is_one_line(&points))
        map = (il_map){&whole, 1, 1};
    struct rows rows = {xcalloc(map.count + 1, sizeof *rows.items),
                        xcalloc(map.count + 1, sizeof *rows.files), map.count};
    if (map.count)
        qsort(map.items, map.count, sizeof *map.items, compare_entries);
    for (size_t i = 0; i < map.count; i++) {
        struct il_entry entry = map.items[i];
        const struct sequence_point *point =
            entry.il_offset < 0 ? NULL : pdb_find_point(&points, (uint32_t)entry.il_offset);
        rows.items[i].offset = entry.native_offset;
        if (point) {
            rows.items[i].line = point->line;
            rows.items[i].column = map.items == &whole ? 0 : point->column;
            rows.files[i] = point->file;
        }
    }
    free(points.items);
    return rows;
}

/* ---- Methods ---- */

/* The caller frees it. `home` may be NULL. */
static char *spell(const struct modules *modules, struct loaded_module *module,
                   const struct assembly *home, const struct method_names *names)
{
    char *assembly = home ? xstrdup(home->name) : assembly_name(modules, module);
    char *name = symbol_spell(names, assembly, home ? &home->metadata : NULL);
    free(assembly);
    return name;
}

void modules_log_tier_change(struct modules *modules, const struct event *method,
                             const char *old_tier)
{
    const struct method_names names = {method->type, method->name, method->signature,
                                       method->token};
    struct loaded_module *module = find_module(modules, method->module_id);
    struct assembly *home = find_definition(modules, module, NULL, &names);
    const char *no_line_reason = NULL;
    const struct metadata *pdb =
        home ? assembly_pdb(home, modules->images->opener, &no_line_reason) : NULL;
    sequence_points points = {0};
    if (pdb)
        points = pdb_read_points(pdb, method->token, &modules->files);
    const struct sequence_point *first = pdb_find_point(&points, 0);
    char *name = spell(modules, module, home, &names);
    char *reason = old_tier ? xformat("%s to %s", old_tier, method->tier) : NULL;
    struct logged_event event = {.kind = JITSCOPE_COMPILED,
                                 .time = method->time,
                                 .function = {.name = name, .tier = method->tier},
                                 .reason = reason};
    if (first)
        event.place = (struct source_place){first->file, first->line, 0};
    code_log_event(modules->images->process->log, &event);
    free(reason);
    free(name);
    free(points.items);
}

void modules_log_method(struct modules *modules, const struct event *method, uint64_t time)
{
    const struct method_names names = {method->type, method->name, method->signature,
                                       method->token};
    uint64_t base = 0, start = method->code.start;
    struct assembly *image =
        method->is_precompiled ? images_find(modules->images, start, &base) : NULL;
    struct loaded_module *module = find_module(modules, method->module_id);
    struct assembly *home = find_definition(modules, module, image, &names);

    char *name = spell(modules, module, home, &names);
    char *symbol = xformat("%s[%s]", name, method->tier);
    struct logged_code code = {
        .start = start,
        .length = method->code.end - start,
        .since = time,
        .function = {.symbol = symbol, .name = name, .tier = method->tier},
        .no_line_reason =
            home ? ".NET's compilers keep none for prologues, epilogues and some optimised code"
                 : "their .NET method was made in memory, or its assembly's file is "
                   "gone or has been rebuilt"};

    const struct metadata *pdb =
        home ? assembly_pdb(home, modules->images->opener, &code.no_line_reason) : NULL;
    il_map precompiled = {0};
    if (pdb && image)
        precompiled = precompiled_il_map(&image->precompiled, start - base);
    struct rows rows = {0};
    if (pdb)
        rows = make_rows(modules, pdb, method->token, image ? precompiled : method->map);
    code.rows = rows.items;
    code.row_files = rows.files;
    code.row_count = rows.count;
    code_log_add(modules->images->process->log, &code);

    free(rows.items);
    free(rows.files);
    free(precompiled.items);
    free(symbol);
    free(name);
}

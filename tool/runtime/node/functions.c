#include "runtime/node/functions.h"

#include <stdlib.h>
#include <string.h>

#include "base/index.h"

enum {
    SHARED_DATA = 8, /* its bytecode, or Sparkplug's code, or a debugger's wrapper of either */
    SHARED_WORDS = 6,

    /* Words of a ScopeInfo. Its variables follow, and then what its flags announce. */
    SCOPE_FLAGS = 1,
    SCOPE_VARIABLE_COUNT = 3,
    SCOPE_POSITION = 4, /* if `scope_variables` leaves space for it; else after the names */
    SCOPE_WORDS,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
    MOST_LISTED_VARIABLES = 74, /* the names of more are in one hash table */

    LONGEST_NAME = 1024,
    MOST_FUNCTIONS = 50000,
    MOST_SCRIPT_BYTES = 32 << 20
};

static void release_function(void *item)
{
    struct v8_function *function = item;
    free(function->name);
    free(function);
}

struct v8_functions v8_functions_new(struct v8_heap *heap, struct code_log *log)
{
    return (struct v8_functions){heap, v8_scripts_new(heap, log), {.release = release_function}};
}

void v8_functions_clear(struct v8_functions *functions)
{
    v8_objects_clear(&functions->known);
    v8_scripts_clear(&functions->scripts);
}

void v8_functions_trim(struct v8_functions *functions)
{
    if (v8_objects_count(&functions->known) > MOST_FUNCTIONS ||
        v8_objects_count(&functions->scripts.known) > MOST_FUNCTIONS / 4 ||
        functions->scripts.bytes > MOST_SCRIPT_BYTES)
        v8_functions_clear(functions);
}

/* ---- Reading ---- */

/* No name is a small integer, `undefined` or "". False if a name could not be read. */
static bool take_name(struct v8_heap *heap, struct v8_function *function, uint64_t string)
{
    if ((function->name && *function->name) || !v8_is_object(string))
        return true;
    free(function->name);
    function->name = v8_text(heap, string, LONGEST_NAME);
    if (function->name)
        return true;
    uint32_t type = v8_type(heap, string);
    return type != V8_NO_TYPE && !v8_is_string_type(type);
}

static bool read_scope(struct v8_heap *heap, struct v8_function *function, const uint64_t *scope)
{
    uint32_t flags = (uint32_t)scope[SCOPE_FLAGS]; /* a small integer in older versions */
    if (heap->layout.version.major < 13)
        flags = (uint32_t)v8_integer(scope[SCOPE_FLAGS]);
    uint64_t variables = scope[SCOPE_VARIABLE_COUNT] >> 32, rest[4];
    uint64_t word = 1 + heap->layout.scope_variables + variables +
                    (variables > MOST_LISTED_VARIABLES ? 1 : variables);
    size_t inferred = flags & SCOPE_HAS_NAME ? 2 : 0;
    size_t position = inferred + (flags & SCOPE_HAS_INFERRED_NAME ? 1 : 0);
    if (!v8_read(heap, function->scope, word * 8, rest, (position + 1) * 8))
        return false;
    bool is_position_first = heap->layout.scope_variables > SCOPE_POSITION;
    function->start = v8_script_place(
        function->script, v8_integer(is_position_first ? scope[SCOPE_POSITION] : rest[position]));
    return (inferred == 0 || take_name(heap, function, rest[0])) &&
           (position == inferred || take_name(heap, function, rest[inferred]));
}

static bool read_function(struct v8_heap *heap, struct v8_function *function)
{
    uint64_t scope[SCOPE_WORDS];
    if (v8_read_as(heap, function->scope, heap->layout.type_scope, scope, SCOPE_WORDS)) {
        if (!function->script || !read_scope(heap, function, scope))
            return false;
    } else { /* a builtin or an export of WebAssembly, which optimized code may inline */
        function->script = NULL;
        if (!take_name(heap, function, function->scope) || !function->name)
            return false;
    }
    if (!function->name)
        function->name = xstrdup("");
    if (!heap->layout.version.logs_columns &&
        !(function->script && script_has_map(function->script->logged)))
        function->start.column = 0;
    function->hash = hash_word(function->script_identity,
                               (uint64_t)function->start.line << 32 | function->start.column);
    function->hash = hash_bytes(function->hash, function->name, strlen(function->name));
    return true;
}

/* While a debugger or coverage watches a function, older versions put an object in between. */
static const struct v8_script *find_script(struct v8_functions *functions, uint64_t object)
{
    const size_t debug_info_script = 24;
    const struct v8_script *script = v8_script_at(&functions->scripts, object);
    if (script || functions->heap->layout.version.major > 11)
        return script;
    return v8_script_at(&functions->scripts, v8_field(functions->heap, object, debug_info_script));
}

const struct v8_function *v8_function_at(struct v8_functions *functions, uint64_t shared)
{
    struct v8_heap *heap = functions->heap;
    const struct v8_layout *layout = &heap->layout;
    shared &= ~(uint64_t)2;
    struct v8_function *function = v8_objects_find(&functions->known, shared);
    if (function && function->generation == heap->generation)
        return function;
    uint64_t words[SHARED_WORDS];
    if (!v8_read_as(heap, shared, layout->type_shared, words, SHARED_WORDS))
        return NULL;
    uint64_t scope = words[layout->shared_name / 8 % SHARED_WORDS];
    const struct v8_script *script =
        find_script(functions, words[layout->shared_script / 8 % SHARED_WORDS]);
    if (function && function->script && script && function->scope == scope &&
        function->script_identity == script->identity) {
        function->script = script;
        function->generation = heap->generation;
        return function;
    }
    function = xmalloc(sizeof *function);
    *function = (struct v8_function){.shared = shared,
                                     .generation = heap->generation,
                                     .scope = scope,
                                     .script_identity = script ? script->identity : 0,
                                     .script = script};
    if (!read_function(heap, function)) {
        release_function(function);
        return NULL;
    }
    v8_objects_add(&functions->known, shared, function);
    return function;
}

/* The wrappers that can come between a function and its bytecode have it in their first fields. */
static bool leads_to(struct v8_heap *heap, uint64_t object, uint64_t bytecode)
{
    uint64_t words[3];
    return object == bytecode || (v8_read(heap, object, 0, words, sizeof words) &&
                                  (words[1] == bytecode || words[2] == bytecode));
}

const struct v8_function *v8_function_with(struct v8_functions *functions, uint64_t shared,
                                           uint64_t bytecode)
{
    struct v8_heap *heap = functions->heap;
    uint64_t data = v8_field(heap, shared, SHARED_DATA);
    if (!v8_is_object(bytecode) ||
        (!leads_to(heap, data, bytecode) &&
         !(v8_type(heap, data) == heap->layout.type_code &&
           leads_to(heap, v8_field(heap, data, heap->layout.version.code_data), bytecode))))
        return NULL;
    return v8_function_at(functions, shared);
}

/* Its type is not checked: a closure that has moved loses its map, but keeps its fields. */
const struct v8_function *v8_function_of_frame(struct v8_functions *functions, uint64_t closure,
                                               uint64_t bytecode)
{
    const struct v8_heap *heap = functions->heap;
    return v8_function_with(functions, v8_field(heap, closure, heap->layout.function_shared),
                            bytecode);
}

/* ---- Spelling ---- */

static const struct {
    const char *name, *mark;
} tiers[] = {[V8_IGNITION] = {"Ignition", "~"},
             [V8_SPARKPLUG] = {"Sparkplug", "^"},
             [V8_MAGLEV] = {"Maglev", "+"},
             [V8_TURBOFAN] = {"Turbofan", "*"}};

struct logged_function v8_function_describe(const struct v8_function *function, enum v8_tier tier)
{
    return (struct logged_function){.name = *function->name ? function->name : "(anonymous)",
                                    .tier = tiers[tier].name,
                                    .file = function->script ? function->script->name : NULL,
                                    .line = function->start.line,
                                    .column = function->start.column,
                                    .kind = JITSCOPE_KIND_FUNCTION,
                                    .script = function->script ? function->script->logged : NULL};
}

char *v8_function_symbol(const struct v8_functions *functions, const struct v8_function *function,
                         enum v8_tier tier, bool is_osr, bool is_specialized)
{
    const struct v8_version *version = &functions->heap->layout.version;
    const char *file = function->script ? function->script->name : "";
    if (!version->logs_columns)
        return xformat("%s:%s%s %s:%u", tier == V8_SPARKPLUG ? "Function" : "LazyCompile",
                       tiers[tier].mark, function->name, file, function->start.line);
    return xformat("JS:%s%s%s%s %s:%u:%u", is_osr && version->logs_osr ? "o" : "", tiers[tier].mark,
                   is_specialized ? "'" : "", function->name, file, function->start.line,
                   function->start.column);
}

uint64_t v8_function_position(struct v8_functions *functions, const struct v8_function *function,
                              enum v8_tier tier, struct v8_place place, const char *no_line_reason)
{
    struct logged_function logged = v8_function_describe(function, tier);
    char *symbol = v8_function_symbol(functions, function, tier, false, false);
    logged.symbol = symbol;
    uint64_t address =
        code_log_place(functions->scripts.log, &logged, place.line, place.column, no_line_reason);
    free(symbol);
    return address;
}

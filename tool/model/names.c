/* Each runtime's style is a row of `prefixes`, or where no prefix gives it away, of `shapes`. */
#include "model/names.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "jitscope.h"

/* ---- Spans ---- */

static struct name_span span_of(const char *text)
{
    return (struct name_span){text, strlen(text)};
}

static struct name_span between(const char *start, const char *end)
{
    return (struct name_span){start, (size_t)(end - start)};
}

static const char *end_of(struct name_span span)
{
    return span.text + span.length;
}

static const char *find(struct name_span span, const char *text)
{
    return memmem(span.text, span.length, text, strlen(text));
}

static bool take_prefix(struct name_span *span, const char *prefix)
{
    size_t length = strlen(prefix);
    if (span->length < length || memcmp(span->text, prefix, length) != 0)
        return false;
    *span = between(span->text + length, end_of(*span));
    return true;
}

static bool take_suffix(struct name_span *span, const char *suffix)
{
    size_t length = strlen(suffix);
    if (span->length < length || memcmp(end_of(*span) - length, suffix, length) != 0)
        return false;
    span->length -= length;
    return true;
}

/* Takes a separator and up to nine digits off the end. */
static bool take_number(struct name_span *span, char separator, uint32_t *number)
{
    size_t at = span->length;
    uint32_t value = 0;
    for (uint32_t scale = 1;
         at > 0 && scale < 1000000000 && isdigit((unsigned char)span->text[at - 1]); scale *= 10)
        value += scale * (uint32_t)(span->text[--at] - '0');
    if (at == span->length || at == 0 || span->text[at - 1] != separator)
        return false;
    span->length = at - 1;
    *number = value;
    return true;
}

/* FILE, FILE:LINE or FILE:LINE:COLUMN. */
static void set_position(struct name_parts *parts, struct name_span place)
{
    uint32_t last = 0;
    if (take_number(&place, ':', &last) && take_number(&place, ':', &parts->line))
        parts->column = last;
    else
        parts->line = last;
    parts->file = place;
}

/* ---- Splitters. Each refines `parts`, whose function is the rest of the symbol. ---- */

static bool split_whole(struct name_parts *parts)
{
    return parts->function.length > 0;
}

/* `NAME (FILE:LINE:COLUMN)`. Without a line, FILE must look like a file's name, not like the end of
 * `StubRoutines (1)` or `call (int, int)`. */
static bool split_bracketed(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    if (!take_suffix(&rest, ")"))
        return false;
    size_t open = rest.length;
    for (int depth = 1; depth > 0; depth += (rest.text[open] == ')') - (rest.text[open] == '('))
        if (open-- == 0)
            return false;
    if (open == 0 || rest.text[open - 1] != ' ')
        return false;
    struct name_parts split = *parts;
    set_position(&split, between(rest.text + open + 1, end_of(rest)));
    if (split.line == 0 && (find(split.file, ",") || find(split.file, "..") ||
                            !(find(split.file, ".") || find(split.file, "/"))))
        return false;
    split.function.length = open - 1;
    *parts = split;
    return true;
}

/* V8: an optional `o` for on-stack replacement, the tier's mark, a `'` if the code is specialised
 * to its context, then `NAME FILE:LINE[:COLUMN]`. Names and paths may both hold spaces. */
static bool split_v8(struct name_parts *parts)
{
    static const char *const tiers[][2] = {
        {"~", "Ignition"}, {"^", "Sparkplug"}, {"+", "Maglev"},     {"*", "Turbofan"},
        {"o+", "Maglev"},  {"o*", "Turbofan"}, {"o^", "Sparkplug"},
    };
    static const char *const path_starts[] = {" file:", " node:", " http:", " https:", " /", " ["};
    for (size_t i = 0; i < COUNT_OF(tiers); i++) {
        if (take_prefix(&parts->function, tiers[i][0])) {
            parts->tier = span_of(tiers[i][1]);
            take_prefix(&parts->function, "'");
            break;
        }
    }
    struct name_span rest = parts->function;
    struct name_parts position = {0};
    set_position(&position, rest);
    const char *space = NULL;
    for (size_t i = 0; i < COUNT_OF(path_starts) && !space; i++)
        space = find(rest, path_starts[i]);
    if (!space)
        space = memrchr(rest.text, ' ', rest.length);
    if (space && position.file.length < rest.length) {
        parts->function = between(rest.text, space);
        set_position(parts, between(space + 1, end_of(rest)));
    }
    if (parts->function.length == 0)
        parts->function = span_of("(anonymous)");
    return true;
}

/* V8's WebAssembly: `NAME-INDEX-liftoff` or `-turbofan`, after the prefix of a function. */
static bool split_v8_function(struct name_parts *parts)
{
    bool liftoff = take_suffix(&parts->function, "-liftoff");
    if (!liftoff && !take_suffix(&parts->function, "-turbofan"))
        return split_v8(parts);
    parts->tier = span_of(liftoff ? "Liftoff" : "Turbofan");
    parts->kind = JITSCOPE_KIND_WASM;
    return true;
}

/* CPython: `QUALNAME:FILE`. */
static bool split_python(struct name_parts *parts)
{
    const char *colon = find(parts->function, ":");
    if (colon) {
        parts->file = between(colon + 1, end_of(parts->function));
        parts->function = between(parts->function.text, colon);
    }
    return true;
}

/* Julia numbers each compilation: `NAME_12`. The number stays, because nothing else tells the
 * methods of one generic function apart. */
static bool split_julia(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    uint32_t number = 0;
    return take_number(&rest, '_', &number);
}

/* PHP's tracing JIT: `NUMBER$FUNCTION$LINE`, with `-PARENT-EXIT` after a side trace's number. */
static bool split_php_trace(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    const char *dollar = find(rest, "$");
    if (!dollar)
        return false;
    parts->function = between(dollar + 1, end_of(rest));
    take_number(&parts->function, '$', &parts->line);
    return true;
}

/* LuaJIT's own map: `NUMBER::FILE:LINE`. The traces of one line merge. */
static bool split_lua_trace(struct name_parts *parts)
{
    const char *colons = find(parts->function, "::");
    if (colons) {
        set_position(parts, between(colons + 2, end_of(parts->function)));
        parts->function = span_of("trace");
    }
    return colons;
}

/* .NET: `TYPE [ASSEMBLY] CLASS::METHOD(ARGUMENTS)[TIER]`. The signature tells overloads apart. */
static bool split_dotnet(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    if (!take_suffix(&rest, "]") || !find(rest, "::"))
        return false;
    const char *open = memrchr(rest.text, '[', rest.length);
    if (!open || open == rest.text || open[-1] != ')' || !isalpha((unsigned char)open[1]))
        return false;
    parts->function = between(rest.text, open);
    parts->tier = between(open + 1, end_of(rest));
    return true;
}

/* Erlang: `MODULE:FUNCTION/ARITY`, after a `$` in maps, and with a suffix on its prologue. */
static bool split_erlang(struct name_parts *parts)
{
    struct name_span function = parts->function;
    take_prefix(&function, "$");
    take_suffix(&function, "-CodeInfoPrologue");
    struct name_span rest = function;
    uint32_t arity = 0;
    if (!take_number(&rest, '/', &arity) || !find(rest, ":") || find(rest, ": "))
        return false;
    parts->function = function;
    parts->tier = span_of("BeamAsm");
    return true;
}

/* The JVM: `TYPE CLASS.METHOD(ARGUMENTS)`, the same for every tier. */
static bool split_java(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    const char *space = find(rest, " "),
               *dot = space ? find(between(space, end_of(rest)), ".") : NULL;
    const char *open = find(rest, "(");
    return dot && open && open > dot && open[-1] != ' ' && space > rest.text && space[-1] != ':' &&
           take_suffix(&rest, ")");
}

/* Ours and SpiderMonkey's: `TIER: NAME (FILE:LINE:COLUMN)`, where tier and position may be absent.
 */
static bool split_labelled(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    size_t length = 0;
    while (length < rest.length && length <= JITSCOPE_MAX_TIER_NAME &&
           !strchr(":([{<\"'", rest.text[length]))
        length++;
    struct name_span name = between(rest.text + length, end_of(rest));
    if (length > 0 && length <= JITSCOPE_MAX_TIER_NAME && take_prefix(&name, ": ") && name.length) {
        parts->tier = between(rest.text, rest.text + length);
        parts->function = name;
    }
    return split_bracketed(parts) || parts->tier.length > 0;
}

/* ---- The tables ---- */

typedef bool splitter(struct name_parts *parts);

static const struct {
    const char *prefix, *tier;
    enum jitscope_kind kind;
    splitter *split; /* of what follows the prefix; NULL keeps the whole symbol as the function */
} prefixes[] = {
    {"JS:", "", JITSCOPE_KIND_FUNCTION, split_v8_function},
    {"LazyCompile:", "", JITSCOPE_KIND_FUNCTION, split_v8_function},
    {"Function:", "", JITSCOPE_KIND_FUNCTION, split_v8_function},
    {"InterpretedFunction:", "Ignition", JITSCOPE_KIND_FUNCTION, split_v8},
    {"Script:", "", JITSCOPE_KIND_FUNCTION, split_v8},
    {"Eval:", "", JITSCOPE_KIND_FUNCTION, split_v8},
    {"Builtin:", "Builtin", JITSCOPE_KIND_STUB, NULL},
    {"Stub:", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"Handler:", "IC", JITSCOPE_KIND_INLINE_CACHE, NULL},
    {"BytecodeHandler:", "Ignition", JITSCOPE_KIND_INTERPRETER, NULL},
    {"RegExp:", "RegExp", JITSCOPE_KIND_REGEXP, NULL},
    {"RegExp.", "RegExp", JITSCOPE_KIND_REGEXP, NULL},
    {"py::", "Python", JITSCOPE_KIND_FUNCTION, split_python},
    {"stub<", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"stub ", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"global::", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"$global::", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"StubRoutines ", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"julia_", "Julia", JITSCOPE_KIND_FUNCTION, split_julia},
    {"japi1_", "Julia", JITSCOPE_KIND_FUNCTION, split_julia},
    {"japi3_", "Julia", JITSCOPE_KIND_FUNCTION, split_julia},
    {"jfptr_", "Stub", JITSCOPE_KIND_TRAMPOLINE, NULL},
    {"jlcapi_", "Stub", JITSCOPE_KIND_TRAMPOLINE, NULL},
    {"JIT$$", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"JIT$", "Function JIT", JITSCOPE_KIND_FUNCTION, split_whole},
    {"TRACE-", "Trace", JITSCOPE_KIND_FUNCTION, split_php_trace},
    {"TRACE_", "Trace", JITSCOPE_KIND_FUNCTION, split_lua_trace},
};

static splitter *const shapes[] = {split_dotnet, split_erlang, split_java, split_labelled};

/* The kinds that SpiderMonkey's tiers imply. */
static const struct {
    const char *tier;
    enum jitscope_kind kind;
} tier_kinds[] = {
    {"IC", JITSCOPE_KIND_INLINE_CACHE},    {"BaselineIC", JITSCOPE_KIND_INLINE_CACHE},
    {"IonIC", JITSCOPE_KIND_INLINE_CACHE}, {"Trampoline", JITSCOPE_KIND_TRAMPOLINE},
    {"RegExp", JITSCOPE_KIND_REGEXP},      {"Wasm", JITSCOPE_KIND_WASM},
};

/* With no mark and no name, a function of V8's is a space and a position. */
static bool is_v8_anonymous(struct name_span rest)
{
    uint32_t number = 0;
    return take_number(&rest, ':', &number);
}

static bool split_by_prefix(struct name_parts *parts)
{
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        struct name_parts split = *parts;
        /* A space after the colon marks `Tier: name`, even if the tier is called "Stub". */
        if (prefixes[i].prefix[0] != parts->function.text[0] ||
            !take_prefix(&split.function, prefixes[i].prefix) ||
            (split.function.text[0] == ' ' && !is_v8_anonymous(split.function)))
            continue;
        split.tier = span_of(prefixes[i].tier);
        split.kind = prefixes[i].kind;
        if (!prefixes[i].split)
            split.function = parts->function;
        else if (!prefixes[i].split(&split) || split.function.length == 0)
            continue;
        *parts = split;
        return true;
    }
    return false;
}

void name_split(const char *symbol, struct name_parts *parts)
{
    *parts = (struct name_parts){span_of(symbol), span_of(""), span_of(""), 0, 0, 0};
    if (split_by_prefix(parts))
        return;
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        if (shapes[i](parts))
            break;
    for (size_t i = 0; i < COUNT_OF(tier_kinds); i++) {
        struct name_span rest = parts->tier;
        if (take_prefix(&rest, tier_kinds[i].tier) && rest.length == 0)
            parts->kind = tier_kinds[i].kind;
    }
}

char *name_merged(const struct name_parts *parts)
{
    const size_t room_for_numbers = 32;
    char *merged = xmalloc(parts->function.length + parts->file.length + room_for_numbers);
    char *end = mempcpy(merged, parts->function.text, parts->function.length);
    if (parts->file.length > 0 || parts->line > 0) {
        end = mempcpy(stpcpy(end, " ("), parts->file.text, parts->file.length);
        if (parts->line > 0)
            end += sprintf(end, ":%u", parts->line);
        if (parts->line > 0 && parts->column > 0)
            end += sprintf(end, ":%u", parts->column);
        *end++ = ')';
    }
    *end = '\0';
    return merged;
}

static bool ends_with_path(const char *path, const char *end, size_t end_length)
{
    size_t length = strlen(path);
    return end_length < length && path[length - end_length - 1] == '/' &&
           memcmp(path + length - end_length, end, end_length) == 0;
}

static bool is_place(const struct name_parts *parts, const char *place)
{
    size_t length = strlen(place);
    if (*place == '(' && place[length - 1] == ')') {
        place++;
        length -= 2;
    }
    int size = (int)parts->file.length;
    char *forms[] = {xformat("/%.*s", size, parts->file.text),
                     xformat("/%.*s:%u", size, parts->file.text, parts->line),
                     xformat("/%.*s:%u:%u", size, parts->file.text, parts->line, parts->column)};
    bool same = false;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        same |= ends_with_path(forms[i], place, length);
        free(forms[i]);
    }
    return same;
}

bool name_matches_place(const struct name_parts *parts, const char *text)
{
    size_t length = parts->function.length;
    if (parts->file.length == 0)
        return false;
    if (strncmp(text, parts->function.text, length) == 0 && text[length] == ' ' &&
        is_place(parts, text + length + 1))
        return true;
    return strchr(text, ':') && is_place(parts, text);
}

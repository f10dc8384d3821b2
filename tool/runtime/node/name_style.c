#include "runtime/node/name_style.h"

#include <string.h>

#include "base/memory.h"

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
        if (span_take_prefix(&parts->function, tiers[i][0])) {
            parts->tier = span_of(tiers[i][1]);
            span_take_prefix(&parts->function, "'");
            if (strchr(tiers[i][0], '^'))
                parts->no_line_reason = "node's own dump has wrong lines for Sparkplug's code; "
                                        "record it without --switches";
            break;
        }
    }
    struct name_span rest = parts->function;
    struct name_parts position = {0};
    name_set_position(&position, rest);
    const char *space = NULL;
    for (size_t i = 0; i < COUNT_OF(path_starts) && !space; i++)
        space = span_find(rest, path_starts[i]);
    if (!space)
        space = memrchr(rest.text, ' ', rest.length);
    if (space && position.file.length < rest.length) {
        parts->function = span_between(rest.text, space);
        name_set_position(parts, span_between(space + 1, span_end(rest)));
    }
    if (parts->function.length == 0)
        parts->function = span_of("(anonymous)");
    return true;
}

void node_split_function(const char *text, struct name_parts *parts)
{
    *parts =
        (struct name_parts){.function = span_of(text), .tier = span_of(""), .file = span_of("")};
    split_v8(parts);
}

/* V8's WebAssembly: `NAME-INDEX-liftoff` or `-turbofan`, after the prefix of a function. */
static bool split_v8_function(struct name_parts *parts)
{
    bool liftoff = span_take_suffix(&parts->function, "-liftoff");
    if (!liftoff && !span_take_suffix(&parts->function, "-turbofan"))
        return split_v8(parts);
    parts->tier = span_of(liftoff ? "Liftoff" : "Turbofan");
    parts->kind = JITSCOPE_KIND_WASM;
    return true;
}

static const struct name_prefix prefixes[] = {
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
    {0},
};

const struct name_style node_names = {prefixes, NULL};

/* Hosts of our own library. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "runtime/launch.h"
#include "runtime/names.h"
#include "runtime/runtime.h"

/* Dumps normally start in the default place, which a process can still write to after it has
 * changed its user or its mounts. But a dump names its IR listing by absolute path, so that must
 * not move later. */
static bool must_write_to_recording(char *const *command)
{
    (void)command;
    const char *detail = getenv("JITSCOPE_DETAIL");
    return (detail && strncmp(detail, "ir", 2) == 0) || !launch_can_write(launch_tmpdir());
}

/* `NAME (FILE:LINE:COLUMN)`. Without a line, FILE must look like a file's name, not like the end of
 * `StubRoutines (1)` or `call (int, int)`. */
static bool split_bracketed(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    if (!span_take_suffix(&rest, ")"))
        return false;
    size_t open = rest.length;
    for (int depth = 1; depth > 0; depth += (rest.text[open] == ')') - (rest.text[open] == '('))
        if (open-- == 0)
            return false;
    if (open == 0 || rest.text[open - 1] != ' ')
        return false;
    struct name_parts split = *parts;
    name_set_position(&split, span_between(rest.text + open + 1, span_end(rest)));
    if (split.line == 0 && (span_find(split.file, ",") || span_find(split.file, "..") ||
                            !(span_find(split.file, ".") || span_find(split.file, "/"))))
        return false;
    split.function.length = open - 1;
    *parts = split;
    return true;
}

/* The kinds that SpiderMonkey's tiers imply. */
static const struct {
    const char *tier;
    enum jitscope_kind kind;
} tier_kinds[] = {
    {"IC", JITSCOPE_KIND_INLINE_CACHE},    {"BaselineIC", JITSCOPE_KIND_INLINE_CACHE},
    {"IonIC", JITSCOPE_KIND_INLINE_CACHE}, {"Trampoline", JITSCOPE_KIND_TRAMPOLINE},
    {"RegExp", JITSCOPE_KIND_REGEXP},      {"Wasm", JITSCOPE_KIND_WASM},
};

/* Ours and SpiderMonkey's: `TIER: NAME (FILE:LINE:COLUMN)`. Tier and position may be absent. */
static bool split_labelled(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    size_t length = 0;
    while (length < rest.length && length <= JITSCOPE_MAX_TIER_NAME &&
           !strchr(":([{<\"'", rest.text[length]))
        length++;
    struct name_span name = span_between(rest.text + length, span_end(rest));
    if (length > 0 && length <= JITSCOPE_MAX_TIER_NAME && span_take_prefix(&name, ": ") &&
        name.length) {
        parts->tier = span_between(rest.text, rest.text + length);
        parts->function = name;
    }
    for (size_t i = 0; i < COUNT_OF(tier_kinds); i++) {
        struct name_span tier = parts->tier;
        if (span_take_prefix(&tier, tier_kinds[i].tier) && tier.length == 0)
            parts->kind = tier_kinds[i].kind;
    }
    return split_bracketed(parts) || parts->tier.length > 0;
}

static const struct name_style names = {NULL, split_labelled};

const struct runtime library_runtime = {
    .name = "jitscope",
    .names = &names,
    .files = {"libjitscope.so*", "libjitscope_*.so", "jitscope.so", "jitscope-*.node"},
    .settings =
        {
            {"JITSCOPE", "jitdump", .merge = RUNTIME_OUTPUT},
            {"JITSCOPE_DIR", "{recording}", .only_if = must_write_to_recording},
        },
    .unnamed_remedy =
        "have the JIT write a jitdump or a perf map; if it embeds jitscope, set JITSCOPE=jitdump",
    .stack_remedy = "have the JIT keep frame pointers, or have it describe its frames and "
                    "record with --call-graph dwarf",
};

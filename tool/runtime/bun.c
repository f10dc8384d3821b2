/* Bun, and its engine JavaScriptCore. */
#include "runtime/launch.h"
#include "runtime/names.h"

enum {
    HASH_LENGTH = 6
};

/* `NAME#HASH`. There is no file, so the hash of the source stays: it alone tells two functions of
 * one name apart. */
static bool split_hashed(struct name_parts *parts)
{
    return parts->function.length > HASH_LENGTH;
}

static const struct name_prefix prefixes[] = {
    {"JSC-Baseline: ", "Baseline", JITSCOPE_KIND_FUNCTION, split_hashed},
    {"JSC-DFG: ", "DFG", JITSCOPE_KIND_FUNCTION, split_hashed},
    {"JSC-FTL: ", "FTL", JITSCOPE_KIND_FUNCTION, split_hashed},
    {"JSC-InlineCache: ", "IC", JITSCOPE_KIND_INLINE_CACHE, NULL},
    {"JSC-YarrJIT: ", "RegExp", JITSCOPE_KIND_REGEXP, NULL},
    {"JSC-Wasm", "Wasm", JITSCOPE_KIND_WASM, NULL},
    {"JSC-", "Stub", JITSCOPE_KIND_STUB, NULL},
    {0},
};

static const struct name_style names = {prefixes, NULL};

/* JavaScriptCore aborts if it cannot make its dump and map it. BUN_JSC_jitDumpDirectory is of no
 * use: Bun 1.3 aborts with any value. */
static bool has_tmpdir(char *const *command)
{
    (void)command;
    return launch_can_dump(launch_tmpdir());
}

const struct runtime bun_runtime = {
    .name = "Bun",
    .names = &names,
    .files = {"bun", "bunx"},
    /* Bun exits on a BUN_JSC_ variable that it does not know. */
    .settings = {{"BUN_JSC_useJITDump", "1", .only_if = has_tmpdir,
                  .proof = {"bun", "bun", "useJITDump", .required = true}}},
    .unnamed_remedy = "set BUN_JSC_useJITDump=1",
    .stack_remedy = "JavaScriptCore's interpreted functions have no names, so they show as the "
                    "interpreter",
};

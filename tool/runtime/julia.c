/* Julia. */
#include "runtime/names.h"
#include "runtime/runtime.h"

/* Julia numbers each compilation: `NAME_12`. The number stays, because nothing else tells the
 * methods of one generic function apart. */
static bool split_julia(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    uint32_t number = 0;
    return span_take_number(&rest, '_', &number);
}

static const struct name_prefix prefixes[] = {
    {"julia_", "Julia", JITSCOPE_KIND_FUNCTION, split_julia},
    {"japi1_", "Julia", JITSCOPE_KIND_FUNCTION, split_julia},
    {"japi3_", "Julia", JITSCOPE_KIND_FUNCTION, split_julia},
    {"jfptr_", "Stub", JITSCOPE_KIND_TRAMPOLINE, NULL},
    {"jlcapi_", "Stub", JITSCOPE_KIND_TRAMPOLINE, NULL},
    {0},
};

static const struct name_style names = {prefixes, NULL};

const struct runtime julia_runtime = {
    .name = "Julia",
    .names = &names,
    .files = {"julia", "libjulia*.so*"},
    .settings = {{"ENABLE_JITPROFILING", "1", .merge = RUNTIME_DEFAULT}},
    .unnamed_remedy = "set ENABLE_JITPROFILING=1",
    .stack_remedy = "record with --call-graph fp if the stacks stop in Julia code, and with "
                    "--call-graph dwarf if they stop in a C library",
};

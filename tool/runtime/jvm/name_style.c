#include "runtime/jvm/name_style.h"

/* The JVM: `TYPE CLASS.METHOD(ARGUMENTS)`, the same for every tier. */
static bool split_java(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    const char *space = span_find(rest, " "),
               *dot = space ? span_find(span_between(space, span_end(rest)), ".") : NULL;
    const char *open = span_find(rest, "(");
    return dot && open && open > dot && open[-1] != ' ' && space > rest.text && space[-1] != ':' &&
           span_take_suffix(&rest, ")");
}

static const struct name_prefix prefixes[] = {
    {"StubRoutines ", "Stub", JITSCOPE_KIND_STUB, NULL},
    {0},
};

const struct name_style jvm_names = {prefixes, split_java};

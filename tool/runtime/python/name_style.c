#include "runtime/python/name_style.h"

/* CPython: `QUALNAME:FILE`. */
static bool split_python(struct name_parts *parts)
{
    const char *colon = span_find(parts->function, ":");
    if (colon) {
        parts->file = span_between(colon + 1, span_end(parts->function));
        parts->function = span_between(parts->function.text, colon);
    }
    return true;
}

static const struct name_prefix prefixes[] = {
    {"py::", "Python", JITSCOPE_KIND_FUNCTION, split_python},
    {0},
};

const struct name_style python_names = {prefixes, NULL};

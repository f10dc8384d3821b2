#include "runtime/dotnet/name_style.h"

/* .NET: `TYPE [ASSEMBLY] CLASS::METHOD(ARGUMENTS)[TIER]`. The signature tells overloads apart. */
static bool split_dotnet(struct name_parts *parts)
{
    struct name_span rest = parts->function;
    if (!span_take_suffix(&rest, "]") || !span_find(rest, "::"))
        return false;
    const char *open = memrchr(rest.text, '[', rest.length);
    if (!open || open == rest.text || open[-1] != ')' || !isalpha((unsigned char)open[1]))
        return false;
    parts->function = span_between(rest.text, open);
    parts->tier = span_between(open + 1, span_end(rest));
    return true;
}

static const struct name_prefix prefixes[] = {
    {"stub<", "Stub", JITSCOPE_KIND_STUB, NULL},
    {"stub ", "Stub", JITSCOPE_KIND_STUB, NULL},
    {0},
};

const struct name_style dotnet_names = {prefixes, split_dotnet};

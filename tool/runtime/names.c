#include "runtime/names.h"

#include "runtime/runtime.h"

/* `Stub: name` is a tier and a name, though "Stub:" is also a prefix. But a function with no name
 * has a space after its prefix too, and then a position. */
static bool is_label(struct name_span rest)
{
    uint32_t number = 0;
    return rest.text[0] == ' ' && !span_take_number(&rest, ':', &number);
}

static bool split_by_prefix(const struct name_prefix *row, struct name_parts *parts)
{
    for (; row && row->prefix; row++) {
        if (row->prefix[0] != parts->function.text[0])
            continue;
        struct name_parts split = *parts;
        if (!span_take_prefix(&split.function, row->prefix) || is_label(split.function))
            continue;
        split.tier = span_of(row->tier);
        split.kind = row->kind;
        if (!row->split)
            split.function = parts->function;
        else if (!row->split(&split) || split.function.length == 0)
            continue;
        *parts = split;
        return true;
    }
    return false;
}

void name_split(const char *symbol, struct name_parts *parts)
{
    *parts = (struct name_parts){span_of(symbol), span_of(""), span_of(""), 0, 0, 0, NULL};
    for (size_t i = 0; i < runtime_count; i++)
        if (runtimes[i]->names && split_by_prefix(runtimes[i]->names->prefixes, parts))
            return;
    for (size_t i = 0; i < runtime_count; i++)
        if (runtimes[i]->names && runtimes[i]->names->split && runtimes[i]->names->split(parts))
            return;
}

void code_parts(const struct code *code, struct name_parts *parts)
{
    const struct jitscope_record *record =
        code->flags & CODE_HAS_NOTES ? &code_detail(code)->record : NULL;
    if (record && (*record->tier || *record->file)) {
        *parts = (struct name_parts){span_of(record->name),
                                     span_of(record->tier),
                                     span_of(record->file),
                                     record->line,
                                     record->column,
                                     record->kind,
                                     NULL};
        return;
    }
    name_split(code->name, parts);
    if (record && record->kind != JITSCOPE_KIND_FUNCTION)
        parts->kind = record->kind;
}

#include "model/names.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

void name_set_position(struct name_parts *parts, struct name_span place)
{
    uint32_t last = 0;
    if (span_take_number(&place, ':', &last) && span_take_number(&place, ':', &parts->line))
        parts->column = last;
    else
        parts->line = last;
    parts->file = place;
}

char *name_merged(const struct name_parts *parts)
{
    const size_t numbers_size = 32;
    char *merged = xmalloc(parts->function.length + parts->file.length + numbers_size);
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

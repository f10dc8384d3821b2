/* Parts of a text, and the means to take it apart. */
#ifndef TOOL_MODEL_SPAN_H
#define TOOL_MODEL_SPAN_H

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Not NUL-ended. An absent part has length 0, never NULL text. */
struct name_span {
    const char *text;
    size_t length;
};

static inline struct name_span span_of(const char *text)
{
    return (struct name_span){text, strlen(text)};
}

static inline struct name_span span_between(const char *start, const char *end)
{
    return (struct name_span){start, (size_t)(end - start)};
}

static inline const char *span_end(struct name_span span)
{
    return span.text + span.length;
}

static inline const char *span_find(struct name_span span, const char *text)
{
    return memmem(span.text, span.length, text, strlen(text));
}

static inline bool span_take_prefix(struct name_span *span, const char *prefix)
{
    size_t length = strlen(prefix);
    if (span->length < length || memcmp(span->text, prefix, length) != 0)
        return false;
    *span = span_between(span->text + length, span_end(*span));
    return true;
}

static inline bool span_take_suffix(struct name_span *span, const char *suffix)
{
    size_t length = strlen(suffix);
    if (span->length < length || memcmp(span_end(*span) - length, suffix, length) != 0)
        return false;
    span->length -= length;
    return true;
}

/* Takes a separator and up to nine digits off the end. */
static inline bool span_take_number(struct name_span *span, char separator, uint32_t *number)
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

#endif

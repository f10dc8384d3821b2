/* The syntax of JITSCOPE: NAME[:KEY=VALUE]..., separated by commas. Spaces around each word and the
 * case of names, keys and choices do not matter. A value may hold colons, but no comma. */
#ifndef JSCOPE_BASE_OPTIONS_H
#define JSCOPE_BASE_OPTIONS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/reason.h"

/* Part of a longer string, with no NUL at its end. */
struct jscope_span {
    const char *text;
    size_t length;
};

struct jscope_span jscope_span_of(const char *text); /* trimmed */
bool jscope_span_is(struct jscope_span span, const char *word);

/* Takes the next item from *list, or returns false at its end. */
bool jscope_options_next(const char **list, struct jscope_span *name, struct jscope_span *options);

/* Set `choices` and `number` for a choice, whose index is stored; `number` alone for a number,
 * which may end in k, m or g for powers of 1024; or `text`. Values that are not given stay as they
 * are. */
struct jscope_option {
    const char *key;
    const char *const *choices; /* ends with NULL */
    uint64_t *number;
    uint64_t least, most;
    struct jscope_span *text;
};

/* Gives -EINVAL for an unknown key or a bad value, and says what would be right. */
int jscope_options_parse(struct jscope_span options, const struct jscope_option *table,
                         size_t count, struct jscope_reason *reason);

/* Sets one option from its value. */
int jscope_option_set(const struct jscope_option *option, struct jscope_span value,
                      struct jscope_reason *reason);

/* Appends a word to a list for a message. */
void jscope_options_list(char *list, size_t size, const char *word);

/* A width for printing a span with "%.*s". */
static inline int jscope_span_width(struct jscope_span span)
{
    return span.length < 80 ? (int)span.length : 80;
}

#endif

/* Splits the names that runtimes give their code into function, tier and position. */
#ifndef TOOL_MODEL_NAMES_H
#define TOOL_MODEL_NAMES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Part of a symbol, or a constant; not NUL-ended. An absent part has length 0, never NULL text. */
struct name_span {
    const char *text;
    size_t length;
};

struct name_parts {
    struct name_span function;
    struct name_span tier; /* such as "Turbofan", "OptimizedTier1" or "Builtin" */
    struct name_span file;
    uint32_t line, column; /* 0 if unknown */
    uint32_t kind;         /* an enum jitscope_kind */
};

/* A symbol in no known style is all function. The parts last as long as `symbol`. */
void name_split(const char *symbol, struct name_parts *parts);

/* "function (file:line:column)", less the parts that are absent. It is the same for all tiers of a
 * function, and differs between functions that only share a name. The caller frees it. */
char *name_merged(const struct name_parts *parts);

/* Whether a user's text names the function by its place: "NAME PLACE", or a PLACE with a line. That
 * is FILE, FILE:LINE or FILE:LINE:COLUMN, perhaps in brackets, with any number of the folders. */
bool name_matches_place(const struct name_parts *parts, const char *text);

#endif

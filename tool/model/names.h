/* The parts of a name of JIT code: function, tier and position. runtime/names.h finds them. */
#ifndef TOOL_MODEL_NAMES_H
#define TOOL_MODEL_NAMES_H

#include "model/span.h"

struct name_parts {
    struct name_span function;
    struct name_span tier; /* such as "Turbofan", "OptimizedTier1" or "Builtin" */
    struct name_span file;
    uint32_t line, column; /* 0 if unknown */
    uint32_t kind;         /* an enum jitscope_kind */
    /* If not NULL, the lines that the runtime's own dump gives such code are wrong, for this
     * reason. */
    const char *no_line_reason;
};

/* Sets the file, line and column from FILE, FILE:LINE or FILE:LINE:COLUMN. */
void name_set_position(struct name_parts *parts, struct name_span place);

/* "function (file:line:column)", less the parts that are absent. It is the same for all tiers of a
 * function, and differs between functions that only share a name. The caller frees it. */
char *name_merged(const struct name_parts *parts);

/* Whether a user's text names the function by its place: "NAME PLACE", or a PLACE with a line. That
 * is FILE, FILE:LINE or FILE:LINE:COLUMN, perhaps in brackets, with any number of the folders. */
bool name_matches_place(const struct name_parts *parts, const char *text);

#endif

/* Splits the names that runtimes give their code into function, tier and position. Dumps and maps
 * do not say who wrote them, so the style of every runtime is tried, in the order of the table. */
#ifndef TOOL_RUNTIME_NAMES_H
#define TOOL_RUNTIME_NAMES_H

#include "model/code.h"

/* Refines `parts`, whose function is the rest of the name. False if the name is not in its style.
 */
typedef bool name_splitter(struct name_parts *parts);

struct name_prefix {
    const char *prefix, *tier;
    enum jitscope_kind kind;
    name_splitter
        *split; /* of what follows the prefix; NULL keeps the whole name as the function */
};

/* How one runtime names its code. Either field may be NULL. */
struct name_style {
    const struct name_prefix *prefixes; /* ends with a zero row */
    name_splitter *split; /* for names with no prefix; it changes `parts` only if it gives true */
};

/* A name in no known style is all function. The parts last as long as `symbol`. */
void name_split(const char *symbol, struct name_parts *parts);

/* Takes the parts from the code's detail record if it has one, else from its name. */
void code_parts(const struct code *code, struct name_parts *parts);

#endif

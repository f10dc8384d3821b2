/* Finds the code that a user means by a name, a position or an address. */
#ifndef TOOL_ANNOTATE_MATCH_H
#define TOOL_ANNOTATE_MATCH_H

#include "annotate/annotation.h"

/* Best first. Only the candidates of the best quality are kept. */
enum match_quality {
    QUALITY_EXACT,
    QUALITY_LAST_WORD,
    QUALITY_PART,
    QUALITY_ANY_CASE,
    QUALITY_NONE
};

struct candidate {
    const struct annotation_target *target;
    const char *function; /* "NAME FILE:LINE", interned; that of a callee if it is inlined here */
    bool inlined;
};

struct matches {
    const char *text, *tier; /* what is sought; the tier may be NULL */
    enum match_quality quality;
    VEC(struct candidate) candidates;
    VEC(struct annotation_target *) unsampled;
    struct interner functions;
};

void matches_begin(struct matches *matches, const char *text, const char *tier);
void matches_search_profile(struct matches *matches, const struct profile *profile,
                            const struct annotator *annotator);
/* Adds JIT code that has no samples. Call it after searching the profile. */
void matches_search_table(struct matches *matches, struct code_table *table);

/* Keeps only the compilations of one function, most samples first. If there is no such function, or
 * more than one, it says so and gives false. `where` names the input. */
bool matches_choose(struct matches *matches, const char *where);

void matches_free(struct matches *matches);

#endif

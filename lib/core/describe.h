/* Turns a jitscope_code and its notes into entries for the registry: one, or one for each named
 * range. Whatever is unsound, or finds no memory, is left out, and the name always remains. */
#ifndef JSCOPE_CORE_DESCRIBE_H
#define JSCOPE_CORE_DESCRIBE_H

#include "core/scope.h"

/* Valid only until the next entry. */
struct jscope_entry {
    uint64_t start;
    uint32_t length;
    uint32_t tier;
    const void *bytes; /* NULL unless they are known to be readable */
    const char *label;
    size_t label_length;
    bool label_is_cut;            /* the label's last bytes give way to a mark */
    struct jitscope_part payload; /* for its record; may be empty */
};

/* The entry for a plain name. */
void jscope_entry_name(struct jscope_entry *entry, const char *name);

/* Writes the mark over the end of a label that was cut. */
void jscope_entry_mark_cut(char *label, size_t length);

typedef int jscope_entry_fn(struct jitscope *scope, const struct jscope_entry *entry,
                            void *context);

/* Under the lock. Gives the first error of `take`, or else -EBADMSG or -ENOBUFS with a reason if
 * something was left out. */
int jscope_describe(struct jitscope *scope, const struct jitscope_code *code, jscope_entry_fn *take,
                    void *context, struct jscope_reason *reason);

/* Before the host runs again, and so may change a table that the codes have shared. */
void jscope_describe_end(struct jitscope *scope);

void jscope_describer_free(struct jitscope *scope);

#endif

/* Turns a jitscope_code and its notes into entries for the registry: one, or one for each named
 * range. Whatever is unsound, or finds no memory, is left out, and the name always remains. */
#ifndef JSCOPE_CORE_DESCRIBE_H
#define JSCOPE_CORE_DESCRIBE_H

#include "core/encode.h"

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

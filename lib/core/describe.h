/* Turns a jitscope_code and its notes into entries for the registry: one for the whole code, or one
 * for each named range. Notes that are malformed, or for which memory is short, are left out, but
 * the name is always kept. */
#ifndef JSCOPE_CORE_DESCRIBE_H
#define JSCOPE_CORE_DESCRIBE_H

#include "core/encode.h"

typedef int jscope_entry_fn(struct jitscope *scope, const struct jscope_entry *entry,
                            void *context);

/* Calls `take` with each entry. Gives its first error; or else, if notes were left out, -EBADMSG or
 * -ENOBUFS with a reason. Needs the lock. */
int jscope_describe(struct jitscope *scope, const struct jitscope_code *code, jscope_entry_fn *take,
                    void *context, struct jscope_reason *reason);

/* Call before returning to the host. It forgets the last .eh_frame, which the host may then
 * change. */
void jscope_describe_end(struct jitscope *scope);

void jscope_describer_free(struct jitscope *scope);

#endif

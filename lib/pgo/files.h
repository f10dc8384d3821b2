/* Writes a scope's PGO counts and coverage, and merges counts into shared files. Every function
 * needs the scope's lock, and explains its errors in `reason`. */
#ifndef JSCOPE_PGO_FILES_H
#define JSCOPE_PGO_FILES_H

#include "base/reason.h"
#include "base/writer.h"
#include "core/scope.h"

#define JSCOPE_PGO_TEXT 0u /* in place of a raw version */

/* `loaded` adds the counts that were loaded. */
int jscope_pgo_write(struct jitscope *scope, uint32_t version, bool loaded,
                     struct jscope_writer *writer, struct jscope_reason *reason);

/* Adds to a file, which other processes may share, what was counted since the last merge there. */
int jscope_pgo_merge(struct jitscope *scope, uint32_t version, const char *path,
                     struct jscope_reason *reason);

int jscope_pgo_write_coverage(struct jitscope *scope, struct jscope_writer *writer,
                              struct jscope_reason *reason);

#endif

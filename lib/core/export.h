/* Files that appear whole or not at all. */
#ifndef JSCOPE_CORE_EXPORT_H
#define JSCOPE_CORE_EXPORT_H

#include "core/scope.h"

/* Fills `path`, of JSCOPE_PATH_MAX bytes, replacing %p, %h and %%. */
int jscope_export_path(struct jscope_span pattern, char *path, struct jscope_reason *reason);

typedef int jscope_export_fn(void *context, struct jscope_writer *writer);

/* Has `fill` write a temporary file beside `path`, and renames that into place. It explains the
 * file's errors in `reason`, and leaves that alone for an error of `fill` itself. */
int jscope_export_atomically(struct jitscope *scope, const char *path, jscope_export_fn *fill,
                             void *context, struct jscope_reason *reason);

#endif

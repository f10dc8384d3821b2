/* Files that are written in one go, and appear complete or not at all. */
#ifndef JSCOPE_BASE_WHOLE_FILE_H
#define JSCOPE_BASE_WHOLE_FILE_H

#include "base/options.h"
#include "base/writer.h"

/* Fills `path`, of JSCOPE_PATH_MAX bytes, with `pattern` after replacing %p, %h and %%. */
int jscope_path_expand(struct jscope_span pattern, char *path, struct jscope_reason *reason);

/* Writes a file's contents. */
typedef int jscope_fill_fn(void *context, struct jscope_writer *writer);

/* Runs `fill` with a writer that ends in `write`, and flushes that. */
int jscope_write_buffered(const struct jscope_heap *heap, jitscope_write_fn *write, void *target,
                          size_t buffer_size, jscope_fill_fn *fill, void *context);

/* Has `fill` write a temporary file beside `path`, and renames that into place. Errors of the file
 * are explained in `reason`; `fill` must explain its own. */
int jscope_write_atomically(const struct jscope_heap *heap, const char *path, jscope_fill_fn *fill,
                            void *context, struct jscope_reason *reason);

#endif

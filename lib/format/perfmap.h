/* Lines of a perf map (Linux's tools/perf/Documentation/jit-interface.txt), of an offline map, and
 * of CoreCLR's perfinfo map. */
#ifndef JSCOPE_FORMAT_PERFMAP_H
#define JSCOPE_FORMAT_PERFMAP_H

#include "base/buf.h"
#include "jitscope.h"

void jscope_perfmap_put_line(struct jscope_buf *out, uint64_t start, uint64_t length,
                             const char *name, size_t name_length);
void jscope_perfmap_put_image(struct jscope_buf *out, const struct jitscope_image *image);

#endif

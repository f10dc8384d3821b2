/* Maglev's inlined calls, where its code has no source positions.
 *
 * Each point at which the code can deoptimize has a "translation" that lists the JavaScript frames
 * there. That is exact for calls, which are such points. Any other instruction is given the frames
 * of the next point, and no line. */
#ifndef TOOL_RUNTIME_NODE_MAGLEV_H
#define TOOL_RUNTIME_NODE_MAGLEV_H

#include "runtime/node/optimized.h"

void v8_maglev_lines(struct v8_functions *functions, const struct v8_optimized *code,
                     struct v8_lines *lines);

#endif

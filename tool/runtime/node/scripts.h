/* V8's scripts: their names, and the lines of positions in their text. */
#ifndef TOOL_RUNTIME_NODE_SCRIPTS_H
#define TOOL_RUNTIME_NODE_SCRIPTS_H

#include "base/memory.h"
#include "jitfiles/code_log.h"
#include "runtime/node/heap.h"
#include "runtime/node/objects.h"

struct v8_script {
    uint64_t object, generation, identity;
    char *name;                /* made from a hash of its text, if it has none */
    VEC(uint32_t) line_starts; /* empty if it has no text */
    struct script *logged;     /* with its source map; or NULL */
    uint32_t length;
    int32_t line_offset, column_offset;
};

struct v8_scripts {
    struct v8_heap *heap;
    struct code_log *log;
    struct v8_objects known;
    size_t bytes; /* roughly, of all that were ever in `known` since it was last empty */
};

struct v8_place {
    uint32_t line, column; /* 0 if unknown */
};

struct v8_scripts v8_scripts_new(struct v8_heap *heap, struct code_log *log);
void v8_scripts_clear(struct v8_scripts *scripts);

/* NULL if it cannot be read. It lasts until the heap's generation changes. */
const struct v8_script *v8_script_at(struct v8_scripts *scripts, uint64_t object);

/* `position` counts UTF-16 units. `script` may be NULL. */
struct v8_place v8_script_place(const struct v8_script *script, int64_t position);

/* The same, with no column unless a source map needs it: columns would triple a table's rows. */
struct v8_place v8_script_line(const struct v8_script *script, int64_t position);

/* Whether a loop statement starts at the position, or the text cannot be read. */
bool v8_script_may_loop_at(struct v8_heap *heap, const struct v8_script *script, int64_t position);

#endif

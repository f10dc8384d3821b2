/* Intel's JIT profiling API as a collector sees it; ittapi's jitprofiling.h specifies it. Any
 * pointer may be NULL, and none outlives the call. */
#ifndef ADAPTERS_ITT_API_H
#define ADAPTERS_ITT_API_H

#include <stdint.h>

enum itt_event {
    ITT_SHUTDOWN = 2,
    ITT_LOAD = 13,
    ITT_UNLOAD = 14,
    ITT_UPDATE = 15,
    ITT_INLINE = 16,
    ITT_UPDATE_V2 = 17,
    ITT_LOAD_V2 = 21,
    ITT_LOAD_V3 = 22
};

struct itt_line {
    uint32_t end; /* the offset at which this line's bytes END */
    uint32_t line;
};

struct itt_load {
    uint32_t id;
    const char *name;
    const void *start;
    uint32_t length, line_count;
    const struct itt_line *lines;
    uint32_t class_id;
    const char *class_file, *file;
};

/* Also the start of version 3. A module's name follows, which we do not use. */
struct itt_load_v2 {
    uint32_t id;
    const char *name;
    const void *start;
    uint32_t length, line_count;
    const struct itt_line *lines;
    const char *class_file, *file;
};

struct itt_inline {
    uint32_t id, parent;
    const char *name;
    const void *start;
    uint32_t length, line_count;
    const struct itt_line *lines;
    const char *class_file, *file;
};

/* What an update of version 2 begins with. */
struct itt_update_v2 {
    const void *start;
};

#endif

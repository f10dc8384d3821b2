/* The layout of a jitdump, from Linux's tools/perf/Documentation/jitdump-specification.txt, and of
 * our extensions, from docs/formats.md. Records are unaligned: copy these structs in and out. */
#ifndef JSCOPE_FORMAT_JITDUMP_LAYOUT_H
#define JSCOPE_FORMAT_JITDUMP_LAYOUT_H

#include <stdint.h>

#define JSCOPE_JITDUMP_MAGIC 0x4A695444u
#define JSCOPE_JITDUMP_VERSION 1u /* the specification's title says 2, which perf refuses */
#define JSCOPE_EXTENSION_TAG 0x5043534Au
#define JSCOPE_EXTENSION_VERSION 1u

enum jscope_jitdump_id {
    JSCOPE_JITDUMP_LOAD,
    JSCOPE_JITDUMP_MOVE,
    JSCOPE_JITDUMP_DEBUG_INFO,
    JSCOPE_JITDUMP_CLOSE,
    JSCOPE_JITDUMP_UNWINDING_INFO
};

enum jscope_extension_type {
    JSCOPE_EXTENSION_DETAIL = 1,
    JSCOPE_EXTENSION_UNLOAD,
    JSCOPE_EXTENSION_SOURCE,
    JSCOPE_EXTENSION_IMAGE,
    JSCOPE_EXTENSION_UNWINDING,
    JSCOPE_EXTENSION_PATCH = 6,
    JSCOPE_EXTENSION_EVENT = 7,
    JSCOPE_EXTENSION_PADDING = 8
};

struct jscope_jitdump_header {
    uint32_t magic, version, size, machine, reserved, pid;
    uint64_t time, flags;
};

struct jscope_jitdump_prefix {
    uint32_t id, size;
    uint64_t time;
};

struct jscope_jitdump_load { /* then the name, a NUL and the code, never padded */
    struct jscope_jitdump_prefix prefix;
    uint32_t pid, tid;
    uint64_t vma, address, length, index;
};

struct jscope_jitdump_debug { /* then the entries */
    struct jscope_jitdump_prefix prefix;
    uint64_t address, count;
};

struct jscope_jitdump_entry { /* then the file name and a NUL */
    uint64_t address;
    uint32_t line, column;
};

struct jscope_jitdump_unwinding { /* follows a prefix or an extension; then the data */
    uint64_t data_size, header_size, mapped_size;
};

struct jscope_jitdump_extension {
    struct jscope_jitdump_debug debug;
    uint32_t tag;
    uint16_t version, type;
};

#endif

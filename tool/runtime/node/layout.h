/* Where one build of V8 keeps things. Offsets are in bytes from an object's first word. */
#ifndef TOOL_RUNTIME_NODE_LAYOUT_H
#define TOOL_RUNTIME_NODE_LAYOUT_H

#include "base/range_map.h"
#include "native/module.h"

enum {
    V8_TRANSLATION_OPCODES = 45
};

/* What no symbol tells, and so was found for each version. */
struct v8_version {
    uint32_t major, minor;

    /* A Code object. Up to V8 10 the instructions are in it, and `code_start` is 0. */
    uint32_t code_data;  /* its deoptimization data, or for Sparkplug its bytecode */
    uint32_t code_table; /* its source positions, or for Sparkplug its bytecodes' offsets */
    uint32_t code_stream, code_start, code_flags, code_size;
    uint32_t code_header; /* the distance from the object to the instructions that it holds */
    uint32_t kind_regexp, kind_js_to_wasm;
    uint32_t specialized_flag; /* code for one closure, which V8's log marks; or 0 */

    uint32_t deopt_literals, deopt_function; /* indexes in deoptimization data */
    uint32_t bytecode_positions;
    bool positions_have_flags; /* two bits, and not a sign, go with each step in the code */

    /* How V8's log spells things. */
    bool logs_columns, logs_osr;
    const char *regexp_prefix; /* if not NULL, the source is quoted and flags follow */

    struct {
        uint32_t modules;                       /* the root of the code manager's tree */
        uint32_t wire_bytes, code;              /* in a module; `code` is the root of a tree */
        uint32_t size, index, flags, kind_bits; /* in a piece of code */
    } wasm;
};

struct v8_layout {
    struct v8_version version;

    /* From the `v8dbg_` symbols that V8 exports for debuggers. */
    uint32_t type_code, type_stream, type_shared, type_scope, type_script;
    uint32_t type_bytecode, kind_sparkplug;
    uint32_t function_shared, shared_name, shared_script, scope_variables, bytecode_data;

    /* From the symbol table. What a build lacks is 0. */
    uint8_t bytecode_sizes[3 * 256]; /* three rows of `bytecode_count`, by the operands' width */
    uint32_t bytecode_count;
    uint32_t operand_counts[V8_TRANSLATION_OPCODES];
    uint64_t wasm_state;                     /* the address of a pointer to the code manager */
    struct range collector;                  /* the function that runs a full garbage collection */
    uint32_t isolate_heap, heap_collections; /* the offsets that lead to the count of those */
};

/* The versions that can be read. */
extern const struct v8_version v8_versions[];
extern const size_t v8_version_count;

bool v8_is_in(struct module *module);

/* Why the V8 in a module cannot be read, as a clause that the caller frees; or NULL. It is quick.
 */
char *v8_obstacle(struct module *module);

/* For a module with no obstacle. False if something is missing all the same. */
bool v8_layout_read(struct v8_layout *layout, struct module *module);

#endif

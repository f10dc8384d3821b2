/* Finds the code that V8 generated at an address, and logs it when it is first met. */
#ifndef TOOL_RUNTIME_NODE_CODE_H
#define TOOL_RUNTIME_NODE_CODE_H

#include "runtime/node/functions.h"
#include "runtime/node/wasm.h"

struct v8_code {
    struct range place;
    uint64_t generation, tick; /* when it was last seen to be there */
    uint64_t identity;         /* of what was logged; 0 while its name is unknown */
    uint64_t shared;           /* Sparkplug's function */
    struct v8_wasm_code wasm;  /* if its `object` is not 0 */
    /* If not 0, a builtin builds its frame, in a call that ends at this offset. */
    uint32_t frame_from;
    uint32_t first_exit; /* for deoptimisation; 0 unless it is optimised */
    bool is_maglev;
    bool is_interpreter; /* a copy of the builtin, which V8 makes for profilers */
    bool is_regexp;
};

struct v8_codes {
    struct v8_functions *functions;
    struct code_log *log;
    struct range_map known;
    struct v8_wasm_names wasm_names;
    uint64_t tick;
};

/* Values from the frame, for code that does not tell its own name. Any may be wrong. */
struct v8_clues {
    uint64_t closures[2], regexp;
};

struct v8_codes v8_codes_new(struct v8_functions *functions, struct code_log *log);
void v8_codes_free(struct v8_codes *codes);
void v8_codes_tick(struct v8_codes *codes);

/* What is known and still holds, or NULL. Either result lasts until the next call. */
const struct v8_code *v8_code_known(struct v8_codes *codes, uint64_t address);

/* Searches the process's memory. NULL if V8 has no code there. */
const struct v8_code *v8_code_find(struct v8_codes *codes, uint64_t address,
                                   const struct v8_clues *clues);

#endif
